"""Where each function of a Python file starts and ends, found without parsing the file."""

import re
from collections import Counter
from functools import cache
from typing import NamedTuple

import stringzilla

_DEFINITION = re.compile(r"\n([ \t]*)(?:async[ \t]+)?(def|class)[ \t]+(\w+)")
_TO_SPACES = re.sub(rb"[^\w.\x80-\xff]", b" ", bytes(range(256)))


class Function(NamedTuple):
    """One `def`."""

    # Its `__qualname__`.
    name: str
    # Its place among the file's functions of that name, from 1; 0 where it is the only one.
    ordinal: int
    # Offsets: of its line, of the end of its name, and of the end of its body.
    start: int
    after_name: int
    end: int

    @property
    def short_name(self) -> str:
        return self.name.rpartition(".")[2]


def only_names(code: str) -> str:
    """With a space for each character that is part of no dotted name."""
    spaced: bytes = stringzilla.translate(code.encode(), _TO_SPACES)
    return spaced.decode()


def functions_of(code: str) -> list[Function]:
    """In source order. `code` starts with a newline, and has no comments or strings."""
    functions = []
    # The open classes and functions: where each ends, and what it puts before an inner name.
    enclosing: list[tuple[int, str]] = []
    for match in _DEFINITION.finditer(code):
        indent, keyword, short_name = match.groups()
        while enclosing and enclosing[-1][0] <= match.start():
            enclosing.pop()
        name = (enclosing[-1][1] if enclosing else "") + short_name
        end = _end_of_block(code, match.end(), len(indent))
        if keyword == "def":
            functions.append(Function(name, 0, match.start() + 1, match.end(), end))
        enclosing.append((end, f"{name}.<locals>." if keyword == "def" else f"{name}."))
    return _with_ordinals(functions)


def _end_of_block(code: str, start: int, indent: int) -> int:
    """The next line that is indented no further, unless it continues the line before."""
    depth = 0
    for line in _line_within(indent).finditer(code, start):
        passed = code[start : line.start()]
        depth += sum(map(passed.count, "([{")) - sum(map(passed.count, ")]}"))
        if depth <= 0 and not passed.endswith("\\"):
            return line.start()
        start = line.start()
    return len(code)


@cache
def _line_within(indent: int) -> re.Pattern[str]:
    return re.compile(rf"\n[ \t]{{0,{indent}}}[^\s)\]}}]")


def _with_ordinals(functions: list[Function]) -> list[Function]:
    totals = Counter(function.name for function in functions)
    seen: Counter[str] = Counter()
    numbered = []
    for function in functions:
        seen[function.name] += 1
        has_namesake = totals[function.name] > 1
        numbered.append(function._replace(ordinal=seen[function.name] if has_namesake else 0))
    return numbered
