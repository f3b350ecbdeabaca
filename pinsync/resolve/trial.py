"""Proving a ranking's pairs in order, with the current pair as the control."""

from collections import Counter
from functools import partial

from pinsync.model.errors import ResolutionError
from pinsync.model.pins import Pins
from pinsync.model.text import counted
from pinsync.model.verdicts import PASSES
from pinsync.resolve.options import Option, Ranking
from pinsync.resolve.ranking import describe_failure
from pinsync.solve.selection import candidates_for
from pinsync.verify.prover import Prover
from pinsync.verify.results import Result, Verification


def try_in_order(ranking: Ranking, prover: Prover, *, every: bool) -> list[Result]:
    """Chooses the first pair that passes, and returns the results of all that was run.

    An inconclusive run ends the search: the pair that it leaves in doubt may be the best.
    """
    trial = _Trial(ranking, prover)
    contenders = [option for option in ranking.options if option.status == "fits"]
    trial.try_control()
    passed = []
    for option in contenders:
        trial.try_option(option)
        if option.status == "fits":
            passed.append(option)
        if option.status == "inconclusive" or (passed and not every):
            break
    if passed:
        ranking.choose(passed[0])
    trial.compare_with_control()
    return trial.results


class _Trial:
    def __init__(self, ranking: Ranking, prover: Prover) -> None:
        self._ranking = ranking
        self._prover = prover
        # For each pair that was run, the failures that count against it.
        self._failures: dict[Pins, list[Result]] = {}
        self.results: list[Result] = []

    def try_control(self) -> None:
        ranking = self._ranking
        self.try_option(
            next(option for option in ranking.options if option.core == ranking.current)
        )
        if ranking.current not in self._failures:
            ranking.notes.append(f"there is no control, as {ranking.current} cannot be installed")

    def try_option(self, option: Option) -> None:
        if option.core in self._failures:
            return
        excused = partial(_is_excused, option)
        try:
            run = self._prover.prove(
                candidates_for([option.pins], self._prover.resolver),
                control=self._ranking.current,
                fail_fast=True,
                excused=excused,
            )
        except ResolutionError as refusal:
            if option.status == "fits":
                option.reject("conflict", str(refusal))
            return
        self.results += run.results
        self._ranking.notes += run.warnings
        failures = self._failures[option.core] = [r for r in run.failures if not excused(r)]
        problem = _described(failures[0]) if failures else _why_no_proof(run)
        if problem and option.status == "fits":
            option.reject("failed" if failures else "inconclusive", problem)
        else:
            option.reasons.append(problem or _summary(run))

    def compare_with_control(self) -> None:
        current = self._ranking.current
        if not (own := self._failures.get(current)):
            return
        others = {
            pair: found for pair, found in self._failures.items() if pair != current and found
        }
        names = {result.name for result in own}
        alike = [str(pair) for pair, found in others.items() if names & {r.name for r in found}]
        note = f"the control, {current}, fails{' too' if others else ''}: {_described(own[0])}"
        if alike:
            note += (
                f"; that case also fails with {', '.join(alike)}, so the pair may not be the cause"
            )
        self._ranking.notes.append(note)


def _is_excused(option: Option, result: Result) -> bool:
    excused = [
        a.excuses(result.conditions, result.name, result.outcome) for a in option.assessments
    ]
    return bool(excused) and all(excused)


def _described(failure: Result) -> str:
    return describe_failure(failure.name, failure.conditions.target, failure.outcome.error)


def _why_no_proof(run: Verification) -> str:
    """For a run with no failure that counts. Empty if it is a proof."""
    for result in run.results:
        if result.outcome.verdict == "inconclusive":
            return f"{result.name} was inconclusive: {result.outcome.error}"
    if not any(result.outcome.verdict in PASSES for result in run.results):
        return "no case passed"
    return "; ".join(run.shortfalls())


def _summary(run: Verification) -> str:
    counts = Counter(result.outcome.verdict for result in run.results)
    summary = "verified: " + ", ".join(f"{counts[each]} {each}" for each in PASSES if counts[each])
    if run.failures:
        excused = counted(len(run.failures), "failure")
        summary += f"; {excused} did not count here ({_described(run.failures[0])})"
    return summary
