"""Leaves out of a repository's own probe the members that only the built-in probes need."""

from dataclasses import replace

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from packaging.version import Version

from pinsync.index.catalog import Catalog
from pinsync.index.model import Wheel
from pinsync.model.errors import ResolutionError
from pinsync.model.pair import FA4, TVM_FFI
from pinsync.model.probes import ProjectProbe
from pinsync.solve.demands import exactly
from pinsync.solve.model import Candidate
from pinsync.solve.own_dependencies import declared
from pinsync.solve.resolver import Resolver

# Every candidate gets these. FA4 goes first, since it needs the other.
_ADDED_FOR_BUILT_IN_PROBES = (FA4, TVM_FFI)


def with_own_members_only(
    resolver: Resolver, candidate: Candidate, probe: ProjectProbe
) -> Candidate:
    """So that a kernel that needs an undeclared package fails, as it would for a user."""
    if not (probe.pytest or probe.function):
        return candidate
    asked_for = (
        *probe.requires,
        *probe.requires_no_deps,
        *resolver.analysis.settings.with_requirements,
    )
    named: set[str] = {canonicalize_name(Requirement(line).name) for line in asked_for}
    named |= {*declared(resolver.analysis.project), *candidate.pins.names}
    wheels = candidate.wheels
    for name in _ADDED_FOR_BUILT_IN_PROBES:
        others = tuple(wheel for wheel in wheels if wheel.name != name)
        if others == wheels or name in named:
            continue
        is_needed = any(_needs(wheel, name, resolver.catalog) for wheel in others)
        if not is_needed and not _may_be_installed(name, resolver, candidate):
            wheels = others
    return replace(candidate, wheels=wheels)


def _needs(wheel: Wheel, name: str, catalog: Catalog) -> bool:
    wanted = exactly(wheel.name, Version(wheel.version)).specifier
    releases = catalog.matching(wheel.name, [wanted], to_install=True)
    return any(need.name == name for release in releases for need in catalog.needs(release))


def _may_be_installed(name: str, resolver: Resolver, candidate: Candidate) -> bool:
    try:
        whole = resolver.whole.solve(candidate.pins)
    except ResolutionError:
        return True
    return name in whole.versions or bool(whole.unread)
