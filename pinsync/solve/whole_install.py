"""One install with every dependency, as uv would resolve it."""

from collections.abc import Mapping
from dataclasses import replace

from packaging.version import Version

from pinsync.index.catalog import Catalog
from pinsync.index.model import Release
from pinsync.model.errors import ResolutionError
from pinsync.model.pair import DEFAULT_CUDA, DSL, FA4, QUACK, TVM_FFI
from pinsync.model.platform import Platform
from pinsync.model.resolution import Link, Picks, Resolution
from pinsync.repository.installs import Install
from pinsync.repository.manifests.model import Declaration
from pinsync.repository.project import Project
from pinsync.solve.demands import Demands
from pinsync.solve.model import Problem, Solution
from pinsync.solve.solver import is_kernel_package, solve
from pinsync.solve.uv_picks import as_uv_prefers


def resolve_install(
    project: Project, install: Install, prefer: Mapping[str, str], catalog: Catalog
) -> Resolution:
    # An index that is down must not pass for one that lacks every package.
    catalog.releases(DSL)
    problem, from_urls = _problem(project, install, prefer, catalog.platform)
    try:
        solution = solve(problem if problem.preferred else as_uv_prefers(problem, catalog), catalog)
    except ResolutionError as conflict:
        is_stacks_fault = _solves_without_kernel_libraries(problem, catalog)
        return Resolution(None, conflict=str(conflict), is_stacks_fault=is_stacks_fault)
    return Resolution(_picks(solution), {**from_urls, **solution.unread})


def _problem(
    project: Project, install: Install, prefer: Mapping[str, str], platform: Platform
) -> tuple[Problem, dict[str, str]]:
    """With the packages that no index can describe, which are left out of it."""
    published = tuple(_as_published(each, project) for each in install.declarations)
    demands = Demands(DEFAULT_CUDA).of_install(install._replace(declarations=published), platform)
    problem = demands.whole(None)
    # What the repository's own projects need is among the declarations already.
    own = {manifest.name for manifest in project.repository.manifests.values()}
    needs = problem.overridden(problem.needs)
    local = {need.name for need in needs if need.is_url and need.name in own}
    local.add(project.repository.manifests[install.path].name)
    from_urls = {need.name: "it comes from a URL" for need in needs if need.is_url}
    preferred = {name: Version(version) for name, version in prefer.items()}
    problem = replace(
        problem,
        skipped=problem.skipped.union(local, from_urls),
        preferred={**problem.preferred, **preferred},
        first=[*prefer, *problem.first],
    )
    return problem, {name: why for name, why in from_urls.items() if name not in local}


def _as_published(declaration: Declaration, project: Project) -> Declaration:
    # A followed package's marker has been settled for this install, whatever Python resolves it.
    is_settled = declaration.name in project.knowledge.followed
    # A build such as +cu130 needs what its release does, and mostly lies on another index.
    return declaration._replace(
        specifier=declaration.releases, marker=None if is_settled else declaration.marker
    )


def _solves_without_kernel_libraries(problem: Problem, catalog: Catalog) -> bool:
    named = (need.name for need in problem.needs if is_kernel_package(need.name))
    skipped = problem.skipped.union(named, (DSL, QUACK, FA4, TVM_FFI))
    try:
        solve(replace(problem, skipped=skipped), catalog)
    except ResolutionError:
        return False
    return True


def _picks(solution: Solution) -> Picks:
    links = []
    for need in solution.needs:
        release = need.origin
        if isinstance(release, Release) and release.name != need.name:
            version, specifier = str(release.version), str(need.specifier)
            links.append(Link(release.name, version, need.name, specifier, need.extras))
    versions = {name: version.public for name, version in solution.versions.items()}
    return Picks(versions, tuple(links))
