"""Literal requirements in setup.py, which is parsed and never run."""

import ast
import re
import warnings
from collections.abc import Iterator

from pinsync.model.errors import InputError
from pinsync.model.findings import Location
from pinsync.repository.manifests.draft import Draft, extra_section, name_of
from pinsync.repository.manifests.hardware import is_other_back_end, names_other_hardware
from pinsync.repository.manifests.kinds import kind_of
from pinsync.repository.manifests.model import MAIN, Include, Manifest
from pinsync.repository.manifests.text import Text

_KEYWORDS = {
    "install_requires": MAIN,
    "extras_require": MAIN,
    "setup_requires": "build",
    "tests_require": "group:test",
}
_VERSIONED = re.compile(r"\s*[\w.-]+\s*(?:\[[^\]]*\])?\s*(?:\(?[=!~]=|\(?[<>]|@|;)")
_LISTING = re.compile(r"[\w./-]+\.(?:txt|in)")
_OPENING = re.compile(r"""[a-zA-Z]*(?:"{3}|'{3}|["'])""")


def read_setup_py(draft: Draft) -> Manifest:
    tree = _parse(draft.text)
    nodes = list(ast.walk(tree))
    values = _values_by_name(nodes)
    listed: dict[ast.AST, str] = {}
    computed: Location | None = None
    for node in nodes:
        if isinstance(node, ast.keyword) and node.arg in _KEYWORDS:
            is_literal = _collect(node.value, _KEYWORDS[node.arg], values, listed)
            if not is_literal and node.arg in ("install_requires", "extras_require"):
                computed = computed or draft.text.location(_offset(draft.text, node))
    elsewhere = {node for part in _for_other_hardware(nodes) for node in ast.walk(part)}
    for parent in nodes:
        for node in ast.iter_child_nodes(parent):
            if not (isinstance(node, ast.Constant) and isinstance(node.value, str)):
                continue
            # A kernel library's pin is held in step wherever it stands.
            if node not in elsewhere or name_of(node.value) in draft.watched:
                _read_string(draft, node, node.value, parent, listed.get(node))
    if computed and _read_listed_files(draft, nodes):
        computed = None
    return draft.finish("setup.py")._replace(computed=computed)


def _for_other_hardware(nodes: list[ast.AST]) -> Iterator[ast.AST]:
    """The branches, variables and lists that hold another accelerator's requirements."""
    for node in nodes:
        match node:
            case ast.If(test=test, body=body) if _asks_for_other_hardware(test):
                yield from body
            case ast.Assign(targets=[ast.Name(id=name)], value=value) if names_other_hardware(name):
                yield value
            case ast.List(elts=elements) | ast.Tuple(elts=elements):
                texts = (each.value for each in elements if isinstance(each, ast.Constant))
                if any(is_other_back_end(name_of(str(text))) for text in texts):
                    yield node


def _asks_for_other_hardware(test: ast.expr) -> bool:
    words = []
    for node in ast.walk(test):
        match node:
            case ast.Not() | ast.NotEq() | ast.NotIn() | ast.IsNot() | ast.Is():
                return False
            case ast.Name(id=word) | ast.Attribute(attr=word) | ast.Constant(value=str(word)):
                words.append(word)
    return names_other_hardware(" ".join(words))


def _read_listed_files(draft: Draft, nodes: list[ast.AST]) -> bool:
    """Follow the requirements files that it names. True if there are any."""
    is_listed = False
    for node in nodes:
        if isinstance(node, ast.Constant) and _LISTING.fullmatch(str(node.value)):
            path = draft.files.locate(str(node.value), draft.text) or ""
            if not kind_of(path) and re.search("(?i)dep|req", path):
                location = draft.text.location(_offset(draft.text, node))
                draft.includes.append(Include(path, location, f"extra:{path}"))
            is_listed |= kind_of(path) == "requirements"
    return is_listed or bool(draft.includes)


def _parse(text: Text) -> ast.Module:
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(text.content)
    except SyntaxError as error:
        raise InputError(f"invalid Python: {error.msg}", text.path, error.lineno) from None
    except (ValueError, RecursionError, MemoryError) as error:
        raise InputError(f"invalid Python: {error or 'nested too deeply'}", text.path) from None


def _values_by_name(nodes: list[ast.AST]) -> dict[str, list[ast.expr]]:
    """All that is assigned or added to each name, on whichever branch."""
    values: dict[str, list[ast.expr]] = {}
    for node in nodes:
        match node:
            case (
                ast.Assign(targets=[ast.Name(id=name)], value=value)
                | ast.Assign(targets=[ast.Subscript(value=ast.Name(id=name))], value=value)
                | ast.AugAssign(target=ast.Name(id=name), value=value)
                | ast.AnnAssign(target=ast.Name(id=name), value=ast.expr() as value)
                | ast.Call(
                    func=ast.Attribute(
                        ast.Name(id=name), "append" | "extend" | "update" | "insert"
                    ),
                    args=[*_, value],
                )
            ):
                values.setdefault(name, []).append(value)
    return values


def _collect(
    start: ast.expr, section: str, values: dict[str, list[ast.expr]], listed: dict[ast.AST, str]
) -> bool:
    """Note the section of each string in a list of requirements. True if all of it is literal."""
    pending, seen, is_literal = [(start, section)], set(), True
    for node, section in pending:
        if node in seen:
            continue
        seen.add(node)
        match node:
            case ast.Constant():
                listed.setdefault(node, section)
            case ast.Name(id=name) if name in values:
                pending += ((value, section) for value in values[name])
            case ast.List(elts=elements) | ast.Tuple(elts=elements):
                pending += ((element, section) for element in elements)
            case ast.BinOp(one, ast.Add(), other) | ast.IfExp(body=one, orelse=other):
                pending += ((one, section), (other, section))
            case ast.Dict(keys=keys, values=lists):
                pending += (
                    (
                        value,
                        extra_section(str(key.value)) if isinstance(key, ast.Constant) else section,
                    )
                    for key, value in zip(keys, lists, strict=True)
                )
            case _:
                is_literal = False
    return is_literal


def _read_string(
    draft: Draft, node: ast.Constant, value: str, parent: ast.AST, section: str | None
) -> None:
    name = name_of(value)
    if section is not None:
        draft.note_listed(section, [value])
    if name not in draft.kept and not (draft.everything and section is not None):
        return
    start = _offset(draft.text, node)
    is_template = isinstance(parent, ast.Attribute) and parent.attr == "format"
    if is_template or isinstance(parent, ast.JoinedStr | ast.BinOp):
        if _VERSIONED.match(value):
            draft.cannot_read(draft.text.location(start), name, "setup.py computes it")
    elif section is not None or _is_pin(value, parent):
        opening = _OPENING.match(draft.text.content, start)
        draft.declare(opening.end() if opening else start, value, section=section or MAIN)


def _is_pin(value: str, parent: ast.AST) -> bool:
    """Outside a known list a bare name may be anything, and so may a string that code tests."""
    is_stored = isinstance(parent, ast.List | ast.Tuple | ast.Assign | ast.Dict | ast.IfExp)
    is_added = isinstance(parent, ast.Call) and getattr(parent.func, "attr", "") == "append"
    is_whole = _VERSIONED.match(value) and not value.rstrip().endswith(("=", "<", ">"))
    return bool(is_whole) and (is_stored or is_added)


def _offset(text: Text, node: ast.expr | ast.keyword) -> int:
    # The parser's columns count bytes.
    return text.start(node.lineno) + len(
        text.line(node.lineno).encode()[: node.col_offset].decode()
    )
