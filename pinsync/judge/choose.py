"""The one choice among pairs."""

from collections.abc import Callable, Iterable, Sequence
from itertools import groupby

from packaging.version import Version

from pinsync.judge.assess import Assessment
from pinsync.model.pins import Pins


def choose(
    pairs: Iterable[Pins],
    assessments: Callable[[Pins], Sequence[Assessment]],
    *,
    dsl: Version | None,
    keep: Pins | None = None,
    latest: bool = False,
) -> Pins | None:
    """The first pair in the order of `rank` that installs and is sound. It judges few of them."""
    ranked = rank(pairs, dsl=dsl, keep=keep, latest=latest)
    for _, peers in groupby(ranked, lambda pair: latest or _merit(pair, dsl, keep)):
        best: tuple[int, Pins] | None = None
        for pair in peers:
            found = assessments(pair)
            if found and all(each.is_sound for each in found):
                if latest or all(each.is_fully_proven for each in found):
                    return pair
                if best is None or proof_merit(found) > best[0]:
                    best = proof_merit(found), pair
        if best:
            return best[1]
    return None


def rank(
    pairs: Iterable[Pins],
    *,
    dsl: Version | None,
    keep: Pins | None = None,
    proof: Callable[[Pins], int] = lambda pair: 0,
    latest: bool = False,
) -> list[Pins]:
    """Best first.

    `dsl` is the version that the root installs today, and `keep` its pair if that is exact. The
    order is: `keep`; the series of `dsl`, then later series from the nearest, then earlier ones;
    within a series the most `proof`, then the newest QuACK, then the newest DSL. With `latest` only
    the last two count.
    """

    def order(pair: Pins) -> tuple[object, ...]:
        if latest:
            return _merit(pair, None, None), pair.quack, pair.dsl
        return _merit(pair, dsl, keep), proof(pair), pair.quack, pair.dsl

    return sorted(set(pairs), key=order, reverse=True)


def proof_merit(assessments: Sequence[Assessment]) -> int:
    """The project's own probes count for more than the built-in ones."""
    by_project = all(each.is_proven_by_project for each in assessments)
    return 2 * by_project + all(each.is_proven for each in assessments)


def series(version: Version) -> tuple[int, int]:
    return version.major, version.minor


def _merit(pair: Pins, dsl: Version | None, keep: Pins | None) -> tuple[int, ...]:
    is_final = not (pair.dsl.is_prerelease or pair.quack.is_prerelease)
    major, minor = series(pair.dsl)
    if dsl is None:
        return pair == keep, is_final
    nearness = (1, -major, -minor) if (major, minor) >= series(dsl) else (0, major, minor)
    return pair == keep, is_final, *nearness
