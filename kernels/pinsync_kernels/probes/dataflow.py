"""Whether a check that a test is making rests on a value that the rehearsal made up."""

import ast
from collections.abc import Collection, Iterator, Sequence
from types import FrameType

import torch

from pinsync_kernels.harness import ledger, source

_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)
_BRANCHES = (ast.If, ast.While)


def rests_on_a_guess(frame: FrameType | None) -> bool:
    """Of the statement that the frame is running.

    It does if it reads such a value itself, or uses a variable that came from one. Variables are
    followed through their function, and arguments into the caller.
    """
    guesses = ledger.current().lines_with_guesses
    while frame and guesses:
        file = frame.f_code.co_filename
        statements = source.statements_at(file, frame.f_lineno)
        if not statements:
            return False
        lines = {line for guessed_in, line in guesses if guessed_in == file}
        functions = [each for each in statements[:-1] if isinstance(each, _FUNCTIONS)]
        scope = functions[0] if functions else source.parse(file)
        sources, names = _sources(statements, scope, frame)
        if any(_covers(node, lines) for node in sources):
            return True
        if not (functions and names & _parameters(functions[-1])):
            return False
        frame = frame.f_back
    return False


def _sources(
    statements: Sequence[ast.stmt], scope: ast.AST, frame: FrameType
) -> tuple[list[ast.AST], set[str]]:
    """The code that the last statement depends on, and the variables on the way."""
    conditions = [each.test for each in statements[:-1] if isinstance(each, _BRANCHES)]
    last = statements[-1]
    pending: list[ast.AST] = [last.test if isinstance(last, ast.Assert) else last, *conditions]
    sources: list[ast.AST] = []
    names: set[str] = set()
    while pending:
        sources.append(node := pending.pop())
        for name in _names_in(node) - names:
            # A tensor's shape is never made up, and a read of its values is seen where it happens.
            if not isinstance(frame.f_locals.get(name), torch.Tensor):
                names.add(name)
                pending += _givers(name, scope, ())
    return sources, names


def _givers(name: str, node: ast.AST, conditions: tuple[ast.expr, ...]) -> Iterator[ast.AST]:
    """The code that gives the variable a value or changes it, with the conditions around that."""
    for statement in source.inner_statements(node):
        if given := _given_to(name, statement):
            yield from (given, *conditions)
        inner = (*conditions, statement.test) if isinstance(statement, _BRANCHES) else conditions
        yield from _givers(name, statement, inner)


def _given_to(name: str, statement: ast.stmt) -> ast.AST | None:
    match statement:
        case ast.Assign(targets, value) if any(name in _names_in(each) for each in targets):
            return value
        case (
            ast.AugAssign(target, _, value)
            | ast.AnnAssign(target, _, value)
            | ast.For(target, value)
        ):
            return value if name in _names_in(target) else None
        case ast.Expr(ast.Call(ast.Attribute(owner)) as call) if name in _names_in(owner):
            return call
    return None


def _names_in(node: ast.AST) -> set[str]:
    return {each.id for each in ast.walk(node) if isinstance(each, ast.Name)}


def _parameters(function: ast.FunctionDef | ast.AsyncFunctionDef) -> set[str]:
    return {each.arg for each in ast.walk(function.args) if isinstance(each, ast.arg)}


def _covers(node: ast.AST, lines: Collection[int]) -> bool:
    first, last = getattr(node, "lineno", 0), getattr(node, "end_lineno", 0)
    return any(line in lines for line in range(first, last + 1))
