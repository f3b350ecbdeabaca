"""For a reviewer: what a change does to each of the repository's kernels on each target."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

from pinsync.compare.comparison import Comparison
from pinsync.compare.kernels import KernelChange, kernel_changes, unreached
from pinsync.compare.sides import Subject
from pinsync.evidence.model import Build
from pinsync.model.text import counted, listed
from pinsync.report.page import Part, Table
from pinsync.repository.code.model import Kernel

ROWS_FOR_A_REVIEWER = 40
_HEADER = ("kernel", "target", "code", "registers", "shared memory (bytes)", "stack frame")
# The gravest first.
_WORDS = {
    "changed": "changed",
    "failed": "not built",
    "gone": "no longer built",
    "new": "new",
    "unknown": "not compared",
    "same": "the same",
}
_MOST_NAMED = 8
_LONGEST_NAME = 120


def kernel_parts(
    changes: Sequence[KernelChange], edited: Sequence[Kernel], rows: int
) -> list[Part]:
    """A table of the kernels that changed or were edited, and a line that counts them all."""
    definitions = {kernel.definition for kernel in edited}
    shown = [each for each in changes if _is_worth_a_row(each, definitions)]
    parts: list[Part] = [_tally(changes)] if changes else []
    if shown:
        namesakes = Counter(name for name, _ in {(c.name, c.definition) for c in shown})
        parts.append(
            Table(_HEADER, [_row(each, namesakes[each.name] > 1) for each in shown[:rows]])
        )
    if more := len(shown[rows:]):
        parts.append(f"And {counted(more, 'more row')}; pinsync compare --base shows all.")
    return parts


def each_once(reports: Sequence[tuple[Comparison, list[Part]]]) -> list[Part]:
    """Stacks with which a change does the same share a report. Others are told apart."""
    groups: list[tuple[list[Comparison], list[Part]]] = []
    for comparison, parts in reports:
        if alike := next((group for group, theirs in groups if theirs == parts), None):
            alike.append(comparison)
        elif parts:
            groups.append(([comparison], parts))
    if len(groups) == 1:
        return groups[0][1]
    told: list[Part] = []
    for comparisons, parts in groups:
        sides = (each.after for each in comparisons)
        names = (f"{side.stack.core} ({side.stack.details(side.scope.members)})" for side in sides)
        told += [f"With {'; '.join(names)}:", *parts]
    return told


def unreached_parts(subject: Subject) -> list[Part]:
    names = [kernel.name for kernel in unreached(subject.comparisons, subject.edited)]
    return [f"Edited, and reached by no test: {listed(names, most=_MOST_NAMED)}."] if names else []


def kernel_fields(subject: Subject) -> dict[str, Any]:
    return {
        "changed_kernels": list(_changed_fields(subject)),
        "unreached_kernels": [k.definition for k in unreached(subject.comparisons, subject.edited)],
    }


def _is_worth_a_row(change: KernelChange, edited: set[str]) -> bool:
    if change.code in ("same", "unknown"):
        return change.after is not None and change.definition in edited
    if change.code == "failed":
        return bool(change.before and change.before.code) or change.definition in edited
    return True


def _tally(changes: Sequence[KernelChange]) -> str:
    """Each kernel counts once, for the gravest that is true of it on some target."""
    counts, seen = {}, set[str]()
    for code, word in _WORDS.items():
        kernels = {each.definition for each in changes if each.code == code} - seen
        seen |= kernels
        if kernels:
            counts[word] = len(kernels)
    if counts.keys() == {"the same"}:
        return f"Machine code: no change in {counted(len(seen), 'kernel')}."
    said = ", ".join(f"{number} {word}" for word, number in counts.items())
    return f"Machine code of {counted(len(seen), 'kernel')}: {said}."


def _row(change: KernelChange, has_namesake: bool) -> list[str]:
    name = change.definition if has_namesake else change.name
    # A build that failed has no figures, and older evidence has none for shared memory.
    builds = [each for each in (change.before, change.after) if each and each.code and change.after]
    shared, limit = _figure(builds, "shared_bytes"), builds[-1].shared_limit if builds else 0
    return [
        name if len(name) <= _LONGEST_NAME else f"…{name[-_LONGEST_NAME:]}",
        change.target,
        _WORDS[change.code],
        _figure(builds, "registers"),
        f"{shared} of {limit:,}" if limit else "",
        _figure(builds, "spill_bytes"),
    ]


def _figure(builds: Sequence[Build], name: str) -> str:
    """Such as "40 → 48", or "40" where it stays."""
    known = [each for each in builds if each.shared_limit or name != "shared_bytes"]
    return " → ".join(dict.fromkeys(f"{getattr(each, name):,}" for each in known))


def _changed_fields(subject: Subject) -> Iterator[dict[str, Any]]:
    edited = {kernel.definition for kernel in subject.edited}
    for index, comparison in enumerate(subject.comparisons):
        for change in kernel_changes(comparison):
            if _is_worth_a_row(change, edited):
                yield {
                    "definition": change.definition,
                    "target": change.target,
                    "code": change.code,
                    "before": change.before and change.before._asdict(),
                    "after": change.after and change.after._asdict(),
                    "new_spills": change.has_new_spills,
                    "comparison": index,
                }
