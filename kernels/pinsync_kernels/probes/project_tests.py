"""Runs one test of a repository in this process, where the harness watches the compiler."""

import dataclasses
import signal
import time
import traceback
from collections.abc import Generator, Iterable
from dataclasses import dataclass
from typing import Any

import pytest

from pinsync_kernels.api import Context, Unsupported
from pinsync_kernels.harness import ledger
from pinsync_kernels.harness.blame import (
    PACKAGES,
    Inconclusive,
    WrongNumbers,
    failures_behind,
    outcome_of,
    outside_trouble,
)
from pinsync_kernels.harness.events import Built, Launched, Steered
from pinsync_kernels.harness.messages import describe
from pinsync_kernels.harness.verdict import failure_behind_an_error, swallowed_failures
from pinsync_kernels.outcome import Outcome, Stage
from pinsync_kernels.probes.parameters import Spread, Sweep
from pinsync_kernels.probes.pytest_session import Selection, Test, error_of, run_pytest, skip_reason

# After this many parameter sets in a row that cannot decide, the rest would not either.
MOST_UNDECIDED = 8
_ORDERLY_ENDS = (
    pytest.ExitCode.OK,
    pytest.ExitCode.TESTS_FAILED,
    pytest.ExitCode.NO_TESTS_COLLECTED,
)


@dataclass
class _Tally:
    """Of a test's parameter sets."""

    selected: int = 0
    run: int = 0
    skipped: int = 0
    undecided: int = 0
    # Passes that involved a kernel.
    proofs: int = 0


class OneTest:
    """A pytest plugin that keeps the exceptions themselves, so that blame can be placed."""

    def __init__(self, selection: Selection, test: Test, context: Context) -> None:
        self._selection = selection
        self._test = test
        self._context = context
        self._tally = _Tally()
        self._fatal: BaseException | None = None
        self._errors: list[BaseException] = []
        self._skips: list[str] = []
        self._stop = ""
        # Where the ledger stood when the parameter set began, and whether that has raised.
        self._start = 0
        self._has_raised = False

    def run(self) -> tuple[()]:
        """Returns if a kernel was proven, wholly or in part, and otherwise raises the reason."""
        code = run_pytest(self._selection, self._context, self)
        if self._fatal:
            raise self._fatal
        if code not in _ORDERLY_ENDS:
            raise Inconclusive(f"pytest could not run {self._selection}: see the log")
        if self._tally.proofs or (self._errors and _kernels_built()):
            return ()
        raise self._why_unproven()

    def annotate(self, outcome: Outcome) -> Outcome:
        tally, gap = self._tally, None
        if outcome.verdict in ("ran", "compiled") and (self._stop or self._errors):
            outcome, gap = dataclasses.replace(outcome, verdict="compiled"), self._shortfall()
        elif outcome.verdict == "unsupported" and self._skips:
            gap = outcome.error
        counts = {"sets": tally.selected, "sets_run": tally.run - tally.skipped}
        figures = outcome.figures | (counts if tally.selected > 1 else {})
        return dataclasses.replace(outcome, gap=gap, figures=figures)

    def _why_unproven(self) -> BaseException:
        if self._errors:
            return self._errors[0]
        if self._stop:
            return Inconclusive(self._shortfall())
        if self._skips:
            return Unsupported(f"skipped: {self._skips[0]}")
        if not self._tally.run:
            return Inconclusive(f"{self._selection} selects no test")
        if any(isinstance(event, Steered) for event in ledger.current().events()):
            return Inconclusive("it reached no kernel, and read values that only a GPU can give")
        return Unsupported("it uses no kernel")

    def _shortfall(self) -> str:
        tally = self._tally
        if self._stop:
            return f"{self._stop}, after {tally.run} of {tally.selected} parameter sets"
        where = f" in {tally.undecided} of {tally.run} parameter sets" * (tally.run > 1)
        return f"cut short{where}: {describe(self._errors[0])}"

    @pytest.hookimpl(wrapper=True)
    def pytest_load_initial_conftests(self) -> Generator[None, None, None]:
        try:
            yield
        except Exception as error:
            self._fatal = error_of(error)
            raise

    @pytest.hookimpl(tryfirst=True)
    def pytest_collection(self, session: pytest.Session) -> None:
        """Only this test's file is imported, so that it depends on no other."""
        if self._test.file:
            session.config.args = [self._test.file]

    @pytest.hookimpl(tryfirst=True)
    def pytest_pycollect_makeitem(self, name: str, obj: object) -> list[object] | None:
        """Another test's parameters can take seconds to multiply out."""
        is_wanted = isinstance(obj, type) or self._test.function in (None, name)
        return None if is_wanted else []

    def pytest_runtestloop(self, session: pytest.Session) -> bool:
        wanted = self._test.sets
        items = [item for item in session.items if not wanted or item.nodeid in wanted]
        self._tally.selected = len(items)
        if items and not self._fatal:
            self._run_sets(items)
        return True

    def _run_sets(self, items: list[pytest.Item]) -> None:
        choices, repeats = [_choice(item) for item in items], self._selection.repeats
        sweep = Spread(choices, repeats, _definitions_built) if repeats else Sweep(choices)
        # On a GPU a repeated compile still checks other numbers.
        order: Iterable[int] = (
            range(len(items)) if self._context.launches and not repeats else sweep
        )
        deadline, fruitless = time.monotonic() + self._selection.timeout, 0
        for position in order:
            if time.monotonic() > deadline:
                self._stop = f"cut short at the time limit of {self._selection.timeout} s"
            if self._fatal or self._stop or fruitless >= MOST_UNDECIDED:
                return
            built, before = _kernels_built(), dataclasses.replace(self._tally)
            # Fixtures stay up while pytest expects another test that shares them.
            self._run_set(items[position], items[position - 1] if items[1:] else None)
            fruitless = fruitless + 1 if self._tally.undecided > before.undecided else 0
            if _kernels_built() > built:
                fruitless = 0
                sweep.compiled()
            elif self._tally.skipped > before.skipped:
                sweep.skipped()

    def _run_set(self, item: pytest.Item, sibling: pytest.Item | None) -> None:
        errors, skips = len(self._errors), len(self._skips)
        self._start, self._has_raised = len(ledger.current().events()), False
        # Unhandled, this signal ends the process, even inside the compiler.
        signal.alarm(self._selection.timeout)
        try:
            item.ihook.pytest_runtest_protocol(item=item, nextitem=sibling)
        finally:
            signal.alarm(0)
        ledger.current().end_part(has_raised=self._has_raised)
        if (
            self._has_raised
            and not self._fatal
            and failure_behind_an_error(ledger.current().events())
        ):
            self._stop = "cut short by a failure"
        self._tally.run += 1
        if len(self._errors) > errors:
            self._tally.undecided += 1
        elif len(self._skips) > skips:
            self._tally.skipped += 1
        else:
            self._tally.proofs += self._used_kernel()

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_makereport(
        self, item: pytest.Item, call: pytest.CallInfo[None]
    ) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        report = yield
        if hasattr(report, "wasxfail"):
            ledger.current().expected_to_fail(self._start)
        if report.skipped or hasattr(report, "wasxfail"):
            self._skips.append(skip_reason(report))
        elif call.excinfo:
            self._judge(call.excinfo.value, item.nodeid)
        return report

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        if report.skipped:
            self._skips.append(skip_reason(report))

    def pytest_exception_interact(self, node: object, call: pytest.CallInfo[Any]) -> None:
        if call.excinfo and isinstance(node, pytest.Collector):
            self._fatal = self._fatal or error_of(call.excinfo.value)

    def _judge(self, error: BaseException, test: str) -> None:
        book = ledger.current()
        book.ended_with(error)
        # A test that a made-up value has led astray says nothing of an error that it caught.
        self._has_raised |= not (outside_trouble(error) or book.has_guessed_size)
        is_a_check = self._used_kernel() and _is_a_tests_check(error)
        if self._context.launches and is_a_check and not self._has_swallowed_a_failure():
            self._fatal = WrongNumbers(f"{test}: {describe(error)}")
            return
        stage: Stage = "launch" if self._context.launches else "compile"
        outcome = outcome_of(error, stage, self._context.target)
        if outcome.verdict == "unsupported":
            book.expected(error)
            self._skips.append(outcome.error or "")
        elif outcome.verdict == "failed" or isinstance(error, MemoryError):
            self._fatal = self._fatal or error
        else:
            self._errors.append(error)

    def _used_kernel(self) -> bool:
        events = ledger.current().events()[self._start :]
        return any(isinstance(event, Built | Launched) for event in events)

    def _has_swallowed_a_failure(self) -> bool:
        return bool(swallowed_failures(ledger.current().events()[self._start :]))


def _builds() -> list[Built]:
    return [event for event in ledger.current().events() if isinstance(event, Built)]


def _kernels_built() -> int:
    """Different ones: a library with no cache compiles the same again and again."""
    return len({build.kernel.digest for build in _builds()})


def _definitions_built() -> int:
    return len({build.definition for build in _builds()})


def _choice(item: pytest.Item) -> dict[str, int]:
    """Sets that share a value share the object, which need not be hashable."""
    parameters = item.callspec.params if hasattr(item, "callspec") else {}
    return {"": hash(item.nodeid.partition("[")[0])} | {k: id(v) for k, v in parameters.items()}


def _is_a_tests_check(error: BaseException) -> bool:
    """As opposed to an assertion that a library or a kernel makes about its arguments."""
    frames = traceback.walk_tb(error.__traceback__)
    packages = {frame.f_globals.get("__name__", "").partition(".")[0] for frame, _ in frames}
    is_a_check = isinstance(error, AssertionError | pytest.fail.Exception)
    return is_a_check and not packages & PACKAGES and not failures_behind(error)
