"""The functions that a file marks for a compiler, and how it uses them."""

import re
from bisect import bisect_left
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cache, cached_property
from typing import NamedTuple

from pinsync.repository.code.compilers import COMPILERS, Compiler
from pinsync.repository.code.model import Marked, Marks
from pinsync.repository.code.outline import Function, functions_of, only_names

# Each of these gives the dotted name that may be a mark.
_DECORATOR = re.compile(r"\n[ \t]*@[ \t]*(?:(?:functools\.)?partial\(\s*)?([\w.]+)")
_WRAPPING = re.compile(r"[=(][ \t]*([\w.]++)(?:\([^()]*+\))?\(\s*(\w++)\s*[,)]")
_BLOCK = re.compile(r"with[ \t][\s(]*([\w.]+)[ \t]*\(")

_RETURNS_A_VALUE = re.compile(r"\breturn\b[ \t]*+(?!None\b|[\n;])")
# A call, or a function that is handed to one. What `tl.` and the like offer is not the file's.
_CALLED = re.compile(r"(?<![\w.])(?!(?:tl|gl)\.)(?:\w+\.)*+(\w++)(?=[ \t]*\()")
_LAUNCH = re.compile(r"\]\(|\[\(?\n|\.(?:run|warmup)\(")
_BEFORE_LAUNCH = re.compile(r"\b(\w++)\)?(?:\[|\.(?:run|warmup)\()")
_LONGEST_GRID = 300
# In functions, between a mark and the function that it is of.
_FARTHEST_ABOVE = 500
_IMPORT = re.compile(r"import\b[ \t]*(?:\([^)]*|[^\n;]*)")
_RENAMED = re.compile(r"(\w+)\s+as\s+(\w+)")


class _Mark(NamedTuple):
    function: Function
    compiler: Compiler
    # Where the mark is, or the function if the mark is not above it.
    offset: int


def read_marks(code: str, spellings: Callable[[str], Sequence[str]]) -> Marks:
    """`code` has no comments or strings. `spellings` gives what a dotted name may stand for."""
    file = _File("\n" + code, spellings)
    marks = {mark.function: mark for mark in (*file.wrapped(), *file.blocks(), *file.decorated())}
    in_order = sorted(marks.values(), key=lambda mark: mark.function.start)
    device_code = [mark.function for mark in in_order if mark.compiler.marks_helpers]
    device, host = file.split(device_code)
    own_names = {function.short_name for function in device_code}
    # Host code has no use for a function that returns nothing, other than to launch it.
    on_device, on_host = (_words(device), _words(host)) if own_names else (set(), set())

    marked = []
    line, counted_to = 0, 0
    for function, compiler, offset in in_order:
        line += file.code.count("\n", counted_to, offset)
        counted_to = offset
        if compiler.marks_helpers and file.returns_a_value(function):
            continue
        is_called = compiler.marks_helpers and function.short_name in on_device
        is_launched = not compiler.marks_helpers or function.short_name in on_host
        marked.append(
            Marked(line, function.name, compiler.name, function.ordinal, is_called, is_launched)
        )
    called = file.imported(set(_CALLED.findall(device)) - own_names)
    launched = file.imported(set(_launched(host)) - own_names)
    return Marks(marked, called, launched)


def _words(code: str) -> set[str]:
    return set(only_names(code).replace(".", " ").split())


def _launched(host: str) -> Iterator[str]:
    """Each name that is subscripted on the way to a call, and each whose `run` is called."""
    for launch in _LAUNCH.finditer(host):
        start = max(host.rfind("\n", 0, launch.start()), launch.start() - _LONGEST_GRID)
        yield from _BEFORE_LAUNCH.findall(host, start + 1, launch.end())


class _File:
    def __init__(self, code: str, spellings: Callable[[str], Sequence[str]]) -> None:
        self.code = code
        self._spellings = spellings
        self._decorating = cache(lambda word: self._compiler(word, Compiler.is_decorator))

    @cached_property
    def _functions(self) -> list[Function]:
        return functions_of(self.code)

    def _compiler(self, word: str, is_mark: Callable[[Compiler, str], bool]) -> Compiler | None:
        for name in self._spellings(word):
            for compiler in COMPILERS.values():
                if is_mark(compiler, name):
                    return compiler
        return None

    def _first_after(self, offset: int) -> int:
        return bisect_left(self._functions, offset, key=lambda function: function.start)

    def _above(self, offset: int) -> Iterator[Function]:
        """The nearest first."""
        last = self._first_after(offset) - 1
        return (self._functions[at] for at in range(last, max(last - _FARTHEST_ABOVE, -1), -1))

    def decorated(self) -> Iterator[_Mark]:
        for match in _DECORATOR.finditer(self.code):
            if compiler := self._decorating(match[1]):
                following = self._first_after(match.end())
                for function in self._functions[following : following + 1]:
                    yield _Mark(function, compiler, match.start() + 1)

    def wrapped(self) -> Iterator[_Mark]:
        """As in `kernel = triton.jit(function)`."""
        for match in _WRAPPING.finditer(self.code):
            if compiler := self._decorating(match[1]):
                above = self._above(match.start())
                if function := next((f for f in above if f.short_name == match[2]), None):
                    yield _Mark(function, compiler, function.start)

    def blocks(self) -> Iterator[_Mark]:
        for match in _BLOCK.finditer(self.code):
            if compiler := self._compiler(match[1], Compiler.is_block):
                above = self._above(match.start())
                if function := next((f for f in above if f.end > match.start()), None):
                    yield _Mark(function, compiler, function.start)

    def returns_a_value(self, function: Function) -> bool:
        """No kernel does, so such a function is a helper whoever names it."""
        return bool(_RETURNS_A_VALUE.search(self.code, function.start, function.end))

    def split(self, device_code: Sequence[Function]) -> tuple[str, str]:
        """The text of these functions without their names, and the rest without its imports."""
        device, host, at = [], [], 0
        for function in device_code:
            if function.start >= at:
                host.append(self.code[at : function.start])
                device.append(self.code[function.after_name : function.end])
                at = function.end
        host.append(self.code[at:])
        return "\n".join(device), _IMPORT.sub("", "\n".join(host))

    def imported(self, words: set[str]) -> list[str]:
        """The words as the files that define them spell them."""
        return sorted({self._originals.get(word, word) for word in words})

    @cached_property
    def _originals(self) -> Mapping[str, str]:
        imports = " ".join(_IMPORT.findall(self.code))
        return {alias: name for name, alias in _RENAMED.findall(imports)}
