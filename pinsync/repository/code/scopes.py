"""Python's scopes, as far as they tell what a name stands for."""

import ast
import builtins
from typing import NamedTuple

from pinsync.repository.code.imports import module_imported_by
from pinsync.repository.code.model import is_followed


class Attempt:
    """The body of a `try`. As a test, it is true where the body gets through."""

    def __init__(self) -> None:
        self.spelled: list[tuple[str | ast.AST, Scope]] = []

    @property
    def names(self) -> tuple[str, ...]:
        names = (each if isinstance(each, str) else at.resolve(each) for each, at in self.spelled)
        return tuple(dict.fromkeys(name for name in names if name))


class Test(NamedTuple):
    """A condition that the code has checked, and its answer at one place."""

    question: ast.expr | Attempt
    scope: "Scope"
    # The answer with which the code is reached.
    answer: bool
    # False for what follows an early exit, which most runs get past.
    encloses: bool = True


class Handler(NamedTuple):
    """An `except`, or a `with` that swallows errors."""

    # None for all of them.
    errors: ast.expr | None
    scope: "Scope"
    # Tells apart two bare handlers in one scope.
    line: int


class Binding(NamedTuple):
    """One value that a name is given, and the tests under which it is."""

    # The dotted name that is imported, the value or the function; None for anything else. An
    # element of something is given as that, starred.
    value: str | ast.AST | None
    scope: "Scope"
    tests: tuple[Test, ...] = ()
    handlers: tuple[Handler, ...] = ()


class Scope:
    """A module, class or function, with the names that it binds."""

    def __init__(self, parent: "Scope | None" = None, *, is_class: bool = False) -> None:
        self.module: Scope = parent.module if parent else self
        self.is_class = is_class
        # What a class binds is not seen from inside its methods.
        self._parent: Scope | None = parent._parent if parent and parent.is_class else parent
        self._bindings: dict[str, list[Binding]] = {}
        self._globals: set[str] = set()
        self._targets: dict[str, str | None] = {}
        # The modules from which `*` is imported.
        self.stars: list[str] = []

    def declare_global(self, names: list[str]) -> None:
        self._globals.update(names)

    def bind(self, name: str, binding: Binding) -> None:
        owner = self.module if name in self._globals else self
        owner._bindings.setdefault(name, []).append(binding)

    def bindings(self, name: str) -> list[Binding]:
        if name in self._bindings or self._parent is None:
            return self._bindings.get(name, [])
        return self._parent.bindings(name)

    def resolve(self, node: ast.AST) -> str | None:
        """The name in a judged package that an expression spells, if it spells one."""
        base, attributes = unchain(node)
        target = self.target(base.id) if isinstance(base, ast.Name) else module_imported_by(base)
        return ".".join((target, *attributes)) if target and is_followed(target) else None

    def target(self, name: str) -> str | None:
        """What an alias stands for. One that is bound to different things stands for nothing."""
        if name not in self._targets:
            # Ends the circle of `a = a.b`.
            self._targets[name] = None
            bindings = self.bindings(name)
            targets = {_target_of(each) for each in bindings if not is_none(each.value)}
            if not bindings and len(self.module.stars) == 1 and name not in vars(builtins):
                targets = {f"{self.module.stars[0]}.{name}"}
            self._targets[name] = targets.pop() if len(targets) == 1 else None
        return self._targets[name]


def unchain(node: ast.AST) -> tuple[ast.AST, list[str]]:
    """`a.b.c` as `a` and its attributes. `getattr(a, "b")` is `a.b`."""
    attributes: list[str] = []
    while True:
        match node:
            case ast.Attribute(owner, word) | ast.Call(
                ast.Name("getattr"), [owner, ast.Constant(str(word))]
            ):
                attributes.insert(0, word)
                node = owner
            case _:
                return node, attributes


def last_word(node: object) -> str:
    """Of a dotted name; empty for anything else."""
    return node.id if isinstance(node, ast.Name) else getattr(node, "attr", "")


def _target_of(binding: Binding) -> str | None:
    if isinstance(binding.value, str):
        return binding.value if is_followed(binding.value) else None
    return binding.scope.resolve(binding.value) if binding.value else None


def is_none(value: object) -> bool:
    return isinstance(value, ast.Constant) and value.value is None
