"""Takes a list of tasks to its results, keeping each one the moment that it arrives."""

import re
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from pinsync.evidence.model import CaseResult
from pinsync.evidence.secrets import MASK, masked
from pinsync.evidence.store import rewrite
from pinsync.model.errors import MachineError
from pinsync.model.pair import TVM_FFI
from pinsync.verify.executor import Event, Executor, Finished, Listed, Stopped, Task
from pinsync.verify.progress import show_progress
from pinsync.verify.recording import with_report
from pinsync.verify.result_cache import ResultCache
from pinsync.verify.results import Result, TaskReport

_URL = re.compile(r"\b[a-z][a-z0-9+.-]*://\S+", re.IGNORECASE)
_URL_SECRETS = re.compile(r"(?<=://)[^/\s]+(?=@)")


@dataclass(frozen=True)
class RunOptions:
    """Where results are kept, and when a run may reuse them or stop early."""

    cache: Path
    # None records nothing.
    evidence: Path | None
    fresh: bool
    fail_fast: bool
    # Failures that are no reason to drop a candidate.
    excused: Callable[[Result], bool] | None = None


class TaskRunner:
    """One run of some tasks: recalled where it can be, and executed otherwise."""

    def __init__(self, tasks: Sequence[Task], executor: Executor, options: RunOptions) -> None:
        self._reports = {task.key: TaskReport(task) for task in tasks}
        self._executor = executor
        self._options = options

    def run(self) -> tuple[TaskReport, ...]:
        for report in self._reports.values():
            self._recall(report)
        if tasks := self._unsettled():
            with show_progress() as show, closing(self._executor.run(tasks)) as events:
                for event in events:
                    if result := self._take(event):
                        show(result, *self._progress())
        return tuple(self._reports.values())

    def follow(self, take: Callable[[Result, CaseResult], bool]) -> tuple[TaskReport, ...]:
        """Runs every case afresh, for as long as `take` answers each result with True.

        It also gets the outcome as evidence would have it.
        """
        with closing(self._executor.run(self._unsettled())) as events:
            for event in events:
                result = self._take(event)
                if result and not take(result, self._reports[event.key].outcomes[result.name]):
                    break
        return tuple(self._reports.values())

    def _recall(self, report: TaskReport) -> None:
        task, cache = report.task, self._cache_of(report)
        # Nothing vouches that an existing environment is as it was.
        if self._options.fresh or task.wheels is None or not (listing := cache.listing()):
            return
        for case in task.to_run(listing):
            if outcome := cache.result(case):
                report.add(case, outcome, cache.log_path(case, outcome), seconds=None)
        # Otherwise there may be new cases, which only a worker can tell.
        if cache.holds(listing.inputs):
            report.listing = listing
            self._record(report)

    def _unsettled(self) -> list[Task]:
        tasks = []
        for report in self._reports.values():
            settled = report.task.settled.union(report.results)
            task = replace(report.task, settled=settled, listing=report.listing)
            may_have_cases_left = not report.listing or task.to_run(report.listing)
            if may_have_cases_left and not self._is_dropped(task):
                tasks.append(task)
        return tasks

    def _take(self, event: Event) -> Result | None:
        report = self._reports[event.key]
        match event:
            case Listed():
                report.relist(event.listing)
                self._cache_of(report).keep_listing(event.listing)
                self._record(report)
                return None
            case Finished():
                case, seconds = event.case, event.seconds
            case Stopped():
                probe = report.task.project_probe
                case, seconds = f"{probe.name}/import" if probe else "import/pair", 0.0
                if event.result.verdict == "failed":
                    report.listing = None
        outcome, cache = _fit_to_store(event.result), self._cache_of(report)
        result = report.add(case, outcome, cache.log_path(case, outcome), seconds)
        cache.keep(case, outcome, masked(_URL_SECRETS.sub(MASK, event.log)))
        self._record(report)
        if outcome.verdict == "failed":
            for other in self._reports.values():
                if self._is_dropped(other.task):
                    self._executor.cancel(other.task.key)
        return result

    def _record(self, report: TaskReport) -> None:
        path = self._options.evidence
        if path and any(case.verdict != "inconclusive" for case in report.outcomes.values()):
            try:
                rewrite(path, partial(with_report, report=report))
            except OSError as error:
                message = f"the evidence cannot be written: {error.strerror}"
                raise MachineError(message, str(path)) from None

    def _is_dropped(self, task: Task) -> bool:
        """Whether `fail_fast` has given up on the task's candidate."""
        if not self._options.fail_fast:
            return False
        for report in self._reports.values():
            is_of_same_candidate = _candidate(report.task) == _candidate(task)
            if is_of_same_candidate and any(map(self._counts_against, report.results.values())):
                return True
        return False

    def _counts_against(self, result: Result) -> bool:
        excused = self._options.excused
        return result.outcome.verdict == "failed" and not (excused and excused(result))

    def _progress(self) -> tuple[int, int]:
        """Done and expected. A suite has the same cases in every task, so one listing serves."""
        reports = self._reports.values()
        listings = {r.task.conditions.suite: r.listing for r in reports if r.listing}
        expected = 0
        for report in reports:
            if listing := report.listing or listings.get(report.task.conditions.suite):
                # A failed import is a result that no listing has.
                expected += len({*report.results, *report.task.to_run(listing)})
            else:
                expected += max(1, len(report.results))
        return sum(len(report.results) for report in reports), expected

    def _cache_of(self, report: TaskReport) -> ResultCache:
        return ResultCache(self._options.cache, report.task)


def _candidate(task: Task) -> tuple[str | None, ...]:
    """What a candidate's suites have in common."""
    return task.conditions.cuda, str(task.conditions.core), task.conditions.versions.get(TVM_FFI)


def _fit_to_store(result: CaseResult) -> CaseResult:
    def cleaned(text: str) -> str:
        return masked(_URL.sub("<url>", text))

    return result._replace(
        error=result.error and cleaned(result.error),
        gap=result.gap and cleaned(result.gap),
        caught=tuple(map(cleaned, result.caught)),
        left_out=tuple(map(cleaned, result.left_out)),
    )
