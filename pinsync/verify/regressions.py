"""New spills and slowdowns of a candidate, beside the current pair."""

from collections.abc import Iterable, Iterator, Sequence

from pinsync.evidence.model import CaseResult, Conditions, Record
from pinsync.model.verdicts import PASSES
from pinsync.verify.results import Result

# A slowdown must pass this many times the two timings' noise, and this share of the time.
_NOISE_MULTIPLE = 3
_LEAST_SLOWDOWN = 0.05


def regressions(
    candidate: Iterable[Result], control: Sequence[Result], recorded: Sequence[Record]
) -> Iterator[str]:
    """`control` is from this run. Spills need no GPU, so `recorded` evidence also serves."""
    beside = {_place(result.conditions, result.name): result for result in control}
    known = {
        _place(record.conditions, name): (record.conditions, case)
        for record in recorded
        for name, case in record.cases.items()
    } | {place: (result.conditions, result.outcome) for place, result in beside.items()}
    for result in candidate:
        place = _place(result.conditions, result.name)
        if place not in known or not _both_passed(result.outcome, known[place][1]):
            continue
        subject = f"{result.conditions.core}: {result.name} on {result.conditions.target}"
        current, before = known[place]
        spills, earlier = (case.figures.get("spill_bytes", 0) for case in (result.outcome, before))
        if spills > earlier:
            yield f"{subject} spills {spills:g} bytes, up from {earlier:g} with {current.core}"
        if place in beside and (slowdown := _slowdown(result, beside[place])):
            yield f"{subject} {slowdown}"


def _place(conditions: Conditions, case: str) -> tuple[str, str, str]:
    return conditions.cuda, conditions.target, case


def _both_passed(*cases: CaseResult) -> bool:
    return all(case.verdict in PASSES for case in cases)


def _slowdown(result: Result, control: Result) -> str | None:
    new, old = result.outcome.figures, control.outcome.figures
    if not (new.get("time_us") and old.get("time_us")):
        return None
    noise = new.get("time_noise_us", 0) + old.get("time_noise_us", 0)
    margin = max(_NOISE_MULTIPLE * noise, _LEAST_SLOWDOWN * old["time_us"])
    if new["time_us"] - old["time_us"] <= margin:
        return None
    reused = result.seconds is None or control.seconds is None
    return (
        f"takes {new['time_us']:g} us, up from {old['time_us']:g} with {control.conditions.core} "
        f"(noise {noise:.2g} us){'; timed in an earlier run, so confirm with --fresh' * reused}"
    )
