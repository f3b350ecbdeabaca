"""Proving a ranking's pairs in order, with the current pair as the control."""

from pinsync.errors import ResolutionError
from pinsync.pair import Pair
from pinsync.resolve.ranking import Option, Ranking, describe_failure
from pinsync.verify.prover import Prover
from pinsync.verify.results import Verification


def try_in_order(ranking: Ranking, prover: Prover, *, every: bool) -> Verification:
    """Chooses the first pair that passes, and returns all that was run.

    An inconclusive run ends the search: the pair that it leaves in doubt may be the best.
    """
    trial = _Trial(ranking, prover)
    contenders = [option for option in ranking.options if option.status == "fits"]
    if contenders:
        trial.prove_control()
    winner = None
    for option in contenders:
        trial.prove(option)
        if option.status == "inconclusive":
            break
        if option.status == "fits":
            winner = winner or option
            if not every:
                break
    if winner:
        ranking.choose(winner)
    trial.compare_with_control()
    runs = trial.runs.values()
    return Verification(
        tuple(report for run in runs for report in run.reports),
        tuple(warning for run in runs for warning in run.warnings),
    )


class _Trial:
    def __init__(self, ranking: Ranking, prover: Prover) -> None:
        self._ranking = ranking
        self._prover = prover
        self.runs: dict[Pair, Verification] = {}

    def prove_control(self) -> None:
        ranking = self._ranking
        self.prove(next(option for option in ranking.options if option.pair == ranking.current))
        if ranking.current not in self.runs:
            ranking.notes.append(f"there is no control, as {ranking.current} cannot be installed")

    def prove(self, option: Option) -> None:
        if option.pair in self.runs:
            return
        try:
            candidate = self._prover.resolver.candidate(option.pair)
            run = self._prover.prove([candidate], control=self._ranking.current, fail_fast=True)
        except ResolutionError as refusal:
            if option.status == "fits":
                option.reject("conflict", str(refusal))
            return
        self.runs[option.pair] = run
        if run.exit_code == 0:
            passes = sum(result.outcome.verdict != "unsupported" for result in run.results)
            option.reasons.append(f"verified: {passes} cases passed")
        elif option.status == "fits":
            option.reject("failed" if run.failures else "inconclusive", _first_problem(run))
        else:
            option.reasons.append(_first_problem(run))

    def compare_with_control(self) -> None:
        current = self._ranking.current
        control = self.runs.get(current)
        if control is None or not control.failures:
            return
        failing = {result.name for result in control.failures}
        others = {pair: run for pair, run in self.runs.items() if pair != current and run.failures}
        alike = [str(p) for p, run in others.items() if failing & {r.name for r in run.failures}]
        note = f"the control, {current}, fails{' too' if others else ''}: {_first_problem(control)}"
        if alike:
            note += f"; so does {' and '.join(alike)}, so the cause may lie outside the pair"
        self._ranking.notes.append(note)


def _first_problem(run: Verification) -> str:
    if run.failures:
        first = run.failures[0]
        return describe_failure(first.name, first.conditions.target, first.outcome.error)
    for result in run.results:
        if result.outcome.verdict == "inconclusive":
            return f"{result.name} was inconclusive: {result.outcome.error}"
    return "; ".join(run.shortfalls())
