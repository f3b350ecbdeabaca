"""How a case can end, and the one order of those endings."""

from collections.abc import Iterable
from typing import Literal, TypeAlias, TypeVar

Verdict: TypeAlias = Literal["ran", "compiled", "failed", "unsupported", "inconclusive"]
# What the evidence says of a stack, or of a kernel, on one target.
Standing: TypeAlias = Literal["ran", "compiled", "failed", "unknown"]

PASSES: tuple[Verdict, ...] = ("ran", "compiled")

_WORST_FIRST = ("failed", "inconclusive", "unknown", "unsupported", "compiled", "ran")
_V = TypeVar("_V", bound=Verdict | Standing)


def rank(verdict: Verdict | Standing) -> int:
    """Higher is better."""
    return _WORST_FIRST.index(verdict)


def weight(verdict: Verdict | Standing) -> tuple[bool, int]:
    """Higher speaks for a case that has several results: a failure, and otherwise the best."""
    return verdict == "failed", rank(verdict)


def worst(verdicts: Iterable[_V], default: _V) -> _V:
    return min(verdicts, key=rank, default=default)


def overall(verdicts: Iterable[_V], default: _V) -> _V:
    """A failure outweighs a pass."""
    return max(verdicts, key=weight, default=default)


def exit_code(*, has_failed: bool, is_undecided: bool) -> int:
    """A failure stands whatever else went wrong."""
    if has_failed:
        return 1
    return 2 if is_undecided else 0
