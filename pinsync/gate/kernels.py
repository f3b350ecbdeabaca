"""Findings about what a change does to the repository's kernels."""

from collections.abc import Iterable, Iterator, Sequence

from pinsync.compare.comparison import Comparison
from pinsync.compare.kernels import KernelChange, builds_of, kernel_changes, unreached
from pinsync.compare.side import Place, Run
from pinsync.gate.cases import name_cases
from pinsync.gate.setbacks import setbacks
from pinsync.model.findings import Finding, Location, Related
from pinsync.model.text import counted, listed
from pinsync.repository.code.model import Kernel
from pinsync.repository.code.scan import Code

_MOST_PLACES = 5


def kernel_findings(
    code: Code, comparison: Comparison, edited: Sequence[Kernel]
) -> Iterator[Finding]:
    changes = kernel_changes(comparison)
    kernels = {kernel.definition: kernel for kernel in code.kernels} if changes else {}
    for definition, group in _by_kernel(_lost(comparison, changes)).items():
        # A kernel that the change deletes, or that belongs to a wheel, is no loss.
        if kernel := kernels.get(definition):
            yield _no_longer_built(_place_of(code, kernel), group)
    for definition, group in _by_kernel(c for c in changes if c.has_new_spills).items():
        kernel = kernels.get(definition)
        yield _new_spill(_place_of(code, kernel) if kernel else None, group)
    # For a new stack, `unproven-bump` says this of all the kernels at once.
    if comparison.is_of_code and (waiting := _unproven(comparison, changes, edited, kernels)):
        yield _left_unproven(code, waiting)


def _lost(comparison: Comparison, changes: Iterable[KernelChange]) -> Iterator[KernelChange]:
    """Those that a case has stopped building, with no other finding to say so."""
    explained = {each.entry.place for each in setbacks(comparison) if each.severity == "error"}
    for change in (each for each in changes if each.code == "gone"):
        places = _places(change)
        is_still_tested = not all(map(comparison.after.lacks, places))
        if is_still_tested and explained.isdisjoint(places):
            yield change


def _unproven(
    comparison: Comparison,
    changes: Iterable[KernelChange],
    edited: Sequence[Kernel],
    kernels: dict[str, Kernel],
) -> list[Kernel]:
    """Those that were proven, or that are edited, and whose cases have yet to be run again."""
    after, waiting = comparison.after, set()
    for change in changes:
        if change.before and not change.after and change.code == "unknown":
            waiting.add(change.definition)
    # Another case may still build the kernel, in a variant that the change does not reach.
    for place in after.stale:
        was = comparison.before.leading(place)
        if was and not after.leading(place) and not after.lacks(place):
            waiting.update(build.definition for build in builds_of(was.result))
    decided = {change.definition for change in changes if change.after or change.code != "unknown"}
    beyond_reach = unreached([comparison], edited)
    unbuilt = [
        each for each in edited if each.definition not in decided and each not in beyond_reach
    ]
    proven_before = [kernel for definition, kernel in kernels.items() if definition in waiting]
    return list(dict.fromkeys([*unbuilt, *proven_before]))


def _no_longer_built(location: Location, group: Sequence[KernelChange]) -> Finding:
    places = [place for change in group for place in _places(change)]
    return Finding(
        "lost-kernel",
        "error",
        location,
        f"{group[0].name} is no longer built for {listed(each.target for each in group)}",
        "find what now takes its place; delete the kernel, or ignore this rule, if that is meant",
        notes=(f"at the base it was built by {name_cases(places)}",),
    )


def _new_spill(location: Location | None, group: Sequence[KernelChange]) -> Finding:
    sizes = [change.growth_of_frame for change in group]
    return Finding(
        "new-spill",
        "warning",
        location,
        f"the stack frame of {group[0].name} grows {listed(sizes)}",
        "time it on a GPU: the frame holds spilled registers and local arrays, which are slow",
    )


def _left_unproven(code: Code, kernels: Sequence[Kernel]) -> Finding:
    first, *others = kernels
    names = listed((kernel.name for kernel in kernels), most=_MOST_PLACES)
    related = (Related(_place_of(code, each), "and this one") for each in others[:_MOST_PLACES])
    return Finding(
        "unproven-kernels",
        "warning",
        _place_of(code, first),
        f"this change leaves {counted(len(kernels), 'kernel')} unproven: {names}",
        "add --verify, which rehearses only the cases that the change reaches",
        tuple(related),
    )


def _places(change: KernelChange) -> list[Place]:
    return [Place(Run(case.partition("/")[0], change.target), case) for case in change.cases]


def _place_of(code: Code, kernel: Kernel) -> Location:
    return code.locate(kernel.path, kernel.line)


def _by_kernel(changes: Iterable[KernelChange]) -> dict[str, list[KernelChange]]:
    groups: dict[str, list[KernelChange]] = {}
    for change in changes:
        groups.setdefault(change.definition, []).append(change)
    return groups
