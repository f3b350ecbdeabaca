"""The exact reading of a Python file: which names it uses, where, and behind which guards."""

import ast
import warnings
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

from pinsync.repository.code.catching import caught_by
from pinsync.repository.code.guards import UNDECIDED, Guards
from pinsync.repository.code.model import Condition, Step, StepKind, Use, is_followed
from pinsync.repository.code.scopes import Binding, Scope, is_none, unchain
from pinsync.repository.code.walk import Assignment, Context, Reference, Walk


class Reading(NamedTuple):
    """What one file uses, imports and adds to other modules."""

    uses: list[Use]
    # Its imports, plain calls and shims, by line.
    steps: list[Step]
    # What is sure to be imported along with the file, and the errors that are handled there.
    imports: list[tuple[str, frozenset[str]]]

    @property
    def added(self) -> list[str]:
        """The names that it adds to the packages whose names are judged."""
        return sorted({step.name for step in self.steps if step.kind == "shim"})


def read(source: bytes) -> Reading:
    """Raises SyntaxError."""
    try:
        with warnings.catch_warnings(action="ignore"):
            return _Reader(ast.parse(source)).reading()
    except (RecursionError, MemoryError):
        raise SyntaxError("it is nested too deeply") from None
    except ValueError as error:
        raise SyntaxError(str(error)) from None


class _Reader:
    def __init__(self, tree: ast.Module) -> None:
        self._tree = tree
        self._walk = Walk(tree)
        self._guards = Guards()
        self._caught = cache(caught_by)
        self._swallowed = cache(self._find_swallowed)

    def reading(self) -> Reading:
        references = self._walk.references
        uses = [use for reference in references if (use := self._use(reference))]
        steps = [step for reference in references if (step := self._step(reference))]
        steps += [step for assignment in self._walk.assigned for step in self._shims(assignment)]
        imports = [
            (reference.imported, self._caught(reference.context.handlers))
            for reference in references
            if reference.imported and reference.context.is_sure_at_import
        ]
        return Reading(uses, sorted(steps, key=lambda step: step.line), imports)

    def _conditions(self, context: Context) -> list[Condition]:
        return [each for test in context.tests for each in self._guards.conditions(test)]

    def _use(self, reference: Reference) -> Use | None:
        node, context, call = reference.node, reference.context, reference.call
        name = reference.imported or context.scope.resolve(node)
        if not name or not is_followed(name):
            return None
        caught = self._caught(context.handlers)
        if ("ImportError" if reference.imported else "AttributeError") in caught:
            return None
        shape = _shape(call) if call and "TypeError" not in caught else ""
        excused = self._excused_parts(reference, name, caught)
        conditions = self._conditions(context)
        if (excused > name.count(".") and not shape) or UNDECIDED in conditions:
            return None
        enclosing = (test for test in context.tests if test.encloses)
        at_import = context.at_import and all(map(self._guards.conditions, enclosing))
        end = node.end_col_offset or 0 if node.end_lineno == node.lineno else 0
        place = (node.lineno, node.col_offset, end)
        is_import = bool(reference.imported)
        return Use(name, excused, shape, *place, at_import, conditions, context.function, is_import)

    def _excused_parts(self, reference: Reference, name: str, caught: frozenset[str]) -> int:
        """How many of the name's first parts cannot fail here."""
        if reference.imported:
            # `from a import b` raises a plain ImportError where only `b` is missing.
            return reference.module_parts if "ModuleNotFoundError" in caught else 0
        base, attributes = unchain(reference.node)
        is_star_import = isinstance(base, ast.Name) and not reference.context.scope.bindings(
            base.id
        )
        if is_star_import or self._is_used_anyway(reference, caught):
            return 0
        return name.count(".") + 1 - len(attributes)

    def _is_used_anyway(self, reference: Reference, caught: frozenset[str]) -> bool:
        """Whether it uses an alias that a `try` may have left unbound, or None."""
        context, (base, attributes) = reference.context, unchain(reference.node)
        if not isinstance(base, ast.Name):
            return False
        binding, has_none = self._swallowed(context.scope, base.id)
        if not binding or set(binding.handlers) & set(context.handlers):
            return False
        # A test that pinsync cannot read may well be the guard.
        has_unread_test = not all(map(self._guards.conditions, context.tests))
        if has_none:
            is_refused = bool(attributes or (reference.call and "TypeError" not in caught))
            return is_refused and not has_unread_test
        return "NameError" not in caught and not has_unread_test

    def _find_swallowed(self, scope: Scope, alias: str) -> tuple[Binding | None, bool]:
        """The alias's only binding if its failure is swallowed, and whether it can be None."""
        bindings = scope.bindings(alias)
        real = [each for each in bindings if not is_none(each.value)]
        if len(real) != 1:
            return None, False
        error = "ModuleNotFoundError" if isinstance(real[0].value, str) else "AttributeError"
        return real[0] if error in self._caught(real[0].handlers) else None, len(bindings) > 1

    def _step(self, reference: Reference) -> Step | None:
        line, context = reference.node.lineno, reference.context
        if reference.imported:
            return self._make_step("import", reference.imported, line, context)
        base, attributes = unchain(reference.node)
        if not (reference.call and isinstance(base, ast.Name)):
            return None
        for value in (each.value for each in context.scope.bindings(base.id)[:1]):
            if isinstance(value, str) and not is_followed(value):
                return self._make_step("call", ".".join([value, *attributes]), line, context)
            if isinstance(value, ast.FunctionDef) and not attributes:
                return self._make_step("local", value.name, line, context)
        return None

    def _make_step(self, kind: StepKind, name: str, line: int, context: Context) -> Step:
        """Behind a test that cannot be decided, a shim is taken to run where it is needed."""
        conditions = [each for each in self._conditions(context) if each != UNDECIDED]
        return Step(kind, name, line, context.function, conditions)

    def _shims(self, assignment: Assignment) -> Iterator[Step]:
        owner, attribute, line, context = assignment
        if name := context.scope.resolve(owner):
            for word in self._texts(attribute, context.scope, set()):
                yield self._make_step("shim", f"{name}.{word}", line, context)

    def _texts(self, node: ast.AST, scope: Scope, seen: set[ast.AST]) -> set[str]:
        """The names that an expression may give. A parameter may be any text of the file."""
        texts = set()
        for each in ast.walk(node):
            if isinstance(each, ast.Constant) and isinstance(each.value, str):
                texts.add(each.value)
            for binding in scope.bindings(each.id) if isinstance(each, ast.Name) else ():
                source = self._tree if binding.value is None else binding.value
                if isinstance(source, ast.AST) and source not in seen:
                    seen.add(source)
                    texts |= self._texts(source, binding.scope, seen)
        return set(filter(str.isidentifier, texts))


def _shape(call: ast.Call) -> str:
    plain = sum(not isinstance(argument, ast.Starred) for argument in call.args)
    unpacked = {"*"} if plain < len(call.args) else set()
    return ",".join([str(plain), *sorted(unpacked.union(k.arg or "**" for k in call.keywords))])
