"""Which cases of the repository's probes have a failure or a gap that they did not have."""

from typing import Literal, NamedTuple

from pinsync.compare.comparison import Comparison, Entry
from pinsync.compare.side import Observation, Place, Side
from pinsync.evidence.model import BUILT_IN
from pinsync.evidence.symptoms import symptom
from pinsync.model.findings import Severity

# `absent` is a case that the side does not have, and `unknown` one that has not been run.
State = Literal["clean", "gap", "failed", "absent", "unknown"]


class Setback(NamedTuple):
    """A case with a failure or a gap that it did not have."""

    entry: Entry
    is_failure: bool
    severity: Severity

    @property
    def cause(self) -> str:
        if self.entry.after is None:
            return "it has no result: it could not decide, or it was not run"
        result = self.entry.after.result
        return (result.error if self.is_failure else result.gap or result.error) or ""


def own_entries(comparison: Comparison) -> list[Entry]:
    return [each for each in comparison.entries() if each.place.run.suite != BUILT_IN]


def state_of(side: Side, place: Place) -> State:
    if seen := side.leading(place):
        if seen.result.verdict == "failed":
            return "failed"
        return "gap" if seen.result.gap or seen.result.verdict == "inconclusive" else "clean"
    if side.lacks(place):
        return "absent"
    return "gap" if side.is_undecided(place) else "unknown"


def setbacks(comparison: Comparison) -> list[Setback]:
    found = []
    for entry in own_entries(comparison):
        before, after = (state_of(side, entry.place) for side in comparison)
        if after == "failed" and _is_new_failure(comparison, entry, before):
            found.append(Setback(entry, is_failure=True, severity="error"))
        elif after == "gap" and _is_new_gap(entry, before):
            severity = _gravity_of_gap(comparison, entry, before)
            found.append(Setback(entry, is_failure=False, severity=severity))
    return found


def old_gaps(comparison: Comparison) -> list[Place]:
    """The cases that have a gap, and were no better at the base."""
    new = {setback.entry.place for setback in setbacks(comparison)}
    places = (entry.place for entry in own_entries(comparison) if entry.place not in new)
    return [place for place in places if state_of(comparison.after, place) == "gap"]


def _is_new_failure(comparison: Comparison, entry: Entry, before: State) -> bool:
    """Another release may word an old failure otherwise. With one stack, only the code can."""
    if not (before == "failed" and entry.before and entry.after):
        return True
    return comparison.is_of_code and symptom(entry.before.result) != symptom(entry.after.result)


def _is_new_gap(entry: Entry, before: State) -> bool:
    if before == "gap":
        return _count_caught(entry.after) > _count_caught(entry.before)
    return before != "failed"


def _count_caught(seen: Observation | None) -> int:
    return len(seen.result.caught) if seen else 0


def _gravity_of_gap(comparison: Comparison, entry: Entry, before: State) -> Severity:
    is_skipped = entry.verdicts[1] == "unsupported"
    # A new test that is for another GPU takes nothing from the proof.
    if is_skipped and (before == "absent" or entry.verdicts[0] == "unsupported"):
        return "warning"
    # A new stack must be proven, but code is blamed only for what is known to be its doing.
    return "warning" if before == "unknown" and comparison.is_of_code else "error"
