"""Choosing the pins to move to, offline."""

from collections import Counter
from collections.abc import Sequence
from functools import lru_cache
from itertools import product

from packaging.version import Version

from pinsync.judge.assess import Assessment
from pinsync.judge.choose import choose, series
from pinsync.model.pair import ABSENT, DSL, PAIR, QUACK
from pinsync.model.pins import Pins
from pinsync.model.stack import Stack
from pinsync.repository.installs import Install
from pinsync.rules.analysis import Analysis
from pinsync.rules.obstacles import Attempt, Clearing, asked_for
from pinsync.stacks.search import Search

# Open ranges can give many stacks for each pair. After so many, the search is left to `resolve`.
_MOST_FORKS = 40
# An old series has dozens of pairs. Other members are moved only for the newest of them.
_MOST_CLEARED_IN_A_SERIES = 10


@lru_cache(maxsize=64)
def best_pins(analysis: Analysis, install: Install, *, is_everywhere: bool = False) -> Pins | None:
    """The pins to move an install to. None if we know of none, or know less than its author.

    With `is_everywhere` they must suit every other install that `pin` would move too.
    """
    clearing = Clearing(analysis, install, is_everywhere=is_everywhere)
    stacks = [each.stack for each in analysis.assessed.of(install).assessments]
    if any(stack.is_open for stack in stacks):
        return None
    has_dsl = DSL in stacks[0].packages if stacks else _may_get_the_dsl(analysis, install)
    if has_dsl:
        return _best_with_the_dsl(clearing, stacks)
    for is_last_resort in (False, True):
        if found := clearing._replace(is_last_resort=is_last_resort).clear(Pins()):
            return found.pins if found.pins.items else None
    return None


def keeps_to_ranges(install: Install, core: Pins) -> bool:
    """Exact pins are there to be moved, but a range says what its author has ruled out."""
    for name, version in core.versions.items():
        if any(version not in each.specifier for each in install.named(name) if not each.exact):
            return False
    return True


def _may_get_the_dsl(analysis: Analysis, install: Install) -> bool:
    return any(map(install.asks_for, analysis.project.knowledge.bringers))


def _best_with_the_dsl(clearing: Clearing, stacks: list[Stack]) -> Pins | None:
    analysis, install = clearing.analysis, clearing.install
    knowledge = analysis.project.knowledge
    declared = Search(install, knowledge).declared
    if not all(map(declared, PAIR)) or declared(QUACK)[0] not in knowledge.releases(QUACK):
        return None
    today = stacks[0].core if stacks else _newest_declared(analysis, install)
    is_settled = all(
        version in install.locks(name) or install.exact(name) == Version(version)
        for name, version in today.packages.items()
    )
    forks: dict[Pins, int] = {}
    # The answer is mostly in today's series, and pairing the other releases takes time.
    for is_last_resort, is_near in product((False, True), (True, False)):
        cleared = _ClearedPairs(clearing._replace(is_last_resort=is_last_resort), forks)
        pairs = _pairs(analysis, install, today, is_near=is_near)
        allowed = (pair for pair in pairs if is_last_resort or keeps_to_ranges(install, pair))
        if is_near and _is_a_move_of_the_dsl_alone(analysis, install):
            allowed = (pair for pair in allowed if is_last_resort or pair.dsl == today.dsl)
        chosen = choose(
            allowed,
            cleared.assessments,
            today=today.dsl,
            keep=today if is_settled else None,
            moves_others=cleared.moves_others,
        )
        if chosen:
            return cleared.attempts[chosen].pins
    return None


def _is_a_move_of_the_dsl_alone(analysis: Analysis, install: Install) -> bool:
    """Then that very release is what somebody asked for, and QuACK is in its way."""
    asked = asked_for(analysis, install).names
    return DSL in asked and QUACK not in asked


def _newest_declared(analysis: Analysis, install: Install) -> Pins:
    """The newest pair that the declarations admit, where they cannot be installed together."""
    declared = Search(install, analysis.project.knowledge).declared
    others = analysis.project.knowledge.bringers - {DSL}
    names = PAIR if any(map(install.asks_for, others)) else [DSL]
    return Pins.core_of({name: declared(name)[0] for name in names})


class _ClearedPairs:
    """Clears the way for each pair that the chooser asks about, within limits of time."""

    def __init__(self, clearing: Clearing, forks: dict[Pins, int]) -> None:
        self._clearing = clearing
        self._forks = forks
        self._tried_in_series: Counter[tuple[int, int]] = Counter()
        self.attempts: dict[Pins, Attempt] = {}

    def assessments(self, pair: Pins) -> Sequence[Assessment]:
        clearing, forks = self._clearing, self._forks
        analysis = clearing.analysis
        is_bad_by_itself = analysis.judge.assess(Stack(pair.packages, cuda="")).blocking
        if is_bad_by_itself or (pair not in forks and sum(forks.values()) > _MOST_FORKS):
            return ()
        # A library always has two: its floors and its newest.
        forks[pair] = len(analysis.assessed.of(clearing.install.with_pins(pair)).assessments[2:])
        self._tried_in_series[series(pair.dsl)] += 1
        is_among_newest = self._tried_in_series[series(pair.dsl)] <= _MOST_CLEARED_IN_A_SERIES
        attempt = clearing.clear(pair) if is_among_newest else clearing.clear(pair, moves_left=0)
        if attempt is None:
            return ()
        self.attempts[pair] = attempt
        return attempt.assessments

    def moves_others(self, pair: Pins) -> bool:
        return self.attempts[pair].pins != pair


def _pairs(analysis: Analysis, install: Install, today: Pins, *, is_near: bool) -> list[Pins]:
    """Those in the series of today's DSL, or those in the others."""
    knowledge, own = analysis.project.knowledge, series(today.dsl)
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
    tried = analysis.project.evidence.cores()
    return [pair for pair in pairs if series(pair.dsl) > own or pair in tried]
