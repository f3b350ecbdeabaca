"""Whether the repository still asks for the packages that a case imported, and did without."""

from collections.abc import Iterable, Mapping, Sequence
from typing import TypeAlias

from packaging.specifiers import SpecifierSet
from packaging.version import InvalidVersion, Version

from pinsync.evidence.inputs import ABSENT
from pinsync.evidence.model import CaseResult
from pinsync.model.pair import TVM_FFI

# By package, what each declaration of it allows.
Requirements: TypeAlias = Mapping[str, Sequence[SpecifierSet]]

_DECLARED, _UNDECLARED = "declared:", "undeclared:"


def with_requirements(case: CaseResult, requirements: Requirements) -> CaseResult:
    """For a result that holds with these. A docs build may pin another version, or torch does."""
    inputs = {name: seen for name, seen in case.inputs.items() if not name.startswith(_DECLARED)}
    # The record's conditions have its version, and do not tell whether the repository installs it.
    if inputs and TVM_FFI in requirements:
        inputs[f"{_DECLARED}{TVM_FFI}"] = "installed"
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
    packages: set[str] = set()
    for case in cases:
        packages.update(case.dependencies, _done_without(case), _relied_on(case))
    return frozenset(packages)


def moved_packages(case: CaseResult, requirements: Requirements) -> list[str]:
    """Those that it would now get in another version, or would gain or lose."""
    moved = [package for package in _done_without(case) if package in requirements]
    moved += (package for package in _relied_on(case) if package not in requirements)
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


def _relied_on(case: CaseResult) -> list[str]:
    return [name.removeprefix(_DECLARED) for name in case.inputs if name.startswith(_DECLARED)]


def _refusing(version: str, declared: Sequence[SpecifierSet]) -> set[str]:
    try:
        release = Version(version)
    except InvalidVersion:
        return {str(each) for each in declared if each}
    return {str(each) for each in declared if not each.contains(release, prereleases=True)}
