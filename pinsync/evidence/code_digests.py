"""Digests of the parts of a Python file, blind to comments and layout.

They are the same under every Python that can parse the file.
"""

import ast
import hashlib
import warnings
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple, TypeAlias

from pinsync.evidence.outline import EVERYTHING, Outline

_Function: TypeAlias = ast.FunctionDef | ast.AsyncFunctionDef
_Test: TypeAlias = _Function | ast.ClassDef
_FIELDS_WITHOUT_MEANING = ("ctx", "kind", "type_comment", "type_ignores")


class _Definition(NamedTuple):
    """A function that no other function holds."""

    node: _Function
    classes: tuple[ast.ClassDef, ...]

    @property
    def qualname(self) -> str:
        return ".".join([*(owner.name for owner in self.classes), self.node.name])

    @property
    def first_line(self) -> int:
        return min(each.lineno for each in (self.node, *self.node.decorator_list))


def outline_of(source: bytes) -> Outline | None:
    """None where Python would refuse to import the file."""
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(source)
            # Such as a misplaced `break` pass the parser.
            compile(tree, "", "exec", dont_inherit=True)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None
    definitions = list(_definitions(tree, ()))
    docstrings = set() if b"__doc__" in source else _docstrings(tree)
    tests = _tests(tree, docstrings) if b"def test" in source else {}
    lines = source.splitlines()
    module = _digest_module(tree, definitions, lines, docstrings)
    without_tests = _digest_module(tree, definitions, lines, docstrings.union(tests))

    parts: dict[str, list[object]] = defaultdict(list)
    for each in definitions:
        parts[each.qualname] += [each.node, [owner.decorator_list for owner in each.classes]]
    functions = {qualname: _digest(nodes) for qualname, nodes in parts.items()}
    functions[EVERYTHING] = _digest([module, *functions.values()])
    places = [(each.qualname, each.first_line, each.node.end_lineno or 0) for each in definitions]
    return Outline(module, " ".join([without_tests, *_digest_headers(tests)]), functions, places)


def _digest_module(
    tree: ast.Module,
    definitions: Sequence[_Definition],
    lines: Sequence[bytes],
    without: set[ast.stmt],
) -> str:
    # A generator can be called without any of its body running.
    generators = [
        each.qualname
        for each in definitions
        if without.isdisjoint((each.node, *each.classes)) and _yields(each.node, lines)
    ]
    bodies = (statement for each in definitions for statement in each.node.body)
    return _digest([tree, generators], without.union(bodies))


def _docstrings(tree: ast.Module) -> set[ast.stmt]:
    """Those of the module and its classes are comments, unless the file reads one."""
    classes = [node for node in tree.body if isinstance(node, ast.ClassDef)]
    owners: list[ast.Module | ast.ClassDef] = [tree, *classes]
    return {owner.body[0] for owner in owners if ast.get_docstring(owner) is not None}


def _tests(tree: ast.Module, docstrings: set[ast.stmt]) -> dict[_Test, int]:
    """Those that no other code names, each with the number of other statements before it."""
    used = set()
    for node in ast.walk(tree):
        if isinstance(node, ast.Name | ast.Attribute):
            used.add(node.id if isinstance(node, ast.Name) else node.attr)
    tests: dict[_Test, int] = {}
    position = 0
    for node in tree.body:
        if isinstance(node, _Test) and _is_test(node, used):
            tests[node] = position
        elif node not in docstrings:
            position += 1
        for member in node.body if isinstance(node, ast.ClassDef) else ():
            if isinstance(member, _Function) and _is_test(member, used):
                tests[member] = position
    return tests


def _digest_headers(tests: dict[_Test, int]) -> list[str]:
    """Of each expression that defining the tests evaluates, and that could fail."""
    digests = set()
    for test, position in tests.items():
        for expression in _header(test):
            if _is_plain_mark(expression):
                digests.add("mark")
            elif not isinstance(expression, ast.Constant):
                digests.add(_digest([position, expression])[:8])
    return sorted(digests)


def _definitions(scope: ast.AST, classes: tuple[ast.ClassDef, ...]) -> Iterator[_Definition]:
    for node in ast.iter_child_nodes(scope):
        if isinstance(node, _Function):
            yield _Definition(node, classes)
        elif isinstance(node, ast.ClassDef):
            yield from _definitions(node, (*classes, node))
        elif not isinstance(node, ast.expr):
            yield from _definitions(node, classes)


def _yields(function: _Function, lines: Sequence[bytes]) -> bool:
    if not any(b"yield" in line for line in lines[function.lineno - 1 : function.end_lineno]):
        return False
    waiting: list[ast.AST] = list(function.body)
    for node in waiting:
        if isinstance(node, ast.Yield | ast.YieldFrom):
            return True
        if not isinstance(node, _Function | ast.Lambda):
            waiting.extend(ast.iter_child_nodes(node))
    return False


def _is_test(node: ast.stmt, used: Collection[str]) -> bool:
    if isinstance(node, ast.ClassDef):
        members = node.body[1:] if ast.get_docstring(node) is not None else node.body
        is_plain = node.name.startswith("Test") and not (node.bases or node.keywords)
        return is_plain and node.name not in used and all(_is_test(m, used) for m in members)
    if not isinstance(node, _Function) or not node.name.startswith("test") or node.name in used:
        return False
    return not any("fixture" in ast.unparse(each) for each in node.decorator_list)


def _header(test: _Test) -> list[ast.expr]:
    expressions = list(test.decorator_list)
    if isinstance(test, _Function):
        parameters = (node for node in ast.iter_child_nodes(test.args) if isinstance(node, ast.arg))
        annotations = [each.annotation for each in parameters]
        others = (*annotations, *test.args.defaults, *test.args.kw_defaults, test.returns)
        expressions += filter(None, others)
    return expressions


def _is_plain_mark(expression: ast.expr) -> bool:
    """Such as `pytest.mark.parametrize("n", [1, 2])`, which cannot fail."""
    call = expression if isinstance(expression, ast.Call) else ast.Call(expression, [], [])
    if ast.unparse(call.func).rpartition(".")[0] != "pytest.mark":
        return False
    try:
        for argument in (*call.args, *(keyword.value for keyword in call.keywords)):
            ast.literal_eval(argument)
    except (ValueError, TypeError):
        return False
    return True


def _digest(parts: Sequence[object], omitted: Collection[ast.AST] = ()) -> str:
    """Not `ast.dump`: that shows the empty fields, and each Python adds some."""
    words: list[str] = []
    waiting: list[object] = [list(parts)]
    while waiting:
        item = waiting.pop()
        if isinstance(item, ast.AST):
            words.append(type(item).__name__)
            for field in item._fields:
                value = getattr(item, field, None)
                if value is not None and value != [] and field not in _FIELDS_WITHOUT_MEANING:
                    words.append(field)
                    waiting.append(_text_parts(item) if type(item) is ast.JoinedStr else value)
        elif isinstance(item, list):
            kept = [each for each in item if not (isinstance(each, ast.stmt) and each in omitted)]
            words.append(f"[{len(kept)}")
            waiting += kept
        else:
            words.append(hex(item) if type(item) is int else ascii(item))
    return hashlib.sha256(" ".join(words).encode()).hexdigest()[:12]


def _text_parts(text: ast.JoinedStr) -> list[ast.expr]:
    """Some Pythons put empty strings into an f-string."""
    return [each for each in text.values if not isinstance(each, ast.Constant) or each.value]
