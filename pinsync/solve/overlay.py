"""The wheels to put over a base interpreter: a stack, its needs, and what the probes use."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import TypeAlias

from pinsync.index.catalog import Catalog
from pinsync.index.model import Release
from pinsync.model.pair import ABSENT, CUDA_FLAVOURS, DSL, FA4, TRITON, TVM_FFI
from pinsync.model.pins import Pins
from pinsync.solve.cuda_compiler import with_cuda_compiler
from pinsync.solve.demands import Demands, any_release, exactly
from pinsync.solve.explain import Conflict
from pinsync.solve.model import Problem, Solution
from pinsync.solve.solver import is_dsl_wheel, is_kernel_package, solve

# Tells the user of something that was left out.
Say: TypeAlias = Callable[[str], None]


def overlay_problem(
    demands: Demands, pins: Pins, whole: Solution, provided: Mapping[str, str]
) -> Problem:
    """`whole` is what the repository gets with these demands, and `provided` what the base has."""
    pinned = [need for need in demands.requirements if need.name in pins.names]
    others = [need for need in demands.requirements if need.name not in pins.names]
    # The base's torch stays whatever is pinned, and its Triton only if that is the stack's.
    from_base = set(provided)
    if TRITON in pins.names and provided.get(TRITON) != pins.packages[TRITON]:
        from_base.discard(TRITON)
    for_dsl_probes = [
        *(need for need in others if need.name == FA4 and not need.is_url),
        # QuACK imports triton without declaring it, and the probes call through tvm-ffi.
        *map(any_release, (TRITON, TVM_FFI)),
    ]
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
        needs=[*pinned, *demands.added, *(for_dsl_probes if DSL in pins.names else ())],
        constraints=[*others, *demands.constraints, *indirect, *held],
        overrides=[need for need in demands.overrides if not need.is_url],
        skipped=frozenset(from_base).union(newer, filter(is_dsl_wheel, demands.skipped)),
        preferred={**demands.locked, **whole.versions},
        amend=demands.install.amended if demands.install else None,
    )


def solve_overlay(
    problem: Problem, pins: Pins, members: Sequence[str], catalog: Catalog, say: Say
) -> Solution:
    solution = _solve_with_members(problem, pins, members, catalog, say)
    try:
        return with_cuda_compiler(solution, catalog)
    except Conflict as conflict:
        # Such as from an older wheelhouse. Only the cases that would start nvcc are lost.
        say(f"going on without the CUDA compiler's wheels: {conflict}")
        return solution


def _solve_with_members(
    problem: Problem, pins: Pins, members: Sequence[str], catalog: Catalog, say: Say
) -> Solution:
    """The other members are only imported, so the kernels can be tried without them."""
    if members:
        try:
            needs = [*problem.needs, *map(any_release, members)]
            return _solve_with_fa4(replace(problem, needs=needs), pins, catalog, say)
        except Conflict as conflict:
            say(f"going on without {', '.join(members)}: {conflict}")
    return _solve_with_fa4(problem, pins, catalog, say)


def _solve_with_fa4(problem: Problem, pins: Pins, catalog: Catalog, say: Say) -> Solution:
    """Where nothing asks for FA4, its absence is a gap in the proof and not a refusal."""
    solution = None
    is_asked_for = any(need.name == FA4 for need in (*problem.needs, *problem.constraints))
    if not is_asked_for:
        # This goes first, so that an error speaks of the pair and not of every FA4 release.
        solution = solve(problem, catalog)
    if pins.quack == ABSENT:
        return solution or solve(problem, catalog)
    try:
        return solve(replace(problem, needs=[*problem.needs, any_release(FA4)]), catalog)
    except Conflict as conflict:
        if solution is None:
            raise
        say(f"no release of {FA4} goes with {pins}: {conflict}")
        return solution
