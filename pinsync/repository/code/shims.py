"""Whether a shim, which adds a missing name to a package, has run by the time that it is used."""

import math
import posixpath
from collections.abc import Callable, Collection, Iterator, Sequence
from functools import cache
from typing import TypeAlias

from pinsync.repository.code.imports import Import, Modules
from pinsync.repository.code.kernels import is_aside
from pinsync.repository.code.model import Condition, Step

# A file, and a function in it or "" for its own body.
_Body: TypeAlias = tuple[str, str]
# The lines that are being run, from the outermost.
_Stack: TypeAlias = list[tuple[_Body, int]]

_NEVER = math.inf
# Later than any line of a file's body, and earlier than any call of its functions.
_AFTER_IMPORT = 10**9
_DEEPEST = 100


class Shims:
    """Follows imports and plain calls in order. Files are read only as they are reached."""

    def __init__(
        self,
        paths: Collection[str],
        source: Callable[[str], bytes],
        steps: Callable[[str], Sequence[Step]],
    ) -> None:
        self.paths = paths
        self.modules = Modules(set(paths).__contains__, ("", "src", "python"))
        self._source = source
        self._steps = steps
        self.bodies = cache(self._bodies)
        self.importers = cache(self._importers)

    def _bodies(self, path: str) -> dict[str, list[Step]]:
        bodies: dict[str, list[Step]] = {}
        for step in self._steps(path):
            bodies.setdefault(step.function, []).append(step)
        return bodies

    def _importers(self, path: str) -> list[tuple[str, Step]]:
        """What a test does before it imports the product says nothing about the product."""
        module = path.removesuffix(".py").removesuffix("/__init__")
        word = posixpath.basename(module).encode(errors="surrogateescape")
        found: list[tuple[str, Step]] = []
        for other in self.paths:
            is_inside = other == path or other.startswith(f"{module}/")
            counts = not is_inside and (is_aside(path) or not is_aside(other))
            if counts and word in self._source(other):
                steps = (step for step in self._steps(other) if step.kind == "import")
                found += ((other, step) for step in steps if path in self.files_of(other, step))
        return found

    def files_of(self, path: str, step: Step) -> list[str]:
        return self.modules.files(path, Import.parse(step.name))


class Shim:
    """All the places that add one name, under one stack."""

    def __init__(
        self, shims: Shims, name: str, holds: Callable[[Sequence[Condition]], bool]
    ) -> None:
        """`holds` says whether the stack may get to a step with these conditions."""
        self._shims = shims
        self._name = name
        self._holds = holds
        self._line_in_file = cache(self._find_line_in_file)
        self._line_in_function = cache(self._find_line_in_function)
        self._importers_ran: dict[tuple[str, bool], bool] = {}

    def has_run(self, path: str, function: str, line: int) -> bool:
        if function and self._line_in_function(path, function) < line:
            return True
        if self._line_in_file(path) < (_NEVER if function else line):
            return True
        return self._every_importer_ran(path, is_later=bool(function))

    def serves_a_member(self, paths: Sequence[str], module: str, at_import: bool) -> bool:
        """`paths` have a shim. It is too late for a member's import where that comes first."""
        for path in (path for path in paths if not is_aside(path)):
            for steps in self._shims.bodies(path).values():
                for step in steps:
                    if at_import and step.kind == "import" and step.name.split(".")[0] == module:
                        break
                    if self._is_ours(step):
                        return True
        return False

    def _is_ours(self, step: Step) -> bool:
        return step.kind == "shim" and step.name == self._name and self._holds(step.conditions)

    def _every_importer_ran(self, path: str, is_later: bool) -> bool:
        """`is_later` is for a function of the file, which runs once its importer is through."""
        if (path, is_later) not in self._importers_ran:
            # Ends a circle of imports.
            self._importers_ran[path, is_later] = True
            importers = self._shims.importers(path)
            self._importers_ran[path, is_later] = bool(importers) and all(
                self.has_run(other, step.function or "*", _AFTER_IMPORT)
                if is_later
                else self.has_run(other, step.function, step.line)
                for other, step in importers
            )
        return self._importers_ran[path, is_later]

    def _find_line_in_file(self, path: str) -> float:
        """The line of its body after which the name is there, when only this file is imported."""
        seen: set[_Body] = set()
        for first in (*self._run_before(path), path):
            if stack := self._search((first, ""), seen):
                lines = (line for body, line in stack if body == (path, ""))
                return next(lines, _AFTER_IMPORT if (path, "") in seen else 0)
        return _NEVER

    def _find_line_in_function(self, path: str, function: str) -> float:
        """The order of methods, and of functions that the file calls, is not known."""
        if stack := self._search((path, function), {(path, "")}):
            return stack[0][1]
        bodies = self._shims.bodies(path)
        called = {step.name for steps in bodies.values() for step in steps if step.kind == "local"}
        for other, steps in bodies.items():
            is_test = other.rpartition(".")[2].startswith("test")
            may_have_run = other in called or ("." in other and not is_test)
            if may_have_run and any(map(self._is_ours, steps)):
                return 0
        return _NEVER

    def _run_before(self, path: str) -> Iterator[str]:
        """pytest's conftest.py files, and the packages around the file."""
        parts = path.split("/")[:-1]
        folders = ["/".join(parts[:depth]) for depth in range(len(parts) + 1)]
        for name in ("conftest.py", "__init__.py") if is_aside(path) else ("__init__.py",):
            files = (posixpath.join(folder, name) for folder in folders)
            yield from (file for file in files if file in self._shims.paths)

    def _search(self, body: _Body, seen: set[_Body], depth: int = 0) -> _Stack:
        """The way to the first shim that running `body` comes to; empty if there is none."""
        if body in seen or depth > _DEEPEST:
            return []
        seen.add(body)
        path, function = body
        for step in self._shims.bodies(path).get(function, ()):
            if self._is_ours(step):
                return [(body, step.line)]
            for inner in self._entered(path, step) if self._holds(step.conditions) else ():
                if stack := self._search(inner, seen, depth + 1):
                    return [(body, step.line), *stack]
        return []

    def _entered(self, path: str, step: Step) -> list[_Body]:
        if step.kind == "import":
            return [(file, "") for file in self._shims.files_of(path, step)]
        if step.kind == "local":
            return [(path, step.name)]
        if step.kind == "call":
            function = step.name.rpartition(".")[2]
            return [(file, function) for file in self._homes(path, step, function)]
        return []

    def _homes(self, path: str, step: Step, function: str) -> Iterator[str]:
        """The module that a call names, and those from which it passes the function on."""
        for file in self._shims.files_of(path, step)[-1:]:
            yield file
            for each in self._shims.bodies(file).get("", ()):
                if each.kind == "import" and each.name.endswith(f".{function}"):
                    yield from self._shims.files_of(file, each)[-1:]
