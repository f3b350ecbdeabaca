"""What a verification found."""

from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from pinsync.evidence.dependencies import with_requirements
from pinsync.evidence.model import CaseResult, Conditions
from pinsync.model.pins import Pins
from pinsync.model.text import counted
from pinsync.model.verdicts import PASSES, Verdict, exit_code
from pinsync.verify.executor import Listing, Task


@dataclass(frozen=True)
class Result:
    """One case's outcome in this verification, with its log."""

    conditions: Conditions
    # "probe/case"
    name: str
    outcome: CaseResult
    log: Path
    # None where an earlier result was used again.
    seconds: float | None


@dataclass
class TaskReport:
    """One task's results, as they come in."""

    task: Task
    listing: Listing | None = None
    results: dict[str, Result] = field(default_factory=dict)
    # As the evidence has them.
    outcomes: dict[str, CaseResult] = field(default_factory=dict)

    def add(self, case: str, outcome: CaseResult, log: Path, seconds: float | None) -> Result:
        """A test that was cut short is no pass, though the evidence keeps what it compiled."""
        self.outcomes[case] = outcome = with_requirements(outcome, self.task.requirements)
        if outcome.gap and outcome.verdict in PASSES:
            outcome = outcome._replace(verdict="inconclusive", error=outcome.gap)
        self.results[case] = Result(self.task.conditions, case, outcome, log, seconds)
        return self.results[case]

    def relist(self, listing: Listing) -> None:
        self.listing = listing
        for gone in self.results.keys() - listing.cases.keys():
            del self.results[gone], self.outcomes[gone]

    def ordered(self) -> list[Result]:
        names = dict.fromkeys([*(self.listing.cases if self.listing else ()), *self.results])
        return [self.results[name] for name in names if name in self.results]


def gaps(listing: Listing, outcomes: Mapping[str, CaseResult]) -> frozenset[str]:
    """The cases with no result or only part of one, and the families with no pass."""
    passed = {listing.cases.get(name) for name, case in outcomes.items() if case.verdict in PASSES}
    whole = {name for name, case in outcomes.items() if not case.gap}
    return frozenset(listing.cases.keys() - whole) | set(listing.families) - passed


@dataclass(frozen=True)
class Verification:
    """The reports of all tasks, and what they add up to."""

    reports: tuple[TaskReport, ...]
    # New spills and slowdowns.
    warnings: tuple[str, ...] = ()

    @property
    def results(self) -> list[Result]:
        return [result for report in self.reports for result in report.ordered()]

    @property
    def failures(self) -> list[Result]:
        return [result for result in self.results if result.outcome.verdict == "failed"]

    @property
    def exit_code(self) -> int:
        return self.exit_code_excusing(lambda failure: False)

    def exit_code_excusing(self, is_excused: Callable[[Result], bool]) -> int:
        """Failures that are excused count only where nothing at all has passed."""
        verdicts = {result.outcome.verdict for result in self.results}
        is_undecided = "inconclusive" in verdicts or bool(self.shortfalls())
        has_only_failures = not is_undecided and verdicts.isdisjoint(PASSES)
        has_failed = has_only_failures or not all(map(is_excused, self.failures))
        return exit_code(has_failed=has_failed, is_undecided=is_undecided)

    def shortfalls(self) -> list[str]:
        """Why a run in which nothing failed is still no success."""
        if not self.results:
            return ["no case is selected"]
        verdicts: dict[Pins, set[Verdict]] = defaultdict(set)
        for report in self.reports:
            verdicts[report.task.conditions.core] |= {c.verdict for c in report.outcomes.values()}
        reasons = [
            f"{pair}: no case passed" for pair, seen in verdicts.items() if seen <= {"unsupported"}
        ]
        for report in self.reports:
            conditions = report.task.conditions
            reasons += [
                f"{conditions.core}: no {family} kernel exists for {conditions.target}"
                for family, cases in _by_family(report).items()
                if not report.task.globs and set(cases.values()) == {"unsupported"}
            ]
            reasons += _unproven_tests(report)
        return reasons

    def stand_ins(self) -> list[str]:
        """Says where only the bundled kernel covers a family."""
        targets: dict[tuple[Pins, str], list[str]] = defaultdict(list)
        for report in self.reports:
            for family, cases in _by_family(report).items():
                passed = {n.partition("/")[0] for n, verdict in cases.items() if verdict in PASSES}
                others = {v for name, v in cases.items() if not name.startswith("bundled/")}
                if passed == {"bundled"} and others == {"unsupported"}:
                    conditions = report.task.conditions
                    targets[conditions.core, family].append(conditions.target)
        return [
            f"{pair}: the published packages have no {family} kernel for "
            f"{', '.join(dict.fromkeys(where))}; the bundled kernel covers that family"
            for (pair, family), where in targets.items()
        ]


def _unproven_tests(report: TaskReport) -> list[str]:
    probe, conditions = report.task.project_probe, report.task.conditions
    if not (probe and probe.pytest):
        return []
    outcomes = report.outcomes.values()
    where = f"{conditions.core}: probe {probe.name!r} on {conditions.target}"
    if skipped := sum(case.verdict == "unsupported" and bool(case.gap) for case in outcomes):
        advice = "leave out with -k what is not for this target, or set the probe's `targets`"
        return [f"{where} skipped {counted(skipped, 'test')}; {advice}"]
    if {case.verdict for case in outcomes} == {"unsupported"}:
        return [f"{where} has no test that uses a kernel"]
    return []


def _by_family(report: TaskReport) -> dict[str, dict[str, Verdict | None]]:
    """Family -> case -> verdict, which is None for a case with no result."""
    verdicts = {name: case.verdict for name, case in report.outcomes.items()}
    families: dict[str, dict[str, Verdict | None]] = defaultdict(dict)
    for name, family in report.listing.cases.items() if report.listing else ():
        if family:
            families[family][name] = verdicts.get(name)
    return families
