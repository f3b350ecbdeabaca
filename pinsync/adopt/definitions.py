"""What each top-level name of a Python file refers to, read without running the file."""

import ast
import math
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from pinsync.repository.code.imports import imports_in, parse_or_nothing
from pinsync.repository.code.scopes import unchain

# For a list of parameters that is not written out in the decorator.
_USUAL_SETS = 4

_Definition = ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef


class Reference(NamedTuple):
    """A dotted name, with the depth of a relative import."""

    # The dots of a relative import: 0 for an absolute one, None for a name of the same file.
    level: int | None
    parts: tuple[str, ...]


class Definitions:
    """A file that does not parse has none."""

    def __init__(self, source: bytes) -> None:
        # A class has an entry for each of its tests too, as `Class::test_name`.
        self.references: dict[str, set[Reference]] = {}
        # Names that are only imported here, and the modules of `import *`.
        self.imported: dict[str, list[Reference]] = {}
        # As pytest names them, in the file's order, each with about how many times it runs.
        self.tests: dict[str, int] = {}
        statements = list(_top_level(parse_or_nothing(source)))
        for statement in statements:
            _note_imports(statement, self.imported)
        for statement in statements:
            self._define(statement)
            for name in _operators(statement):
                self._add(f"torch.ops:{name}", statement)

    def words_behind(self, name: str) -> set[str]:
        """Every word of the names that a definition uses, itself or through others of this file."""
        words: set[str] = set()
        pending, seen = [name], {name}
        while pending:
            for level, parts in self.references.get(pending.pop(), ()):
                words.update(parts)
                if level is None and parts[0] not in seen:
                    seen.add(parts[0])
                    pending.append(parts[0])
        return words

    def _define(self, statement: ast.AST) -> None:
        if isinstance(statement, ast.Assign | ast.AnnAssign):
            targets = statement.targets if isinstance(statement, ast.Assign) else [statement.target]
            for name in (each.id for each in targets if isinstance(each, ast.Name)):
                self._add(name, statement)
        elif isinstance(statement, _Definition):
            self._add(statement.name, statement)
            if isinstance(statement, ast.ClassDef):
                self._define_methods(statement)
            elif statement.name.startswith("test"):
                self._add_test(statement.name, statement)

    def _define_methods(self, owner: ast.ClassDef) -> None:
        if not (owner.name.startswith("Test") or any("Test" in ast.dump(b) for b in owner.bases)):
            return
        methods = [each for each in owner.body if isinstance(each, ast.FunctionDef)]
        for method in methods:
            self._add(f"{owner.name}::{method.name}", method, owner.name)
            if method.name.startswith("test"):
                self._add_test(f"{owner.name}::{method.name}", owner, method)

    def _add_test(self, name: str, *decorated: _Definition) -> None:
        marks = (mark for each in decorated for mark in each.decorator_list)
        self.tests[name] = math.prod(map(_runs, marks))

    def _add(self, name: str, node: ast.AST, owner: str = "") -> None:
        local: dict[str, list[Reference]] = {}
        chains = list(_chains(node, local))
        found = self.references.setdefault(name, set())
        for first, *rest in chains:
            if owner and rest and first in ("self", "cls"):
                found.add(Reference(None, (f"{owner}::{rest[0]}",)))
            elif [first, *rest[:1]] == ["torch", "ops"] and rest[2:]:
                found.add(Reference(None, (f"torch.ops:{rest[2]}",)))
            elif origins := local.get(first) or self.imported.get(first):
                found.update(Reference(level, (*parts, *rest)) for level, parts in origins)
            else:
                found.add(Reference(None, (first, *rest)))


def _top_level(node: ast.AST) -> Iterator[ast.AST]:
    """Also those under `if`, `try` and `with`."""
    pending = [node]
    while pending:
        yield (statement := pending.pop())
        if not isinstance(statement, _Definition):
            inner = ast.iter_child_nodes(statement)
            pending += [e for e in inner if isinstance(e, ast.stmt | ast.ExceptHandler)][::-1]


def _runs(mark: ast.expr) -> int:
    """The factor by which a decorator multiplies a test's runs."""
    match getattr(getattr(mark, "func", mark), "attr", ""), getattr(mark, "args", []):
        case "skip" | "expectedFailure", _:
            return 0
        case "parametrize", [_, ast.List(sets) | ast.Tuple(sets), *_]:
            return len(sets)
        case "parametrize", _:
            return _USUAL_SETS
    return 1


def _operators(statement: ast.AST) -> Iterator[str]:
    """The names under which a call or a decorator may register one of torch's custom operators."""
    calls = [statement.value] if isinstance(statement, ast.Expr) else []
    for call in getattr(statement, "decorator_list", calls):
        if isinstance(call, ast.Call):
            for given in (*call.args, *(keyword.value for keyword in call.keywords)):
                if isinstance(given, ast.Constant) and isinstance(given.value, str):
                    yield given.value.rpartition("::")[2]


def _note_imports(node: ast.AST, names: dict[str, list[Reference]]) -> None:
    for alias, _, bound in imports_in(node):
        if alias:
            names.setdefault(alias, []).append(Reference(*bound))


def _chains(top: ast.AST, imports: dict[str, list[Reference]]) -> Iterable[tuple[str, ...]]:
    """The dotted names in a definition. A parameter counts too, since it may name a fixture."""
    chains: set[tuple[str, ...]] = set()
    pending = [top]
    while pending:
        node = pending.pop()
        _note_imports(node, imports)
        base, attributes = unchain(node) if isinstance(node, ast.Attribute) else (node, ())
        if isinstance(base, ast.Name):
            chains.add((base.id, *attributes))
        elif isinstance(base, ast.arg):
            chains.add((base.arg,))
        else:
            pending += ast.iter_child_nodes(base)
    return chains
