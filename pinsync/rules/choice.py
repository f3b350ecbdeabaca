"""Choosing the pins to move to, offline."""

from functools import cache
from itertools import product

from packaging.version import Version

from pinsync.judge.assess import Assessment
from pinsync.judge.choose import choose, series
from pinsync.model.pair import ABSENT, DSL, PAIR, QUACK
from pinsync.model.pins import Pins
from pinsync.model.stack import Stack
from pinsync.repository.installs import Install
from pinsync.rules.obstacles import Attempt, Clearing
from pinsync.rules.survey import Survey
from pinsync.stacks.search import Search

# Open ranges can give many stacks for each pair. After so many, the search is left to `resolve`.
_MOST_FORKS = 40


def best_pins(survey: Survey, install: Install) -> Pins | None:
    """The pins to move an install to. None if we know of none, or know less than its author."""
    stacks = [each.stack for each in survey.judgments.of(install).assessments]
    if any(stack.is_open for stack in stacks):
        return None
    has_dsl = DSL in stacks[0].packages if stacks else _may_get_the_dsl(survey, install)
    if has_dsl:
        return _best_with_the_dsl(survey, install, stacks)
    for is_last_resort in (False, True):
        if found := Clearing(survey, install, is_last_resort).clear(Pins()):
            return found.pins if found.pins.items else None
    return None


def keeps_to_ranges(install: Install, core: Pins) -> bool:
    """Exact pins are there to be moved, but a range says what its author has ruled out."""
    for name, version in core.versions.items():
        if any(version not in each.specifier for each in install.named(name) if not each.exact):
            return False
    return True


def _may_get_the_dsl(survey: Survey, install: Install) -> bool:
    return any(map(install.asks_for, survey.project.knowledge.bringers))


def _best_with_the_dsl(survey: Survey, install: Install, stacks: list[Stack]) -> Pins | None:
    knowledge = survey.project.knowledge
    declared = Search(install, knowledge).declared
    if not all(map(declared, PAIR)) or declared(QUACK)[0] not in knowledge.releases(QUACK):
        return None
    today = stacks[0].core if stacks else _asked_for(survey, install)
    is_settled = all(
        version in install.locks(name) or install.exact(name) == Version(version)
        for name, version in today.packages.items()
    )
    cores = _Cores(survey, install)
    # The answer is mostly in today's series, and pairing the other releases takes time.
    for is_last_resort, is_near in product((False, True), (True, False)):
        cores.is_last_resort = is_last_resort
        pairs = _pairs(survey, install, today, is_near=is_near)
        allowed = (pair for pair in pairs if is_last_resort or keeps_to_ranges(install, pair))
        chosen = choose(
            allowed,
            cores.assessments,
            today=today.dsl,
            keep=today if is_settled else None,
            moves_others=lambda pair: cores.pins(pair) != pair,
        )
        if chosen:
            return cores.pins(chosen)
    return None


def _asked_for(survey: Survey, install: Install) -> Pins:
    """The newest pair that the declarations admit, where they cannot be installed together."""
    declared = Search(install, survey.project.knowledge).declared
    others = survey.project.knowledge.bringers - {DSL}
    names = PAIR if any(map(install.asks_for, others)) else [DSL]
    return Pins.core_of({name: declared(name)[0] for name in names})


class _Cores:
    """Each pair is cleared once."""

    def __init__(self, survey: Survey, install: Install) -> None:
        self._survey = survey
        self._install = install
        self._forks: dict[Pins, int] = {}
        self._cleared = cache(self._clear)
        self.is_last_resort = False

    def assessments(self, pair: Pins) -> list[Assessment]:
        found = self._cleared(pair, self.is_last_resort)
        return list(found.assessments) if found else []

    def pins(self, pair: Pins) -> Pins:
        found = self._cleared(pair, self.is_last_resort)
        return found.pins if found else pair

    def _clear(self, pair: Pins, is_last_resort: bool) -> Attempt | None:
        survey, forks = self._survey, self._forks
        is_bad_by_itself = survey.judge.assess(Stack(pair.packages, cuda="")).blocking
        if is_bad_by_itself or (pair not in forks and sum(forks.values()) > _MOST_FORKS):
            return None
        # A library always has two: its floors and its newest.
        forks[pair] = len(survey.judgments.of(self._install.with_pins(pair)).assessments[2:])
        return Clearing(survey, self._install, is_last_resort).clear(pair)


def _pairs(survey: Survey, install: Install, today: Pins, *, is_near: bool) -> list[Pins]:
    """Those in the series of today's DSL, or those in the others."""
    knowledge, own = survey.project.knowledge, series(today.dsl)
    # A release of the DSL that is newer than our metadata can still be paired by QuACK's.
    releases = [today.dsl, *(each for each in knowledge.versions(DSL) if not each.is_prerelease)]
    dsls = [each for each in releases if (series(each) == own) == is_near]
    if today.quack == ABSENT:
        pairs = [Pins.of_pair(dsl, ABSENT) for dsl in dsls]
    else:
        pairs = knowledge.admitted_pairs(dsls)
    if is_near or not install.exact(DSL):
        return pairs
    # Leaving a pinned series for an older one is advice only where somebody has tried that.
    tried = survey.project.evidence.cores()
    return [pair for pair in pairs if series(pair.dsl) > own or pair in tried]
