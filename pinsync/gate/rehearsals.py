"""Running the cases that a change leaves without a result, today and at its base."""

import sys
from collections.abc import Callable, Iterable
from functools import cache, cached_property
from pathlib import Path

from pinsync.compare.comparison import Comparison
from pinsync.compare.missing import OpenCases, compile_cases, record_of
from pinsync.compare.side import Place, Run
from pinsync.edits.pin import reread
from pinsync.evidence.model import BUILT_IN
from pinsync.gate.change import Change
from pinsync.gate.floor import has_files
from pinsync.model.errors import InputError, ResolutionError
from pinsync.model.text import printable
from pinsync.repository.project import Project
from pinsync.verify.prover import Prover
from pinsync.verify.results import TaskReport


class Rehearsals:
    """Completes a change's comparisons. Where the evidence has it all, nothing is installed."""

    def __init__(self, change: Change, open_prover: Callable[[Project], Prover]) -> None:
        self._change = change
        self._open_prover = open_prover
        self._prover_today = cache(
            lambda: open_prover(reread(change.analysis.project, everything=True))
        )
        # What was run or recalled for the working tree.
        self.reports: list[TaskReport] = []

    def take(self, reports: Iterable[TaskReport]) -> list[TaskReport]:
        """Takes the results of a whole verification, and returns those that no comparison has."""
        others: list[TaskReport] = []
        for report in reports:
            record = record_of(report)
            comparisons = self._change.of_own_probes if report.task.project_probe else []
            fitting = [each for each in comparisons if each.after.is_made_with(record)]
            for before, after in fitting:
                after.learn(record, "new")
                self._change.carry_back(record, before)
            (self.reports if fitting else others).append(report)
        return others

    def complete_own_probes(self, *, today: bool = True) -> None:
        """Without `today`, only the base is rehearsed."""
        for comparison in self._change.of_own_probes:
            cases, runs = OpenCases(comparison), _own_runs(comparison)
            if today:
                self._run_today(comparison, cases.take(comparison.after, runs))
            self._run_at_base(comparison, cases.take(comparison.before, runs))

    def complete(self, comparison: Comparison, cubins: Path | None) -> None:
        """All of one comparison, with its built-in cases."""
        cases, own = OpenCases(comparison, cubins), _own_runs(comparison)
        before, after = comparison
        built_in = [run for run in after.scope.runs if run not in own]
        while True:
            # The old stack's built-in cases need no old code, and are evidence for today too.
            if of_old_stack := cases.take(before, built_in):
                compile_cases(comparison, before, of_old_stack, self._prover_today())
            of_today = cases.take(after, after.scope.runs)
            self._run_today(comparison, of_today)
            of_base = cases.take(before, own)
            self._run_at_base(comparison, of_base)
            if not (of_old_stack or of_today or of_base):
                return

    def _run_today(self, comparison: Comparison, places: set[Place]) -> None:
        if not places:
            return
        for report in compile_cases(comparison, comparison.after, places, self._prover_today()):
            self.reports.append(report)
            if report.task.project_probe:
                self._change.carry_back(record_of(report), comparison.before)

    def _run_at_base(self, comparison: Comparison, places: set[Place]) -> None:
        if not places:
            return
        present = {probe.name for probe in self._base_project.settings.probes}
        for run in {place.run for place in places if place.run.suite not in present}:
            comparison.before.has_no_cases(run)
        if not (places := {place for place in places if place.run.suite in present}):
            return
        print("Rehearsing the base, as far as the cache lacks its results", file=sys.stderr)
        try:
            compile_cases(comparison, comparison.before, places, self._prover_at_base, record=False)
        except (InputError, ResolutionError) as error:
            # The change may be the one that repairs this.
            note = f"the base cannot be rehearsed: {printable(str(error))}"
            print(f"pinsync: note: {note}", file=sys.stderr)

    @cached_property
    def _base_project(self) -> Project:
        project = self._change.project_before
        probes = tuple(each for each in project.settings.probes if has_files(project.root, each))
        return project._replace(settings=project.settings._replace(probes=probes))

    @cached_property
    def _prover_at_base(self) -> Prover:
        return self._open_prover(reread(self._base_project, everything=True))


def _own_runs(comparison: Comparison) -> list[Run]:
    return [run for run in comparison.after.scope.runs if run.suite != BUILT_IN]
