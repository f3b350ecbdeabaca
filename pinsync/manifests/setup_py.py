"""Literal requirements in setup.py, which is parsed and never run."""

import ast
import re
import warnings

from pinsync.errors import InputError
from pinsync.findings import Location
from pinsync.manifests.draft import Draft, extra_section, name_of
from pinsync.manifests.model import MAIN, Manifest
from pinsync.manifests.text import Text

_KEYWORDS = {
    "install_requires": MAIN,
    "extras_require": MAIN,
    "setup_requires": "build",
    "tests_require": "group:test",
}
_AFTER_NAME = r"\s*[\w.-]+\s*(?:\[[^\]]*\])?\s*"
_VERSIONED = re.compile(rf"{_AFTER_NAME}(?:\(?[=!~]=|\(?[<>]|@|;)")
_BARE = re.compile(_AFTER_NAME)


def read_setup_py(draft: Draft) -> Manifest:
    tree = _parse(draft.text)
    nodes = list(ast.walk(tree))
    constants = _constants(nodes)
    listed: dict[ast.AST, str] = {}
    computed: Location | None = None
    for node in nodes:
        if isinstance(node, ast.keyword) and node.arg in _KEYWORDS:
            is_literal = _collect(node.value, _KEYWORDS[node.arg], constants, listed)
            if not is_literal and node.arg in ("install_requires", "extras_require"):
                computed = computed or draft.text.location(_offset(draft.text, node))
    for parent in nodes:
        for node in ast.iter_child_nodes(parent):
            if isinstance(node, ast.Constant) and isinstance(node.value, str):
                _read_string(draft, node, node.value, parent, listed.get(node))
    return draft.finish("setup.py")._replace(computed=computed)


def _parse(text: Text) -> ast.Module:
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(text.content)
    except SyntaxError as error:
        raise InputError(f"invalid Python: {error.msg}", text.path, error.lineno) from None
    except (ValueError, RecursionError, MemoryError) as error:
        raise InputError(f"invalid Python: {error or 'nested too deeply'}", text.path) from None


def _constants(nodes: list[ast.AST]) -> dict[str, ast.expr]:
    """The values of names that are assigned once and read once, so that nothing changes them."""
    uses: dict[str, int] = {}
    values: dict[str, ast.expr] = {}
    for node in nodes:
        match node:
            case ast.Name(id=name):
                uses[name] = uses.get(name, 0) + 1
            case (
                ast.Assign(targets=[ast.Name(id=name)], value=value)
                | ast.AnnAssign(target=ast.Name(id=name), value=ast.expr() as value)
            ):
                values[name] = value
    return {name: value for name, value in values.items() if uses[name] == 2}


def _collect(
    node: ast.expr, section: str, constants: dict[str, ast.expr], listed: dict[ast.AST, str]
) -> bool:
    """Note the section of each string in a list of requirements. True if all of it is literal."""
    match node:
        case ast.Constant():
            listed[node] = section
            return True
        case ast.Name(id=name) if name in constants:
            parts = [(constants.pop(name), section)]
        case ast.List(elts=elements) | ast.Tuple(elts=elements):
            parts = [(element, section) for element in elements]
        case ast.Dict(keys=keys, values=values):
            parts = [
                (value, extra_section(str(key.value)) if isinstance(key, ast.Constant) else section)
                for key, value in zip(keys, values, strict=True)
            ]
        case _:
            return False
    results = [_collect(part, its_section, constants, listed) for part, its_section in parts]
    return all(results)


def _read_string(
    draft: Draft, node: ast.Constant, value: str, parent: ast.AST, section: str | None
) -> None:
    name = name_of(value)
    if name not in draft.watched and not (draft.everything and section is not None):
        return
    start = _offset(draft.text, node)
    if isinstance(parent, ast.JoinedStr | ast.BinOp) or value.rstrip().endswith(("=", "<", ">")):
        if _VERSIONED.match(value) and not isinstance(parent, ast.Call):
            draft.cannot_read(draft.text.location(start), f"the computed version of {name}")
        return
    # Elsewhere a bare name may be anything, and a string that code tests or rewrites is no pin.
    is_stored = isinstance(parent, ast.List | ast.Tuple | ast.Assign | ast.Dict | ast.IfExp)
    is_added = isinstance(parent, ast.Call) and getattr(parent.func, "attr", "") == "append"
    is_template = isinstance(parent, ast.Attribute) and parent.attr == "format"
    is_pin = (is_stored or is_template) and _VERSIONED.match(value)
    if (
        section is not None
        or is_pin
        or (is_added and (_VERSIONED.match(value) or _BARE.fullmatch(value)))
    ):
        opening = re.compile(r"""[a-zA-Z]*(?:"{3}|'{3}|["'])""").match(draft.text.content, start)
        draft.declare(opening.end() if opening else start, value, section=section or MAIN)


def _offset(text: Text, node: ast.expr | ast.keyword) -> int:
    # The parser's columns count bytes.
    return text.start(node.lineno) + len(
        text.line(node.lineno).encode()[: node.col_offset].decode()
    )
