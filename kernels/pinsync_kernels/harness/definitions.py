"""Names a kernel's definition as a scan of the source would: "PATH:QUALNAME"."""

import ast
import functools
import inspect
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

from pinsync_kernels.harness import source
from pinsync_kernels.harness.messages import portable


class Definition(NamedTuple):
    """Where a kernel is defined."""

    file: Path
    qualname: str
    # Any line of it, from the first decorator on.
    line: int = 0

    @classmethod
    def of(cls, kernel: Callable[..., object]) -> "Definition":
        function = inspect.unwrap(kernel)
        code = function.__code__
        return cls(Path(code.co_filename).resolve(), function.__qualname__, code.co_firstlineno)

    @classmethod
    def around(cls, file: str, line: int) -> "Definition | None":
        """The innermost function that holds the line."""
        innermost = None
        for qualname, node in _functions(source.parse(file), ""):
            if source.first_line(node) <= line <= (node.end_lineno or 0):
                innermost = cls(Path(file).resolve(), qualname, source.first_line(node))
        return innermost

    @property
    def place(self) -> str:
        return f"{portable(str(self.file))}:{self.line}"

    def label(self, root: Path | None) -> str:
        """The path is from the repository's `root`, or for a wheel's file from site-packages."""
        search_path = [Path(folder).resolve() for folder in sys.path]
        homes = list(filter(_holds_wheels, search_path))
        if root:
            homes.append(root.resolve())
        # An environment can lie inside the repository, so the nearest home decides.
        home = self._nearest(homes) or self._nearest(search_path) or self.file.parent
        return f"{self.file.relative_to(home).as_posix()}:{self.qualname}{self._number()}"

    def _nearest(self, folders: list[Path]) -> Path | None:
        return next((parent for parent in self.file.parents if parent in folders), None)

    def _number(self) -> str:
        """Tells namesakes apart by their order, which an edit elsewhere does not change."""
        functions = _functions(source.parse(str(self.file)), "")
        namesakes = [node for qualname, node in functions if qualname == self.qualname]
        if len(namesakes) < 2:
            return ""
        started = sum(source.first_line(node) <= self.line for node in namesakes)
        return f"#{max(1, started)}"


@functools.cache
def _holds_wheels(folder: Path) -> bool:
    return any(folder.glob("*.dist-info"))


def _functions(node: ast.AST, prefix: str) -> Iterator[tuple[str, ast.stmt]]:
    for child in ast.iter_child_nodes(node):
        if isinstance(child, ast.FunctionDef | ast.AsyncFunctionDef):
            yield prefix + child.name, child
            yield from _functions(child, f"{prefix}{child.name}.<locals>.")
        elif isinstance(child, ast.ClassDef):
            yield from _functions(child, f"{prefix}{child.name}.")
        elif not isinstance(child, ast.expr):
            yield from _functions(child, prefix)
