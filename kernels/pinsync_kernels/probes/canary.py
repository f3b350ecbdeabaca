"""Tiny kernels, for each compiler and each known fault, so that a bad stack falls at once."""

from collections.abc import Collection
from functools import partial
from importlib import import_module

import torch

from pinsync_kernels.api import Bounds, Case, Context, Probe, Trial

KERNELS = "pinsync_kernels.probes.canary_kernels"
SIZE = 128
DOUBLED = 100
EXACT = Bounds(relative_error=1e-9, cosine=0.9999999, why="Doubling a float is exact.")
FP32_SUMS = Bounds(1e-5, 0.9999999, "The inputs are exact, and 64 products are summed in FP32.")


def _build(kernel_name: str, _context: Context) -> Trial:
    kernel = getattr(import_module(KERNELS), kernel_name)(SIZE).compile()
    source = torch.randn(SIZE, device="cuda")
    result = torch.empty_like(source)

    def launch() -> torch.Tensor:
        kernel(source, result, DOUBLED)
        return result

    return Trial(launch, lambda: torch.cat([2 * source[:DOUBLED], source[DOUBLED:]]), [result])


def _build_in(module: str, _context: Context) -> Trial:
    trial: Trial = import_module(f"pinsync_kernels.probes.{module}").trial()
    return trial


def probe(members: Collection[str]) -> Probe:
    """`members` are named as the cases of the `import` probe are."""
    cases = []
    if "pair" in members:
        cases += [
            Case("mixed-guard", partial(_build, "MixedGuard"), EXACT, deterministic=True),
            Case("plain-guard", partial(_build, "PlainGuard"), EXACT, deterministic=True),
        ]
    for compiler in ("triton", "tilelang"):
        if compiler in members:
            build = partial(_build_in, f"{compiler}_canary")
            cases.append(Case(compiler, build, FP32_SUMS, deterministic=True))
    return Probe("canary", cases, preload=[KERNELS] if "pair" in members else [])
