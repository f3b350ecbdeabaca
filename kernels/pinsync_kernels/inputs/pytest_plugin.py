"""Notes what pytest's collection depends on."""

from collections.abc import Generator
from pathlib import Path

import pytest

from pinsync_kernels.inputs.files import note_existence
from pinsync_kernels.inputs.tracker import READ, unobserved


class CollectionNotes:
    """For the process that lists the tests, and for each that runs one."""

    def __init__(self, *, is_listing: bool) -> None:
        self._is_listing = is_listing

    def pytest_collection_finish(self, session: pytest.Session) -> None:
        """A test file that appears later is in the selection."""
        if not self._is_listing:
            return
        for argument in session.config.args:
            folder = Path(argument.partition("::")[0])
            if folder.is_dir() and (name := READ.name_of(folder)):
                for pattern in (*session.config.getini("python_files"), "conftest.py"):
                    READ.add("collection", f"{name}/**/{pattern.rpartition('/')[2]}")

    @pytest.hookimpl(wrapper=True)
    def pytest_make_collect_report(
        self, collector: pytest.Collector
    ) -> Generator[None, pytest.CollectReport, pytest.CollectReport]:
        if isinstance(collector, pytest.File):
            _note_surroundings(collector.path)
        report = yield
        if not report.passed and collector.path.suffix == ".py":
            # Any test's decorator may be the cause.
            unobserved(READ.note_all_code)(collector.path)
        elif isinstance(collector, pytest.Module) and not self._is_listing:
            READ.add("collected", READ.name_of(collector.path) or "")
        return report

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_setup(self, item: pytest.Item) -> Generator[None, None, None]:
        """Its marks count even where they keep it from running, or a decorator hides it."""
        _note_test(item)
        yield


@unobserved
def _note_surroundings(file: Path) -> None:
    """One that appears later changes the tests below it."""
    for folder in file.parents:
        for neighbour in ("conftest.py", "__init__.py"):
            if name := READ.name_of(folder / neighbour):
                note_existence(name)


@unobserved
def _note_test(item: pytest.Item) -> None:
    if name := READ.name_of(item.path):
        READ.add("test", f"{name}:{getattr(item, 'originalname', item.name)}")
