"""The source of running code, for saying where something happened and what led to it."""

import ast
import functools
import linecache
import warnings
from collections.abc import Iterator
from types import FrameType


@functools.cache
def parse(file: str) -> ast.Module:
    """Empty where the code has no source."""
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse("".join(linecache.getlines(file)))
    except (SyntaxError, ValueError):
        return ast.Module([], [])


def first_line(statement: ast.stmt) -> int:
    decorators = getattr(statement, "decorator_list", ())
    return min([statement.lineno, *(decorator.lineno for decorator in decorators)])


@functools.cache
def statements_at(file: str, line: int) -> tuple[ast.stmt, ...]:
    """Those that hold the line, outermost first."""
    found: list[ast.stmt] = []
    node: ast.AST = parse(file)
    while True:
        around = [s for s in inner_statements(node) if first_line(s) <= line <= (s.end_lineno or 0)]
        if not around:
            return tuple(found)
        node = around[0]
        found.append(around[0])


def inner_statements(node: ast.AST) -> Iterator[ast.stmt]:
    for child in ast.iter_child_nodes(node):
        if isinstance(child, ast.stmt):
            yield child
        elif isinstance(child, ast.ExceptHandler | ast.match_case):
            yield from child.body


def callers(frame: FrameType | None) -> Iterator[FrameType]:
    """The frame itself, and then outwards."""
    while frame:
        yield frame
        frame = frame.f_back


def module_of(frame: FrameType) -> str:
    return str(frame.f_globals.get("__name__", ""))
