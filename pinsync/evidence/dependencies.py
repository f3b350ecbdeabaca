"""Whether the repository still asks for the versions that a case imported."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TypeAlias

from packaging.specifiers import SpecifierSet
from packaging.version import InvalidVersion, Version

from pinsync.evidence.model import CaseResult

# For a package, what each declaration of it allows.
Requirements: TypeAlias = Callable[[str], Sequence[SpecifierSet]]


def unmet_requirements(cases: Iterable[CaseResult], requirements: Requirements) -> dict[str, str]:
    """As inputs of a record. A docs build may pin another version, or torch may demand one."""
    unmet: dict[str, set[str]] = {}
    for package, version in {each for case in cases for each in case.dependencies.items()}:
        if refusing := _refusing(version, requirements(package)):
            unmet.setdefault(package, set()).update(refusing)
    return {f"despite:{package}": " ".join(sorted(texts)) for package, texts in unmet.items()}


def are_still_asked_for(
    imported: Mapping[str, str], record_inputs: Mapping[str, str], requirements: Requirements
) -> bool:
    for package, version in imported.items():
        declared = requirements(package)
        unmet_then = record_inputs.get(f"despite:{package}", "").split()
        if not declared or not _refusing(version, declared).issubset(unmet_then):
            return False
    return True


def _refusing(version: str, declared: Sequence[SpecifierSet]) -> set[str]:
    try:
        release = Version(version)
    except InvalidVersion:
        return {str(each) for each in declared if each}
    return {str(each) for each in declared if not each.contains(release, prereleases=True)}
