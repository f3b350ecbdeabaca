"""From a worker's notes on what a process used, to the inputs that its result is stored with."""

import os
import re
import sys
from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path

from packaging.utils import canonicalize_name

from pinsync.evidence.checkout import Checkout, folder_state, import_state
from pinsync.evidence.dependencies import undeclared
from pinsync.evidence.inputs import ABSENT, SELECTION, UNKNOWN, of_file
from pinsync.evidence.outline import EVERYTHING, Outline
from pinsync.evidence.secrets import is_secret
from pinsync.evidence.sources import source_files
from pinsync.verify.executor import Task

# These say where things are on a machine, or the worker gets a value of pinsync's own.
_NO_INPUT = re.compile(
    r"PATH|HOME|USER|USERNAME|LOGNAME|HOSTNAME|SHELL|PWD|TMP|TEMP|TMPDIR|LANG|LANGUAGE|TERM"
    r"|COLUMNS|LINES|VIRTUAL_ENV|CUDA_(HOME|PATH|VISIBLE_DEVICES)|(OMP|OPENBLAS)_NUM_THREADS"
    r"|(CONDA_|LC_|LD_|PINSYNC_|PIP_|POETRY_|PYTEST_|PYTHON|RUNNER_|UV_|XDG_).*"
)
_LOCATION = re.compile(r".*(CACHE.*|_DIR|_HOME|_PATH|_ROOT|_PROXY)", re.IGNORECASE)
_OF_A_CI_SYSTEM = re.compile(r"CI|(BUILDKITE|CI_|GITHUB_|GITLAB_).*")


def case_inputs(
    notes: Mapping[str, str], task: Task, since: int, cache: Path | None = None
) -> dict[str, str]:
    """`since` is when the worker started, in nanoseconds."""
    if not (task.project_root and task.project_probe):
        return {}
    reading = _Reading(notes, task, task.project_root, since, cache)
    for file in source_files(task.project_root, task.project_probe):
        reading.add_source(file.relative_to(task.project_root).as_posix())
    reading.add_missing_packages()
    return reading.inputs


def listing_inputs(
    notes: Mapping[str, str], task: Task, since: int, cache: Path | None = None
) -> dict[str, str]:
    if not (task.project_root and task.project_probe and task.project_probe.pytest):
        return {}
    reading = _Reading(notes, task, task.project_root, since, cache)
    reading.add(SELECTION)
    return reading.inputs


class _Reading:
    """The worker says what it saw. What has changed since then is stored so that it is stale."""

    def __init__(
        self, notes: Mapping[str, str], task: Task, root: Path, since: int, cache: Path | None
    ) -> None:
        self.inputs: dict[str, str] = {}
        self._root = root
        self._since = since
        self._checkout = Checkout(root, task.project_probe, cache)
        self._notes: dict[str, dict[str, str]] = defaultdict(dict)
        for key, seen in notes.items():
            kind, _, subject = key.partition(":")
            self._notes[kind][subject] = seen
        self._add_files()
        self._add_modules()
        self._add_searches()
        members = {module.partition(".")[0] for case in task.imports.values() for module in case}
        self._add_variables(members)

    def add(self, name: str) -> None:
        self.inputs[name] = self._checkout.state(name)

    def add_source(self, path: str) -> None:
        if self._is_newer_than_worker(path):
            self.inputs[of_file(path)] = UNKNOWN
        elif path.endswith(".py") and self._checkout.outline(path):
            self.add(f"function:{path}:{EVERYTHING}")
        else:
            self.add(of_file(path))

    def add_missing_packages(self) -> None:
        for module in self._notes["missing"]:
            self.inputs |= undeclared(canonicalize_name(module))

    def _add_files(self) -> None:
        for path, content in self._notes["file"].items():
            self.inputs[of_file(path)] = content
        for path, content in self._notes["pytest-settings"].items():
            if self._checkout.content(path) == content:
                self.add(f"pytest-settings:{path}")
            else:
                self.inputs[of_file(path)] = content

    def _add_modules(self) -> None:
        for path, content in self._notes["module"].items():
            is_as_seen = self._checkout.content(path) == content
            outline = self._checkout.outline(path) if is_as_seen else None
            if outline is None or path in self._notes["file"]:
                self.inputs.setdefault(of_file(path), content)
                continue
            kind = "test-module" if path in self._notes["collected"] else "module"
            self.add(f"{kind}:{path}")
            for function in self._functions(path, outline):
                self.add(f"function:{path}:{function}")

    def _functions(self, path: str, outline: Outline) -> set[str]:
        notes = self._notes
        saw_every_call = notes["finished"] and not notes["untracked"] and path in notes["imported"]
        if not saw_every_call or path in notes["all-code"]:
            return {EVERYTHING}
        functions: set[str] = set()
        for lines in self._about("lines", path):
            first, _, last = lines.partition("-")
            functions.update(outline.functions_on(int(first), int(last)))
        for test in self._about("test", path):
            # A test that is inherited or generated has no definition of that name here.
            functions.update(outline.functions_named(test) or [EVERYTHING])
        return functions

    def _about(self, kind: str, path: str) -> list[str]:
        start = f"{path}:"
        return [each.removeprefix(start) for each in self._notes[kind] if each.startswith(start)]

    def _add_searches(self) -> None:
        notes = self._notes
        for path, found in notes["exists"].items():
            was_read = path in notes["module"] or path in notes["file"]
            was_listed = notes["folder"].get(path) or notes["data-folder"].get(path)
            # A case that makes a folder does the same whether it was there or not.
            if path not in notes["made"] and (found == ABSENT or not (was_read or was_listed)):
                self.inputs[f"exists:{path}"] = found
        for kind in ("folder", "data-folder"):
            for path, entries in notes[kind].items():
                self.inputs[f"{kind}:{path}"] = folder_state(f"{kind}:{path}", entries.split("/"))
        for path, entries in notes["import"].items():
            module = path.rpartition("/")[2]
            found = import_state(module, entries.split("/"))
            if found == ABSENT and module in sys.stdlib_module_names:
                self.add(f"import:{path.removesuffix(module)}*")
            else:
                self.inputs[f"import:{path}"] = found
        for glob in notes["collection"]:
            self._add_walked(f"collection:{glob}", glob)
        for folder in notes["python-files"]:
            self._add_walked(f"python-files:{folder}", f"{folder}/**/*.py")

    def _add_walked(self, name: str, glob: str) -> None:
        """Only pinsync walks these folders, and it does so afterwards."""
        self.add(name)
        if any(map(self._is_newer_than_worker, self._checkout.collected(glob))):
            self.inputs[name] = UNKNOWN

    def _add_variables(self, members: set[str]) -> None:
        """Evidence is read on other machines, so it holds only those that select what is built."""
        for name, package in self._notes["library-variable"].items():
            if not any(each.fullmatch(name) for each in (_NO_INPUT, _LOCATION, _OF_A_CI_SYSTEM)):
                self._add_variable(name, is_shared=package in members and name in os.environ)
        for name in self._notes["variable"]:
            if not _NO_INPUT.fullmatch(name):
                self._add_variable(name, is_shared=not _LOCATION.fullmatch(name))

    def _add_variable(self, name: str, *, is_shared: bool) -> None:
        is_local = not is_shared or is_secret(name) or _OF_A_CI_SYSTEM.fullmatch(name)
        self.add(f"local-variable:{name}" if is_local else f"variable:{name}")

    def _is_newer_than_worker(self, path: str) -> bool:
        try:
            return (self._root / path).stat().st_ctime_ns > self._since
        except OSError:
            return False
