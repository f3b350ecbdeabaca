"""Of a server's dependencies, those that a replay installs: numpy, and the pure-Python ones."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

from packaging.utils import canonicalize_name

from pinsync.index.catalog import Catalog
from pinsync.index.model import Need, Wheel
from pinsync.model.errors import ResolutionError
from pinsync.model.pair import TORCH
from pinsync.solve.demands import any_release
from pinsync.solve.model import Problem
from pinsync.solve.own_dependencies import base_has
from pinsync.solve.resolver import Resolver
from pinsync.solve.solver import solve

NUMPY = "numpy"
# From a module's name to its package's.
_SPELLINGS = ("{}", "py{}", "py-{}", "python-{}", "{}-python")


def needs_behind(
    modules: Collection[str], declared: Sequence[Need], catalog: Catalog
) -> list[Need]:
    """numpy, and the packages that these top-level modules come from.

    A server also imports what its dependencies bring, such as `packaging`. No index is asked for a
    name that none of them declares, since anyone could have published it.
    """
    own_names = set(map(canonicalize_name, modules))
    names = {spelling.format(name) for name in own_names for spelling in _SPELLINGS}
    needs = [need for need in declared if need.name in names and not need.is_url]
    brought: set[str] = set()
    for need in needs:
        for release in catalog.matching(need.name, [need.specifier], to_install=False)[:1]:
            brought.update(each.name for each in catalog.needs(release) if each.name in names)
    if catalog.sources.offline:
        # A wheelhouse has what was brought, and not the heavy package that brought it.
        brought |= own_names
    brought -= {need.name for need in needs}
    needs += map(any_release, sorted(brought))
    # The server's own limits on numpy are for its compiled dependencies, which stay out.
    return [any_release(NUMPY), *(need for need in needs if need.name != NUMPY)]


def plain_wheels(
    resolver: Resolver, needs: Sequence[Need], present: Collection[str], base: Mapping[str, str]
) -> tuple[Wheel, ...]:
    """What is `present` stays. `base` makes none of them plain, as a wheelhouse cannot know it."""
    demands, catalog = resolver.demands, resolver.catalog
    limits = Problem(
        (),
        [n for n in (*needs, *demands.requirements, *demands.constraints) if not n.is_url],
        [need for need in demands.overrides if not need.is_url],
        skipped=frozenset({*present, TORCH}),
        preferred=demands.locked,
    )
    wanted = [n for n in needs if not (n.is_url or n.name in limits.skipped or base_has(base, n))]
    plain = [need for need in wanted if _is_plain(need, limits, catalog)]
    return solve(replace(limits, needs=plain), catalog).wheels


def _is_plain(need: Need, limits: Problem, catalog: Catalog) -> bool:
    """With all that it needs. One that builds on torch is a heavy part of the server."""
    releases = limits.best_first([need], catalog)
    if not releases or not _is_light(releases[0].wheel):
        return False
    try:
        solution = solve(replace(limits, needs=[need]), catalog)
    except ResolutionError:
        return False
    builds_on_torch = any(each.name == TORCH for each in solution.needs)
    return not builds_on_torch and all(map(_is_light, solution.wheels))


def _is_light(wheel: Wheel | None) -> bool:
    return wheel is not None and (wheel.name == NUMPY or wheel.filename.endswith("-none-any.whl"))
