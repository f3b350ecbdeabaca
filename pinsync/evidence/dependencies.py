"""Whether the repository still asks for the packages that a case imported, and did without."""

from collections.abc import Iterable, Mapping, Sequence
from typing import TypeAlias

from packaging.specifiers import SpecifierSet
from packaging.version import InvalidVersion, Version

from pinsync.evidence.inputs import ABSENT
from pinsync.evidence.model import CaseResult

# By package, what each declaration of it allows.
Requirements: TypeAlias = Mapping[str, Sequence[SpecifierSet]]

_UNDECLARED = "undeclared:"


def with_requirements(case: CaseResult, requirements: Requirements) -> CaseResult:
    """For a result that holds with these. A docs build may pin another version, or torch does."""
    inputs = dict(case.inputs)
    for package in _done_without(case):
        if package in requirements:
            del inputs[f"{_UNDECLARED}{package}"]
    versions = {name: found for name, found in case.dependencies.items() if name in requirements}
    for package, version in versions.items():
        if refusing := _refusing(version, requirements[package]):
            inputs[f"despite:{package}"] = " ".join(sorted(refusing))
    return case._replace(inputs=inputs, dependencies=versions)


def packages_of(cases: Iterable[CaseResult]) -> frozenset[str]:
    """Those whose requirements `moved_packages` needs."""
    return frozenset(name for case in cases for name in (*case.dependencies, *_done_without(case)))


def moved_packages(case: CaseResult, requirements: Requirements) -> list[str]:
    """Those that it would now get in another version, or would gain or lose."""
    moved = [package for package in _done_without(case) if package in requirements]
    for package, version in case.dependencies.items():
        refusing = _refusing(version, requirements.get(package, ()))
        refusing_then = case.inputs.get(f"despite:{package}", "").split()
        if package not in requirements or not refusing.issubset(refusing_then):
            moved.append(package)
    return moved


def undeclared(package: str) -> dict[str, str]:
    """The input of a case that looked for this package in vain."""
    return {f"{_UNDECLARED}{package}": ABSENT}


def _done_without(case: CaseResult) -> list[str]:
    return [name.removeprefix(_UNDECLARED) for name in case.inputs if name.startswith(_UNDECLARED)]


def _refusing(version: str, declared: Sequence[SpecifierSet]) -> set[str]:
    try:
        release = Version(version)
    except InvalidVersion:
        return {str(each) for each in declared if each}
    return {str(each) for each in declared if not each.contains(release, prereleases=True)}
