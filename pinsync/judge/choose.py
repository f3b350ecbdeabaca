"""The one order among the cores that a repository could move to."""

from collections.abc import Callable, Iterable, Sequence
from itertools import groupby
from typing import NamedTuple

from packaging.version import Version

from pinsync.judge.assess import Assessment
from pinsync.model.pins import Pins


class Merit(NamedTuple):
    """What speaks for a sound choice, the weightiest first."""

    moves_nothing_else: bool = True
    is_proven_by_project: bool = False
    is_proven: bool = False


def merit_of(assessments: Sequence[Assessment], *, moves_others: bool) -> Merit:
    return Merit(
        not moves_others,
        all(each.is_proven_by_project for each in assessments),
        all(each.is_proven for each in assessments),
    )


def choose(
    cores: Iterable[Pins],
    assessments: Callable[[Pins], Sequence[Assessment]],
    *,
    today: Version | None,
    keep: Pins | None = None,
    moves_others: Callable[[Pins], bool] = lambda core: False,
) -> Pins | None:
    """The first core in the order of `rank` that installs and is sound. It judges few of them."""
    ranked = rank(cores, today=today, keep=keep)
    for _, peers in groupby(ranked, lambda core: _tier(core, today, keep)):
        merits: dict[Pins, Merit] = {}
        for core in peers:
            found = assessments(core)
            if not found or not all(each.is_sound for each in found):
                continue
            merits[core] = merit_of(found, moves_others=moves_others(core))
            cannot_be_beaten = not moves_others(core) and all(a.is_fully_proven for a in found)
            if cannot_be_beaten:
                break
        if merits:
            return rank(merits, today=today, keep=keep, merit=merits.__getitem__)[0]
    return None


def rank(
    cores: Iterable[Pins],
    *,
    today: Version | None,
    keep: Pins | None = None,
    merit: Callable[[Pins], Merit] = lambda core: Merit(),
    latest: bool = False,
) -> list[Pins]:
    """Best first.

    `today` is the version of the leading compiler that the root installs, and `keep` its core if
    that is exact. The order is: `keep`; the series of `today`, then later series from the nearest,
    then earlier ones; within a series the most `merit`, then the newest QuACK, then the newest
    compiler. With `latest` only the last two count.
    """

    def order(core: Pins) -> tuple[object, ...]:
        newness = [version for _, version in reversed(core.items)]
        if latest:
            return _tier(core, None, None), newness
        return _tier(core, today, keep), merit(core), newness

    return sorted(set(cores), key=order, reverse=True)


def series(version: Version) -> tuple[int, int]:
    return version.major, version.minor


def _tier(core: Pins, today: Version | None, keep: Pins | None) -> tuple[int, ...]:
    is_final = not any(version.is_prerelease for _, version in core.items)
    if today is None:
        return core == keep, is_final
    major, minor = series(core.lead)
    nearness = (1, -major, -minor) if (major, minor) >= series(today) else (0, major, minor)
    return core == keep, is_final, *nearness
