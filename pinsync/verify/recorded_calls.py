"""What a replay of recorded calls installs: their wheels, and another stack to compare with."""

import sys
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from packaging.version import Version

from pinsync.calls.imported import imported_packages
from pinsync.calls.needs import needs
from pinsync.model.errors import InputError, ResolutionError
from pinsync.model.pair import PAIR, TRITON
from pinsync.model.pins import Pins
from pinsync.model.probes import ProjectProbe
from pinsync.model.text import one_line
from pinsync.solve.demands import exactly, is_pair_wheel
from pinsync.solve.model import Candidate
from pinsync.solve.plain_packages import needs_behind, plain_wheels
from pinsync.solve.resolver import Resolver


def with_recorded_compilers(root: Path, candidate: Candidate, calls: str | None) -> Candidate:
    """A compiler that the calls need, and the stack lacks, joins it at the recorded release."""
    recorded = _other_compilers(root, calls) if calls else {}
    lacking = {name: v for name, v in recorded.items() if name not in candidate.pins.names}
    if not lacking:
        return candidate
    # One that the repository installs keeps its release. A Triton here is only QuACK's import.
    for wheel in candidate.wheels:
        if wheel.name in lacking and wheel.name != TRITON:
            lacking[wheel.name] = Version(wheel.version)
    return replace(candidate, pins=candidate.pins.updated(Pins.of(lacking)))


def with_recorded_wheels(
    resolver: Resolver, root: Path, candidate: Candidate, probe: ProjectProbe
) -> ProjectProbe:
    """A server's wheel goes in without its dependencies, which may well forbid the candidate.

    Its release is the one that the repository gets, or else the one that was recorded.
    """
    if not probe.calls:
        return probe
    asked_for = (Requirement(text).name for text in (*probe.requires, *probe.requires_no_deps))
    present = {*map(canonicalize_name, asked_for), *(wheel.name for wheel in candidate.wheels)}
    demands = resolver.demands
    wheels = [
        name if demands.on(name) or name in demands.locked else f"{name}=={version}"
        for name, version in needs(root, probe.calls).wheels.items()
        if name not in present and not is_pair_wheel(name)
    ]
    return probe._replace(requires_no_deps=(*probe.requires_no_deps, *wheels))


def with_plain_dependencies(
    resolver: Resolver,
    root: Path,
    candidate: Candidate,
    probe: ProjectProbe,
    base: Mapping[str, str],
) -> Candidate:
    """With numpy, and each pure-Python package that the recorded code imports."""
    if not probe.calls:
        return candidate
    recorded, catalog = needs(root, probe.calls), resolver.catalog
    wheels = [wheel for wheel in candidate.wheels if wheel.name in recorded.wheels]
    declared = list(resolver.demands.requirements) if recorded.has_own_code else []
    for wheel in wheels:
        itself = exactly(wheel.name, Version(wheel.version)).specifier
        for release in catalog.matching(wheel.name, [itself], to_install=True)[:1]:
            declared += catalog.needs(release)
    folders = [root / folder for folder in (*recorded.python_path, *probe.python_path, ".")]
    imported = imported_packages(recorded.modules, folders, resolver.download(wheels))
    wanted = needs_behind(imported, declared, catalog)
    members = resolver.analysis.project.knowledge.members
    present = {wheel.name for wheel in candidate.wheels}.union(members)
    try:
        added = plain_wheels(resolver, wanted, present, base)
    except ResolutionError as conflict:
        _say(f"the recorded calls go without their code's dependencies: {conflict}")
        return candidate
    return replace(candidate, wheels=(*candidate.wheels, *added))


def reference_for(
    resolver: Resolver, root: Path, candidate: Candidate, calls: str, current: Pins | None
) -> Candidate | None:
    """The current stack. For that stack itself, the one that made the recording, if it differs."""
    stacks = [current, needs(root, calls).stack]
    if _other_compilers(root, calls):
        # `current` is only a pair, which a candidate that moves another compiler shares.
        with suppress(InputError, ResolutionError):
            stacks.insert(0, resolver.completed(Pins()))
    tried = with_recorded_compilers(root, candidate, calls).pins.packages
    other = next((pins for pins in stacks if pins and not pins.are_met_by(tried)), None)
    try:
        return resolver.candidate(other, cuda=candidate.cuda) if other else None
    except ResolutionError as error:
        _say(f"the recorded calls have no stack to be compared with: {error}")
        return None


def _other_compilers(root: Path, calls: str) -> dict[str, Version]:
    versions = needs(root, calls).stack.versions
    return {name: version for name, version in versions.items() if name not in PAIR}


def _say(note: str) -> None:
    print(f"pinsync: note: {one_line(note)}", file=sys.stderr)
