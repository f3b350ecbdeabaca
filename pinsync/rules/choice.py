"""Choosing a pair offline."""

from itertools import product

from pinsync.judge.assess import Assessment
from pinsync.judge.choose import choose, series
from pinsync.model.pair import ABSENT, DSL, PAIR, QUACK
from pinsync.model.pins import Pins
from pinsync.model.stack import Stack
from pinsync.repository.installs import Install
from pinsync.rules.survey import Survey
from pinsync.stacks.search import Search

# Open ranges can give many stacks for each pair. After so many, the search is left to `resolve`.
_MOST_FORKS = 40


def best_pair(survey: Survey, install: Install) -> Pins | None:
    """The pair to move an install to. None if we know of none, or know less than its author."""
    knowledge = survey.project.knowledge
    declared = Search(install, knowledge).declared
    if not all(map(declared, PAIR)) or declared(QUACK)[0] not in knowledge.releases(QUACK):
        return None
    stacks = [each.stack for each in survey.judgments.of(install).assessments]
    if any(stack.is_open for stack in stacks):
        return None
    today = stacks[0].core if stacks else Pins.core_of({n: declared(n)[0] for n in PAIR})
    locked = today if all(v in install.locks(n) for n, v in today.packages.items()) else None
    forks: dict[Pins, int] = {}

    def judged(pair: Pins) -> list[Assessment]:
        # A pair that is bad by itself needs no forecast.
        alone = survey.judge.assess(Stack(pair.packages, cuda=""))
        if alone.blocking or (pair not in forks and sum(forks.values()) > _MOST_FORKS):
            return []
        found = survey.judgments.assessments(install, pair)
        # A library always has two: its floors and its newest.
        forks[pair] = len(survey.judgments.of(install.with_pins(pair)).assessments[2:])
        return found

    # Exact pins are there to be moved, but a range says what its author has ruled out.
    ranges = [each for each in install.members if not each.exact]
    # The answer is mostly in today's series, and pairing the other releases takes time.
    for limits, is_near in product((ranges, []), (True, False)):
        pairs = _pairs(survey, install, today, is_near=is_near)
        fitting = (p for p in pairs if all(dict(p.items)[d.name] in d.specifier for d in limits))
        if pair := choose(fitting, judged, dsl=today.dsl, keep=locked):
            return pair
    return None


def _pairs(survey: Survey, install: Install, today: Pins, *, is_near: bool) -> list[Pins]:
    """Those in the series of today's DSL, or those in the others."""
    knowledge, own = survey.project.knowledge, series(today.dsl)
    # A release of the DSL that is newer than our metadata can still be paired by QuACK's.
    releases = [today.dsl, *(each for each in knowledge.versions(DSL) if not each.is_prerelease)]
    dsls = [each for each in releases if (series(each) == own) == is_near]
    is_alone = today.quack == ABSENT
    pairs = (
        [Pins.of_pair(dsl, ABSENT) for dsl in dsls] if is_alone else knowledge.admitted_pairs(dsls)
    )
    if is_near or not install.exact(DSL):
        return pairs
    # Leaving a pinned series for an older one is advice only where somebody has tried that.
    tried = survey.project.evidence.cores()
    return [pair for pair in pairs if series(pair.dsl) > own or pair in tried]
