"""The wheels to put over a base interpreter: a pair, its needs, and what the probes use."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TypeAlias

from pinsync.index.catalog import Catalog
from pinsync.index.model import Release
from pinsync.model.pair import ABSENT, CUDA_FLAVOURS, DSL, FA4, TVM_FFI
from pinsync.model.pins import Pins
from pinsync.solve.demands import Demands, any_release, exactly, is_pair_wheel
from pinsync.solve.explain import Conflict
from pinsync.solve.model import Problem, Solution
from pinsync.solve.solver import is_dsl_wheel, is_kernel_package, solve

TORCH = "torch"
TRITON = "triton"

# Tells the user of something that was left out.
Say: TypeAlias = Callable[[str], None]


def overlay_problem(demands: Demands, whole: Solution, provided: frozenset[str]) -> Problem:
    """`whole` is what the repository gets with these demands, and `provided` what the base has."""
    pins = [need for need in demands.requirements if is_pair_wheel(need.name)]
    others = [need for need in demands.requirements if not is_pair_wheel(need.name)]
    indirect = [
        need
        for need in whole.needs
        if need.name in (FA4, TVM_FFI)
        and isinstance(need.origin, Release)
        and not is_kernel_package(need.origin.name)
    ]
    # An FA4 that is only there to be probed must not move what a lock holds.
    held = [
        exactly(n, v) for n, v in whole.versions.items() if n == TVM_FFI and n in demands.locked
    ]
    # Where both flavours are installed the DSL loads the newer, whatever was asked for.
    newer = (f"{DSL}-libs-{flavour}" for flavour in CUDA_FLAVOURS if flavour > demands.cuda)
    return Problem(
        needs=[
            *pins,
            *(need for need in others if need.name == FA4 and not need.is_url),
            *demands.added,
            # QuACK imports triton without declaring it, and the probes call through tvm-ffi.
            *map(any_release, (TRITON, TVM_FFI)),
        ],
        constraints=[*others, *demands.constraints, *indirect, *held],
        overrides=[need for need in demands.overrides if not need.is_url],
        skipped=provided.union(newer, filter(is_dsl_wheel, demands.skipped)),
        preferred={**demands.locked, **whole.versions},
        amend=demands.install.amended if demands.install else None,
    )


def solve_overlay(
    problem: Problem, pair: Pins, members: Sequence[str], catalog: Catalog, say: Say
) -> Solution:
    """The other members are only imported, so the kernels can be tried without them."""
    if members:
        try:
            needs = [*problem.needs, *map(any_release, members)]
            return _solve_with_fa4(replace(problem, needs=needs), pair, catalog, say)
        except Conflict as conflict:
            say(f"going on without {', '.join(members)}: {conflict}")
    return _solve_with_fa4(problem, pair, catalog, say)


def _solve_with_fa4(problem: Problem, pair: Pins, catalog: Catalog, say: Say) -> Solution:
    """Where nothing asks for FA4, its absence is a gap in the proof and not a refusal."""
    solution = None
    is_asked_for = any(need.name == FA4 for need in (*problem.needs, *problem.constraints))
    if not is_asked_for:
        # This goes first, so that an error speaks of the pair and not of every FA4 release.
        solution = solve(problem, catalog)
    if pair.quack == ABSENT:
        return solution or solve(problem, catalog)
    try:
        return solve(replace(problem, needs=[*problem.needs, any_release(FA4)]), catalog)
    except Conflict as conflict:
        if solution is None:
            raise
        say(f"no release of {FA4} goes with {pair}: {conflict}")
        return solution
