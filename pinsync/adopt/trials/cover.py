"""The few tests that between them build every kernel that was reached."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence

from pinsync.adopt.trials.model import Attempt

# What any test costs, so that one of 0.1 s does not beat one of 1 s that builds twice as much.
_OVERHEAD_SECONDS = 5


def cover(attempts: Sequence[Attempt], definitions: Collection[str]) -> list[Attempt]:
    """A test is kept for every target on which it passed.

    One that was cut short leaves a gap in the proof, so it is kept only for a kernel that no other
    test builds, and only for one target.
    """
    passed: dict[str, list[Attempt]] = defaultdict(list)
    cut_short = []
    for attempt in attempts:
        if attempt.ending == "passed":
            passed[attempt.test].append(attempt)
        elif attempt.ending == "cut-short":
            cut_short.append([attempt])
    kept = _cheapest_cover(list(passed.values()), set(definitions))
    return kept + _cheapest_cover(cut_short, set(definitions) - _built(kept))


def _cheapest_cover(groups: Sequence[Sequence[Attempt]], wanted: set[str]) -> list[Attempt]:
    offers = {place: _built(group) & wanted for place, group in enumerate(groups)}
    costs = [_OVERHEAD_SECONDS + min(each.seconds for each in group) for group in groups]
    chosen: dict[int, set[str]] = {}
    missing = set[str]().union(*offers.values())
    while missing:
        best = max(offers, key=lambda place: len(offers[place] & missing) / costs[place])
        chosen[best] = offers[best]
        missing -= offers[best]
    for place in sorted(chosen, key=costs.__getitem__, reverse=True):
        if _is_needless(place, chosen):
            del chosen[place]
    return [attempt for place in chosen for attempt in groups[place]]


def _is_needless(place: int, chosen: Mapping[int, set[str]]) -> bool:
    others = (offer for other, offer in chosen.items() if other != place)
    return chosen[place] <= set[str]().union(*others)


def _built(attempts: Sequence[Attempt]) -> set[str]:
    return set[str]().union(*(attempt.built for attempt in attempts))
