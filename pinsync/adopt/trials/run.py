"""Rehearses tests in batches until the budget is spent, or no test promises another kernel."""

import glob
import posixpath
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from pinsync.adopt.architectures import suits
from pinsync.adopt.named_tests import blank_probe
from pinsync.adopt.trials.cover import cover
from pinsync.adopt.trials.journal import Journal
from pinsync.adopt.trials.model import Attempt, Trials, file_of
from pinsync.adopt.trials.prospects import find_prospects
from pinsync.adopt.trials.schedule import Batch, Schedule
from pinsync.evidence.model import CaseResult
from pinsync.evidence.wording import NAMED_TESTS
from pinsync.model.errors import MachineError
from pinsync.repository.code.model import Kernel
from pinsync.repository.project import Project
from pinsync.solve.model import Candidate
from pinsync.solve.own_dependencies import declared
from pinsync.verify.executor import Task
from pinsync.verify.prover import Prover
from pinsync.verify.results import Result, TaskReport

# For the probe's setting of that name.
_REPEATS = 2
# Each batch pays for a worker's imports, and only between batches does the schedule learn.
_BATCH_SECONDS = 120
_FIRST_BATCH, _SMALLEST_BATCH, _LARGEST_BATCH = 12, 4, 60
# With several targets, the rest of the budget goes to trying the kept tests on the others.
_SHARE_FOR_SEARCHING = 0.8
# A worker's cases for when pytest does not start, and for when the stack does not import.
_NO_COLLECTION, _NO_WORKER = f"{NAMED_TESTS}/tests", f"{NAMED_TESTS}/import"


class TrialOptions(NamedTuple):
    """What the command line says about the trials."""

    seconds: float
    jobs: int
    cache: Path
    fresh: bool
    # Takes each new attempt, all the trials so far, and the seconds that have passed.
    show: Callable[[Attempt, Trials, float], None]


class TrialRun:
    """One run of `init --try-tests`."""

    def __init__(
        self,
        project: Project,
        kernels: Sequence[Kernel],
        prover: Prover,
        candidate: Candidate,
        options: TrialOptions,
    ) -> None:
        self._started = time.monotonic()
        self._kernels = kernels
        self._prover = prover
        self._candidate = candidate
        self._options = options
        self._targets = project.settings.targets
        self._probe = blank_probe(project)._replace(repeats=_REPEATS)
        self._schedule = Schedule(find_prospects(project, kernels), kernels, self._targets)
        task = prover.tasks_of(candidate, self._probe)[0]
        conditions = _conditions(project, task)
        self._journal = Journal(options.cache, project.root, conditions, task.timeout)
        self._attempts: list[Attempt] = []
        self._resumed = 0

    def run(self) -> Trials:
        for attempt in () if self._options.fresh else self._journal.recall():
            if attempt.target in self._targets:
                self._attempts.append(attempt)
                self._schedule.learn(attempt)
        self._resumed = len(self._attempts)
        if len(self._targets) > 1:
            self._try_while(self._search, share=_SHARE_FOR_SEARCHING)
        self._try_while(lambda: self._on_other_targets() or self._search(), share=1)
        is_out_of_time = bool(self._on_other_targets() or self._search())
        untried = self._schedule.count_untried()
        kept = self._kept()
        return Trials(
            self._kernels, self._attempts, kept, self._probe, is_out_of_time, untried, self._resumed
        )

    @property
    def _elapsed(self) -> float:
        return time.monotonic() - self._started

    def _try_while(self, next_batch: Callable[[], Batch | None], share: float) -> None:
        """The first test of a run is tried however small the budget is."""
        deadline = share * self._options.seconds
        while self._elapsed < deadline or len(self._attempts) == self._resumed:
            if not (batch := next_batch()):
                return
            self._try(batch, deadline)

    def _search(self) -> Batch | None:
        timed = [attempt.seconds for attempt in self._attempts]
        if not timed:
            return self._schedule.next_batch(_FIRST_BATCH)
        seconds = min(_BATCH_SECONDS, self._options.seconds - self._elapsed)
        size = int(seconds * self._options.jobs / max(sum(timed) / len(timed), 0.1))
        return self._schedule.next_batch(min(max(size, _SMALLEST_BATCH), _LARGEST_BATCH))

    def _on_other_targets(self) -> Batch | None:
        kept = dict.fromkeys(each.test for each in self._kept() if each.ending == "passed")
        for target in self._targets:
            suited = (test for test in kept if suits(test, target))
            if tests := [test for test in suited if not self._schedule.has_tried(test, target)]:
                return Batch(target, tests)
        return None

    def _kept(self) -> list[Attempt]:
        return cover(self._attempts, {kernel.definition for kernel in self._kernels})

    def _try(self, batch: Batch, deadline: float) -> None:
        """Whole files are collected, since pytest gives up on all if it misses one named test."""
        files = tuple(dict.fromkeys(map(file_of, batch.tests)))
        probe = self._probe._replace(pytest=files, targets=(batch.target,))
        # Of several products of one target, the first stands for all.
        task = self._prover.tasks_of(self._candidate, probe)[0]
        globs = tuple(glob.escape(f"{NAMED_TESTS}/{name}") for name in (*batch.tests, *files))
        report = self._run(replace(task, globs=globs), deadline)
        listed = report.listing.cases if report.listing else {}
        if stop := report.results.get(_NO_WORKER):
            self._give_up(batch, stop)
        elif _NO_COLLECTION in listed:
            self._explain_collection(batch, task, deadline)
        else:
            absent = CaseResult("unsupported", gap="pytest collects no such test")
            for test in batch.tests:
                if not any(f"{NAMED_TESTS}/{name}" in listed for name in (test, file_of(test))):
                    self._take(Attempt(test, batch.target, absent, 0.0, ""))

    def _give_up(self, batch: Batch, stop: Result) -> None:
        """A lost worker says nothing about the tests, so a later run tries them again."""
        if not self._attempts:
            raise MachineError(f"no test can be tried: {stop.outcome.error}\nlog: {stop.log}")
        undecided = CaseResult("inconclusive", error=stop.outcome.error)
        for test in batch.tests:
            if not self._schedule.has_tried(test, batch.target):
                self._take(Attempt(test, batch.target, undecided, 0.0, str(stop.log)), keep=False)

    def _run(self, task: Task, deadline: float) -> TaskReport:
        def take(result: Result, outcome: CaseResult) -> bool:
            if result.name not in (_NO_COLLECTION, _NO_WORKER):
                test = result.name.partition("/")[2]
                target, seconds = result.conditions.target, result.seconds or 0.0
                self._take(Attempt(test, target, outcome, seconds, str(result.log)))
            return self._elapsed < deadline

        return self._prover.explore(task, take)

    def _explain_collection(self, batch: Batch, task: Task, deadline: float) -> None:
        """One folder's conftest.py can keep pytest from starting, so each is tried by itself."""
        folders: dict[str, list[str]] = {}
        for test in batch.tests:
            folders.setdefault(posixpath.dirname(file_of(test)), []).append(test)
        if len(folders) > 1:
            for tests in folders.values():
                self._try(Batch(batch.target, tests), deadline)
            return
        report = self._run(replace(task, globs=()), deadline)
        if stop := report.results.get(_NO_WORKER):
            self._give_up(batch, stop)
        elif result := report.results.get(_NO_COLLECTION):
            outcome = report.outcomes[_NO_COLLECTION]
            for path in dict.fromkeys(map(file_of, batch.tests)):
                self._take(Attempt(path, batch.target, outcome, 0.0, str(result.log)))

    def _take(self, attempt: Attempt, *, keep: bool = True) -> None:
        self._attempts.append(attempt)
        self._schedule.learn(attempt)
        if keep:
            self._journal.keep(attempt)
        self._options.show(attempt, Trials(self._kernels, self._attempts), self._elapsed)


def _conditions(project: Project, task: Task) -> str:
    """The stack, the interpreter, the worker and the probe's settings."""
    conditions = task.conditions._replace(target="", product="")
    packages = sorted(f"{name}{limit}" for name, limit in declared(project).items())
    products = [each for each in project.settings.products if each[1]]
    return repr((tuple(conditions), task.kernels, packages, products))
