"""What became of each of the repository's kernels on each target."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import Literal, NamedTuple, TypeAlias

from pinsync.compare.comparison import Comparison
from pinsync.compare.side import Side
from pinsync.evidence.model import BUILT_IN, Build, CaseResult
from pinsync.repository.code.model import Kernel

Code: TypeAlias = Literal["same", "changed", "new", "gone", "failed", "unknown"]
# By "PATH:QUALNAME" and target, then by case.
_Builds: TypeAlias = dict[tuple[str, str], dict[str, list[Build]]]


class KernelChange(NamedTuple):
    """One kernel on one target. Of several builds, the two shown are those that grew most."""

    definition: str
    target: str
    # `unknown` where one side's results are missing, or have no digest.
    code: Code
    before: Build | None
    after: Build | None
    # Those that build it, or that last did.
    cases: tuple[str, ...]

    @property
    def name(self) -> str:
        return self.definition.rpartition(":")[2]

    @property
    def has_new_spills(self) -> bool:
        """A stack frame holds spilled registers and local arrays."""
        if self.after is None or self.code not in ("changed", "new"):
            return False
        return self.after.spill_bytes > (self.before.spill_bytes if self.before else 0)

    @property
    def growth_of_frame(self) -> str:
        old, new = (build.spill_bytes if build else 0 for build in (self.before, self.after))
        return f"from {old} to {new} bytes on {self.target}"


def kernel_changes(comparison: Comparison) -> list[KernelChange]:
    """For every kernel that the repository's probes build on either side, the gravest first."""
    old, new = (_builds_by_kernel(side) for side in comparison)
    _follow_renames(old, new)
    changes = []
    failed = _failed_cases(comparison.after)
    code: Code
    for key in dict.fromkeys([*new, *old]):
        is_built = key in new and any(build.code for build in _flat(new[key]))
        cases = tuple(old.get(key, {}) | new.get(key, {}))
        if not is_built and any((case, key[1]) in failed for case in cases):
            before = _largest(old[key]) if key in old else None
            changes.append(KernelChange(*key, "failed", before, None, cases))
        elif key in old and key in new:
            changes.append(_compared(*key, old[key], new[key]))
        elif key in new:
            code = "new" if _is_settled(comparison.before, key[1]) else "unknown"
            changes.append(KernelChange(*key, code, None, _largest(new[key]), tuple(new[key])))
        else:
            code = "gone" if _is_settled(comparison.after, key[1]) else "unknown"
            changes.append(KernelChange(*key, code, _largest(old[key]), None, tuple(old[key])))
    return sorted(
        changes, key=lambda c: (not c.has_new_spills, c.definition, len(c.target), c.target)
    )


def unreached(comparisons: Sequence[Comparison], kernels: Sequence[Kernel]) -> list[Kernel]:
    """Those that no case builds. Nothing is said while a case may yet turn out to."""
    built: set[str] = set()
    for comparison in comparisons:
        after = comparison.after
        if not all(_is_settled(after, target) for target in after.scope.targets):
            return []
        built.update(definition for definition, _ in _builds_by_kernel(after))
        # A case that fails may be failing in the very kernel.
        for entry in comparison.entries():
            if entry.before and entry.verdicts[1] in ("failed", "inconclusive"):
                built.update(each.definition for each in builds_of(entry.before.result))
    return [kernel for kernel in kernels if kernel.definition not in built]


def builds_of(result: CaseResult) -> Sequence[Build]:
    """Older evidence has figures for a whole case, which are a kernel's if it built only one."""
    if result.builds:
        return result.builds
    if len(result.definitions) != 1:
        return [Build(definition) for definition in result.definitions]
    registers, frame = (int(result.figures.get(name, 0)) for name in ("registers", "spill_bytes"))
    return [
        Build(result.definitions[0], code=code, registers=registers, spill_bytes=frame)
        for code in list(result.code.values()) or [""]
    ]


def _builds_by_kernel(side: Side) -> _Builds:
    found: _Builds = defaultdict(dict)
    for place in side.places:
        seen = side.leading(place) if place.run.suite != BUILT_IN else None
        for build in builds_of(seen.result) if seen else ():
            if build.definition:
                found[build.definition, place.run.target].setdefault(place.case, []).append(build)
    return dict(found)


def _failed_cases(side: Side) -> set[tuple[str, str]]:
    """Each with its target."""
    seen = ((place, side.leading(place)) for place in side.places)
    return {(p.case, p.run.target) for p, each in seen if each and each.result.verdict == "failed"}


def _follow_renames(old: _Builds, new: _Builds) -> None:
    """A kernel that has only a new name or a new file is the same kernel."""
    for definition, target in [key for key in new if key not in old]:
        ours = _codes(_flat(new[definition, target]))
        for other in [key for key in old if key not in new and key[1] == target]:
            if "" not in ours and _codes(_flat(old[other])) == ours:
                old[definition, target] = old.pop(other)
                break


def _compared(
    definition: str, target: str, old: dict[str, list[Build]], new: dict[str, list[Build]]
) -> KernelChange:
    """Only a case that both sides have can show a change: a new test may build a new variant."""
    groups = [(old[case], new[case]) for case in new if case in old] or [(_flat(old), _flat(new))]
    changed = [(before, after) for before, after in groups if _codes(before) != _codes(after)]
    pairs = [pair for group in changed or groups for pair in _pairs(*group)]
    before, after = max(pairs, key=lambda pair: (_growth(*pair), _size(pair[1])))
    if not (before.code and after.code):
        return KernelChange(definition, target, "unknown", None, after, tuple(new))
    code: Code = "changed" if changed else "same"
    return KernelChange(definition, target, code, before, after, tuple(new))


def _pairs(old: list[Build], new: list[Build]) -> Iterator[tuple[Build, Build]]:
    """A case builds its variants in one order, so they pair up while there are as many."""
    if len(old) != len(new):
        yield max(old, key=_size), max(new, key=_size)
        return
    pairs = list(zip(old, new, strict=True))
    yield from [pair for pair in pairs if pair[0].code != pair[1].code] or pairs


def _is_settled(side: Side, target: str) -> bool:
    runs = [run for run in side.scope.runs if run.suite != BUILT_IN and run.target == target]
    return all(map(side.is_settled, runs))


def _flat(by_case: dict[str, list[Build]]) -> list[Build]:
    return [build for builds in by_case.values() for build in builds]


def _largest(by_case: dict[str, list[Build]]) -> Build:
    return max(_flat(by_case), key=_size)


def _codes(builds: Iterable[Build]) -> set[str]:
    return {build.code for build in builds}


def _size(build: Build) -> tuple[int, int, int]:
    return build.spill_bytes, build.shared_bytes, build.registers


def _growth(old: Build, new: Build) -> tuple[int, ...]:
    return tuple(after - before for before, after in zip(_size(old), _size(new), strict=True))
