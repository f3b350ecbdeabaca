"""The wheels of NVIDIA's CUDA compiler, so that no result depends on a toolkit of the machine's."""

from dataclasses import replace

from packaging.version import Version

from pinsync.index.catalog import Catalog
from pinsync.model.members import cuda_compiler, needs_nvcc
from pinsync.solve.demands import parse_needs
from pinsync.solve.model import Problem, Solution
from pinsync.solve.solver import solve


def with_cuda_compiler(solution: Solution, catalog: Catalog) -> Solution:
    """They are solved apart, since the base's torch may hold one of them in another series."""
    if not needs_nvcc(solution.releases):
        return solution
    compiler, versions = cuda_compiler(), solution.versions
    held = (versions[name] for name in compiler.wheels if name in versions)
    series = next(held, Version(compiler.series))
    lines = [f"{name}=={series.major}.{series.minor}.*" for name in compiler.wheels]
    lines += [f"{name}<{series.major}.{series.minor + 1}" for name in compiler.headers]
    needs = parse_needs(lines, "the CUDA compiler", catalog.platform)
    added = solve(Problem(needs, preferred=versions), catalog)
    return replace(solution, releases={**solution.releases, **added.releases})
