"""The repository's own dependencies, for a probe whose code imports them."""

import sys
from collections.abc import Iterable, Mapping
from dataclasses import replace

from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name
from packaging.version import Version

from pinsync.evidence.sources import probe_files
from pinsync.index.catalog import Catalog
from pinsync.index.model import Need, Release, Wheel
from pinsync.model.errors import ResolutionError
from pinsync.model.pair import TORCH, TRITON
from pinsync.model.probes import ProjectProbe
from pinsync.model.text import printable
from pinsync.repository.project import Project
from pinsync.repository.submodules import submodules
from pinsync.solve.demands import exactly
from pinsync.solve.foreign_imports import foreign_imports
from pinsync.solve.model import Candidate, Problem
from pinsync.solve.resolver import Resolver
from pinsync.solve.solver import is_dsl_wheel, solve

_ALWAYS_THERE = (TORCH, TRITON, "cuda", "pinsync_kernels")
# How far back to look for the release that was built for the base's torch.
_MOST_RELEASES_TRIED = 20


def with_own_dependencies(
    resolver: Resolver,
    candidate: Candidate,
    probe: ProjectProbe,
    project: Project,
    base: Mapping[str, str],
) -> Candidate:
    """`base` is what the base interpreter has. The candidate's own wheels stay as they are."""
    present = {wheel.name for wheel in candidate.wheels}.union(project.knowledge.members)
    needs = [
        need
        for need in _wanted(resolver, probe, project, present)
        if not (need.is_url or is_dsl_wheel(need.name) or base_has(base, need))
    ]
    if not needs:
        return candidate
    problem = Problem(
        needs,
        [*resolver.demands.requirements, *resolver.demands.constraints],
        [need for need in resolver.demands.overrides if not need.is_url],
        skipped=resolver.demands.skipped.union(present, (TORCH, TRITON)),
        preferred=resolver.demands.locked,
        # What has no wheel is passed over, and matters only to a test that imports it.
        is_dry_run=True,
    )
    try:
        wheels = _solve_for_torch(problem, resolver.catalog, base.get(TORCH))
    except ResolutionError as conflict:
        note = f"probe {probe.name!r} goes without the repository's packages: {conflict}"
        print(f"pinsync: note: {printable(note)}", file=sys.stderr)
        return candidate
    return replace(candidate, wheels=(*candidate.wheels, *wheels))


def declared(project: Project) -> dict[str, SpecifierSet]:
    """Every package that the repository asks for, in any manifest, extra or group."""
    return {
        each.name: each.specifier
        for manifest in project.repository.manifests.values()
        for each in manifest.declarations
        if each.role == "requirement" and not each.url
    }


def _wanted(
    resolver: Resolver, probe: ProjectProbe, project: Project, present: set[str]
) -> list[Need]:
    """A module's name need not be its package's, so one that matches none calls for them all."""
    if not (probe.pytest or probe.function):
        return []
    root, anywhere = project.root, declared(project)
    installed = _of_submodules(probe, project, resolver.catalog.platform.markers)
    installed |= {need.name: need for need in resolver.demands.requirements}
    modules = (m.partition(".")[0] for v in project.knowledge.members.values() for m in v.modules)
    at_hand = present.union(map(canonicalize_name, (*_ALWAYS_THERE, *modules)))
    files = [file for file in probe_files(root, probe) if file.suffix == ".py"]
    files += {folder / "conftest.py" for file in files for folder in file.parents}
    files = sorted(file for file in files if file.is_relative_to(root))
    needs: dict[str, Need] = {}
    folders = [*(root / path for path in probe.python_path), root]
    for module in foreign_imports(files, folders, project.code.tables.cache, probe.name):
        name = canonicalize_name(module)
        if name in at_hand:
            continue
        if name in installed or name in anywhere:
            needs[name] = installed.get(name) or Need(name, anywhere[name])
        else:
            needs |= installed
    return list(needs.values())


def _of_submodules(
    probe: ProjectProbe, project: Project, markers: Mapping[str, str]
) -> dict[str, Need]:
    """What those on the probe's path declare. The stack stays the repository's to choose."""
    needs = {}
    for submodule in submodules(project.root):
        for each in submodule.requirements if any(map(submodule.holds, probe.python_path)) else ():
            applies = each.marker is None or each.marker.evaluate({**markers, "extra": ""})
            if applies and each.name not in project.knowledge.members:
                needs[each.name] = Need(each.name, each.specifier)
    return needs


def base_has(base: Mapping[str, str], need: Need) -> bool:
    return need.name in base and need.specifier.contains(base[need.name], prereleases=True)


def _solve_for_torch(problem: Problem, catalog: Catalog, torch: str | None) -> list[Wheel]:
    """A package that is built for one torch moves to the release for the base's, pinned or not."""
    solution = solve(problem, catalog)
    misfits = [r for r in solution.releases.values() if torch and not _suits(r, torch, catalog)]
    if torch and misfits:
        fitting = {r.name: _version_for(r.name, torch, catalog) for r in misfits}
        moves = [exactly(name, version) for name, version in fitting.items() if version]
        moved = {need.name for need in moves}
        kept = [need for need in problem.overrides if need.name not in moved]
        limits = [need for need in problem.constraints if need.name not in moved]
        solution = solve(replace(problem, constraints=limits, overrides=[*kept, *moves]), catalog)
    return _obtainable(solution.wheels, catalog)


def _version_for(name: str, torch: str, catalog: Catalog) -> Version | None:
    releases = catalog.matching(name, [], to_install=True)
    fitting = (r for r in releases[:_MOST_RELEASES_TRIED] if _suits(r, torch, catalog))
    return next((release.version for release in fitting), None)


def _suits(release: Release, torch: str, catalog: Catalog) -> bool:
    limits = (need.specifier for need in catalog.needs(release) if need.name == TORCH)
    return all(limit.contains(torch, prereleases=True) for limit in limits)


def _obtainable(wheels: Iterable[Wheel], catalog: Catalog) -> list[Wheel]:
    return [
        wheel
        for wheel in wheels
        if not is_dsl_wheel(wheel.name)
        and (catalog.is_at_hand(wheel) or not catalog.sources.offline)
    ]
