"""The phrases and the order of a comparison's report."""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator
from textwrap import shorten
from typing import TypeVar

from pinsync.compare.comparison import Comparison, Entry
from pinsync.compare.kernels import kernel_changes
from pinsync.compare.side import Observation, Side
from pinsync.evidence.wording import ending
from pinsync.model.targets import gpu_of
from pinsync.model.text import counted

LONGEST_NAME = 120

_Key = TypeVar("_Key", bound=Hashable)
_Item = TypeVar("_Item")


def title(comparison: Comparison) -> str:
    """What moves, such as "QuACK 0.6.4 → 0.6.3"."""
    old, new = (described(side) for side in comparison)
    moves = [
        f"{name} {old.get(name, 'none')} → {new.get(name, 'none')}"
        for name in old | new
        if old.get(name) != new.get(name)
    ]
    return ", ".join(moves) or f"{comparison.after.stack.core}, unchanged"


def described(side: Side) -> dict[str, str]:
    members = side.scope.members
    titled = {members[name].title: version for name, version in side.packages.items()}
    return titled | {"CUDA": side.stack.cuda}


def grouped(items: Iterable[_Item], key: Callable[[_Item], _Key]) -> dict[_Key, list[_Item]]:
    groups: dict[_Key, list[_Item]] = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return groups


def targets_of(entries: Iterable[Entry]) -> str:
    return ", ".join(each.place.run.target for each in entries)


def counts(entries: Iterable[Entry]) -> str:
    counts = Counter(each.place.run.target for each in entries)
    # A shorter name is an older GPU's.
    targets = sorted(counts, key=lambda target: (len(gpu_of(target)), target))
    return ", ".join(f"{counted(counts[target], 'case')} on {target}" for target in targets)


def verdict_of(seen: Observation | None) -> str:
    return ending(seen.result) if seen else "no result"


def error_of(entry: Entry) -> str:
    """Of the side that has gone wrong, the new one first."""
    sides = (each for each in (entry.after, entry.before) if each and not each.passed)
    return next((each.result.error or "" for each in sides), "")


def why_unknown(entry: Entry, side: str) -> str:
    """`side` is what the two sides differ in: "stack" or "code"."""
    if "inconclusive" in entry.verdicts:
        return f"Inconclusive ({shorten(error_of(entry), LONGEST_NAME)})"
    if entry.before is None:
        return f"No result with {'the old' if entry.after else 'either'} {side}"
    return f"No result with the new {side}"


def new_spills(comparison: Comparison) -> Iterator[str]:
    """Of the repository's kernels, and then of the other cases."""
    told: set[tuple[str, str]] = set()
    for change in kernel_changes(comparison):
        told.update((case, change.target) for case in change.cases)
        if change.has_new_spills:
            yield f"the stack frame of {change.name} grows {change.growth_of_frame}"
    for entry in comparison.entries():
        old, new = entry.figure("spill_bytes") or (0, 0)
        case, target = entry.place.case, entry.place.run.target
        if new > old and (case, target) not in told:
            yield f"the stack frame in {case} grows from {old:g} to {new:g} bytes on {target}"


def move(figures: tuple[float, float] | None) -> str:
    if figures is None:
        return ""
    old, new = (f"{each:.4g}" if each < 1000 else f"{each:.0f}" for each in figures)
    return old if old == new else f"{old} → {new}"


def gravity(entry: Entry) -> tuple[bool, float, float]:
    """Regressions first, then new spills, then more registers."""
    spills, registers = (entry.figure(name) or (0, 0) for name in ("spill_bytes", "registers"))
    return entry.change != "regressed", spills[0] - spills[1], registers[0] - registers[1]
