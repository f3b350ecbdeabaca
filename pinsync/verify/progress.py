"""Showing a verification as it goes, on stderr: a bar on a terminal, else a line per case."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TypeAlias

from pinsync.evidence.wording import case_title
from pinsync.model.text import one_line
from pinsync.verify.results import Result

# Takes a new result, the number done, and the number expected.
Progress: TypeAlias = Callable[[Result, int, int], None]


@contextmanager
def show_progress() -> Iterator[Progress]:
    if not sys.stderr.isatty():
        yield _print_line
        return

    from rich import progress
    from rich.console import Console

    display = progress.Progress(
        progress.SpinnerColumn(),
        progress.BarColumn(),
        progress.MofNCompleteColumn(),
        progress.TimeElapsedColumn(),
        progress.TextColumn("{task.description}", markup=False),
        console=Console(stderr=True),
        transient=True,
        redirect_stdout=False,
    )
    bar = display.add_task("installing and importing", total=None)

    def update(result: Result, done: int, expected: int) -> None:
        display.update(bar, completed=done, total=expected, description=_describe(result))

    with display:
        yield update


def _print_line(result: Result, done: int, expected: int) -> None:
    print(f"[{done}/{expected}] {_describe(result)} ({result.seconds:.1f} s)", file=sys.stderr)


def _describe(result: Result) -> str:
    conditions = result.conditions
    case = case_title(result.name)
    return one_line(f"{conditions.core} {conditions.place} {case}: {result.outcome.verdict}")
