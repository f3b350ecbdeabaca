"""Of a server's dependencies, those that a replay installs: numpy, and the pure-Python ones."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

from pinsync.index.catalog import Catalog
from pinsync.index.model import Need, Wheel
from pinsync.model.errors import ResolutionError
from pinsync.model.pair import TORCH
from pinsync.solve.model import Problem
from pinsync.solve.own_dependencies import base_has
from pinsync.solve.resolver import Resolver
from pinsync.solve.solver import solve

NUMPY = "numpy"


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
