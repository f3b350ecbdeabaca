"""Digests of the parts of a Python file, blind to comments and layout.

They are the same under every Python that can parse the file.
"""

import ast
import hashlib
import warnings
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from functools import cached_property
from typing import NamedTuple, TypeAlias

# As a function's name, all the code of a file.
EVERYTHING = "*"

_Function: TypeAlias = ast.FunctionDef | ast.AsyncFunctionDef
_FIELDS_WITHOUT_MEANING = ("ctx", "kind", "type_comment", "type_ignores")


class _Definition(NamedTuple):
    """A function that no other function holds."""

    node: _Function
    classes: tuple[ast.ClassDef, ...]

    @property
    def first_line(self) -> int:
        return min(each.lineno for each in (self.node, *self.node.decorator_list))


class Outline:
    """A file as its module-level code and its functions."""

    def __init__(self, source: bytes) -> None:
        """Raises SyntaxError where Python would refuse to import the file."""
        self._source = source
        try:
            with warnings.catch_warnings(action="ignore"):
                self._tree = ast.parse(source)
                # Such as a misplaced `break` pass the parser.
                compile(self._tree, "", "exec", dont_inherit=True)
        except (ValueError, RecursionError, MemoryError) as error:
            raise SyntaxError(str(error)) from None
        self._definitions: dict[str, list[_Definition]] = defaultdict(list)
        for definition in _definitions(self._tree, ()):
            names = (each.name for each in (*definition.classes, definition.node))
            self._definitions[".".join(names)].append(definition)

    @cached_property
    def module(self) -> str:
        """Of what an import executes: all but the bodies of functions."""
        return self._digest_module(without=())

    @cached_property
    def module_without_tests(self) -> str:
        return self._digest_module(without=[test for _, test in self._tests])

    @cached_property
    def test_headers(self) -> set[str]:
        """Of each expression that defining the tests evaluates, and that could fail."""
        headers = set()
        for position, test in self._tests:
            for expression in _header(test):
                if _is_plain_mark(expression):
                    headers.add("mark")
                elif not isinstance(expression, ast.Constant):
                    headers.add(_digest([position, expression])[:8])
        return headers

    def function(self, qualname: str) -> str | None:
        """Of all the functions of that name, with their classes' decorators."""
        if qualname == EVERYTHING:
            return _digest([self._tree], self._docstrings)
        parts = [
            [each.node, [owner.decorator_list for owner in each.classes]]
            for each in self._definitions.get(qualname, ())
        ]
        return _digest(parts) if parts else None

    def functions_on(self, first: int, last: int) -> Iterator[str]:
        for qualname, definitions in self._definitions.items():
            for each in definitions:
                if each.first_line <= last and first <= (each.node.end_lineno or first):
                    yield qualname

    def functions_named(self, name: str) -> list[str]:
        return [each for each in self._definitions if each.rpartition(".")[2] == name]

    def _digest_module(self, without: Collection[ast.stmt]) -> str:
        omitted = {*self._docstrings, *without}
        functions = [each for group in self._definitions.values() for each in group]
        lines = self._source.splitlines()
        # A generator can be called without any of its body running.
        generators = [
            each.node.name
            for each in functions
            if omitted.isdisjoint((each.node, *each.classes)) and _yields(each.node, lines)
        ]
        for each in functions:
            omitted.update(each.node.body)
        return _digest([self._tree, generators], omitted)

    @cached_property
    def _docstrings(self) -> set[ast.stmt]:
        """Those of the module and its classes are comments, unless the file reads one."""
        if b"__doc__" in self._source:
            return set()
        classes = [node for node in self._tree.body if isinstance(node, ast.ClassDef)]
        owners: list[ast.Module | ast.ClassDef] = [self._tree, *classes]
        return {owner.body[0] for owner in owners if ast.get_docstring(owner) is not None}

    @cached_property
    def _tests(self) -> list[tuple[int, _Function | ast.ClassDef]]:
        """Those that no other code names, each with the number of other statements before it."""
        used = set()
        for node in ast.walk(self._tree):
            if isinstance(node, ast.Name | ast.Attribute):
                used.add(node.id if isinstance(node, ast.Name) else node.attr)
        tests: list[tuple[int, _Function | ast.ClassDef]] = []
        position = 0
        for node in self._tree.body:
            if isinstance(node, _Function | ast.ClassDef) and _is_test(node, used):
                tests.append((position, node))
            elif node not in self._docstrings:
                position += 1
            for member in node.body if isinstance(node, ast.ClassDef) else ():
                if isinstance(member, _Function) and _is_test(member, used):
                    tests.append((position, member))
        return tests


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


def _header(test: _Function | ast.ClassDef) -> list[ast.expr]:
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
