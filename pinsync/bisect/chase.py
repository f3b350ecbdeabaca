"""The failures that are chased, and what one stack's results say of them."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from pinsync.bisect.search import Verdict
from pinsync.evidence.model import CaseResult
from pinsync.evidence.symptoms import symptom
from pinsync.evidence.wording import ending
from pinsync.model.verdicts import PASSES
from pinsync.verify.narrowing import run_of
from pinsync.verify.results import Result, TaskReport, Verification


class Place(NamedTuple):
    """One case on one target."""

    suite: str
    target: str
    case: str

    def __str__(self) -> str:
        return f"{self.case} on {self.target}"


class Reading(NamedTuple):
    """Whether a stack is good, bad or skipped, and why."""

    verdict: Verdict
    # Why it decides nothing.
    reason: str = ""
    # The cases that fail as they do at the bad end.
    failures: Sequence[tuple[Place, Result]] = ()


class Chase:
    """The cases that pass at the good end and fail at the bad one."""

    def __init__(self, good: Verification, bad: Verification) -> None:
        self._ends: dict[Place, tuple[CaseResult, CaseResult]] = {}
        for report in good.reports:
            for passed in (each for each in report.ordered() if each.outcome.verdict in PASSES):
                place = Place(*run_of(report.task), passed.name)
                if (failed := _result(bad, place)) and failed.outcome.verdict == "failed":
                    self._ends[place] = passed.outcome, failed.outcome
                    if failed.name != passed.name:
                        break  # Any one case shows that the stack does not import.

    @property
    def places(self) -> list[Place]:
        return list(self._ends)

    def read(self, verification: Verification) -> Reading:
        """Another failure than the one chased may hide it, and so decides nothing."""
        failures, doubts = [], []
        for place, (good, bad) in self._ends.items():
            result = _result(verification, place)
            if result is None:
                doubts.append(f"{place} has no result")
            elif result.outcome.verdict == "failed" and symptom(result.outcome) == symptom(bad):
                failures.append((place, result))
            elif result.outcome.verdict not in ("ran", good.verdict):
                doubts.append(described(result))
        if failures:
            return Reading("bad", failures=failures)
        return Reading("skipped", doubts[0]) if doubts else Reading("good")


def described(result: Result) -> str:
    words = f"{result.name} on {result.conditions.target}: {ending(result.outcome)}"
    return f"{words} ({result.outcome.error})" if result.outcome.error else words


def failing(verification: Verification) -> dict[tuple[str, str], list[str]]:
    """By suite and target. A stack that does not import names no case, which selects them all."""
    return {
        run_of(report.task): cases if report.listing else []
        for report in verification.reports
        if (cases := [name for name, case in report.outcomes.items() if case.verdict == "failed"])
    }


def by_run(places: Iterable[Place]) -> dict[tuple[str, str], list[str]]:
    runs: dict[tuple[str, str], list[str]] = {}
    for suite, target, case in places:
        runs.setdefault((suite, target), []).append(case)
    return runs


def _result(verification: Verification, place: Place) -> Result | None:
    reports = (each for each in verification.reports if run_of(each.task) == place[:2])
    return next((each.results.get(place.case) or _stop(each) for each in reports), None)


def _stop(report: TaskReport) -> Result | None:
    """What ended a task before its cases were listed. It stands for each of them."""
    return None if report.listing else next(iter(report.results.values()), None)
