"""Starts pytest in this process on a repository's selection, and lists the tests in that."""

import contextlib
import random
import re
from collections.abc import Generator, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple
from unittest import mock

import pytest
from _pytest.assertion import rewrite

from pinsync_kernels.api import Context
from pinsync_kernels.inputs import READ
from pinsync_kernels.inputs.pytest_plugin import CollectionNotes
from pinsync_kernels.probes.comparisons import void_comparisons
from pinsync_kernels.probes.declared_errors import noting_expected_errors

# The plugin for unraisable exceptions would walk the whole heap twice after each test.
OPTIONS = ("-p", "no:cacheprovider", "-p", "no:unraisableexception", "--capture=no", "--tb=native")
# By name, since a repository chooses its pytest, and older releases lack the last.
_WRAPPERS = ("CollectError", "ConftestImportFailure", "PluginImportFailure")


class Selection(NamedTuple):
    """pytest's arguments for one probe, with the folder and the time limit."""

    root: Path
    arguments: Sequence[str]
    # For each parameter set, and for starting another one.
    timeout: int
    # How many parameter sets may run without reaching a new kernel; 0 for no limit.
    repeats: int = 0

    def __str__(self) -> str:
        return " ".join(self.arguments)


class Test(NamedTuple):
    """A test function with all its parameter sets, or a file that could not be collected."""

    # None for the whole selection.
    file: str | None = None
    function: str | None = None
    # The ids of the sets that are selected.
    sets: frozenset[str] = frozenset()


def run_pytest(selection: Selection, context: Context, plugin: object) -> int:
    options = [*OPTIONS]
    # Parameters that are drawn at import must come out as they did for the listing.
    random.seed(0)
    with contextlib.ExitStack() as patches:
        patches.enter_context(mock.patch.dict("os.environ", PYTEST_ADDOPTS=""))
        patches.enter_context(_harmless_addopts(selection))
        patches.enter_context(_tests_from_source())
        patches.enter_context(noting_expected_errors())
        if not context.launches:
            patches.enter_context(void_comparisons(selection.root))
            # The simulation causes warnings, which a repository may have made into errors.
            options += ["-W", "ignore"]
        notes = CollectionNotes(is_listing=isinstance(plugin, Lister))
        return pytest.main([*options, *selection.arguments], plugins=[plugin, notes])


class Lister:
    """A pytest plugin that runs nothing."""

    def __init__(self, root: Path) -> None:
        self._root = root
        # The case's name -> its file, function and sets.
        self.tests: dict[str, tuple[str, str | None, list[str]]] = {}

    @pytest.hookimpl(wrapper=True)
    def pytest_make_collect_report(
        self, collector: pytest.Collector
    ) -> Generator[None, pytest.CollectReport, pytest.CollectReport]:
        report = yield
        if not report.passed:
            self.tests[self._name(collector)] = (str(collector.path), None, [])
        if isinstance(collector, pytest.Session):
            self._excuse_uncollected(collector)
        return report

    def _excuse_uncollected(self, session: pytest.Session) -> None:
        """pytest would give up over `file::test` where that file is already a case of its own."""
        files = tuple(f"{file}::" for file, _, _ in self.tests.values())
        session._notfound = [each for each in session._notfound if not each[0].startswith(files)]

    def pytest_runtestloop(self, session: pytest.Session) -> bool:
        for item in session.items:
            function = getattr(item, "originalname", None)
            entry = self.tests.setdefault(self._name(item), (str(item.path), function, []))
            entry[2].append(item.nodeid)
        return True

    def _name(self, node: pytest.Item | pytest.Collector) -> str:
        """pytest's own ids start from its `rootdir`, which moves with the selection."""
        inside = node.path.is_relative_to(self._root)
        path = node.path.relative_to(self._root).as_posix() if inside else node.path.name
        _, colons, rest = node.nodeid.partition("::")
        return f"{path}{colons}{rest.partition('[')[0]}"


def skip_reason(report: pytest.CollectReport | pytest.TestReport) -> str:
    reason = report.longrepr[2] if isinstance(report.longrepr, tuple) else "expected to fail"
    return reason.removeprefix("Skipped: ")


def error_of(error: BaseException) -> BaseException:
    """Without pytest's wrapping."""
    is_wrapped = type(error).__name__ in _WRAPPERS
    return (is_wrapped and error.__cause__) or error


@contextlib.contextmanager
def _harmless_addopts(selection: Selection) -> Iterator[None]:
    """Keeps only how tests are imported: other options may start processes or write reports."""
    getini = pytest.Config.getini
    is_overridden = any("addopts=" in word for word in selection.arguments)

    def filtered(config: pytest.Config, name: str) -> Any:
        value = getini(config, name)
        if name != "addopts" or is_overridden:
            return value
        return re.findall(r"--import-mode=\w+", "=".join(value))

    with mock.patch.object(pytest.Config, "getini", filtered):
        yield


@contextlib.contextmanager
def _tests_from_source() -> Iterator[None]:
    """pytest's bytecode would hide that a file was read, and how its assertions were rewritten."""
    read = rewrite._read_pyc

    def read_unless_own(source: Path, *arguments: Any) -> object:
        return None if READ.owns(str(source)) else read(source, *arguments)

    with mock.patch.object(rewrite, "_read_pyc", read_unless_own):
        yield
