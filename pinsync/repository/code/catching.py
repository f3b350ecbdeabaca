"""Which of the errors that a missing name raises a handler catches."""

import ast
from collections.abc import Iterable, Iterator

from pinsync.repository.code.scopes import Handler, Scope, last_word

_ANY_ERROR = ("ImportError", "ModuleNotFoundError", "AttributeError", "TypeError", "NameError")
_SUBCLASSES = {
    "BaseException": _ANY_ERROR,
    "Exception": _ANY_ERROR,
    "ImportError": ("ImportError", "ModuleNotFoundError"),
}


def caught_by(handlers: Iterable[Handler]) -> frozenset[str]:
    return frozenset(name for each in handlers for name in _errors(each.errors, each.scope, set()))


def _errors(node: ast.AST | None, scope: Scope, seen: set[ast.AST]) -> Iterator[str]:
    if node is None:
        yield from _ANY_ERROR
    elif node not in seen:
        seen.add(node)
        if isinstance(node, ast.Tuple | ast.Starred | ast.BinOp):
            for part in ast.iter_child_nodes(node):
                yield from _errors(part, scope, seen)
        else:
            yield from _named(node, scope, seen)


def _named(node: ast.AST, scope: Scope, seen: set[ast.AST]) -> Iterator[str]:
    """A class, or a constant that holds some. One from another file is taken at its word."""
    word = last_word(node)
    bindings = scope.bindings(word) if isinstance(node, ast.Name) else []
    assigned = [(each.value, each.scope) for each in bindings if isinstance(each.value, ast.expr)]
    for value, place in assigned:
        yield from _errors(value, place, seen)
    if not assigned:
        yield from _ANY_ERROR if word.isupper() else _SUBCLASSES.get(word, (word,))
