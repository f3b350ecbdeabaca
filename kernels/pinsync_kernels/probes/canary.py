"""Tiny kernels, one for each known compiler fault, so that a bad pair falls at once."""

from functools import partial
from importlib import import_module

import torch

from pinsync_kernels.api import Bounds, Case, Context, Probe, Trial

KERNELS = "pinsync_kernels.probes.canary_kernels"
SIZE = 128
DOUBLED = 100
EXACT = Bounds(relative_error=1e-9, cosine=0.9999999, why="Doubling a float is exact.")


def _build(kernel_name: str, _context: Context) -> Trial:
    kernel = getattr(import_module(KERNELS), kernel_name)(SIZE).compile()
    source = torch.randn(SIZE, device="cuda")
    result = torch.empty_like(source)

    def launch() -> torch.Tensor:
        kernel(source, result, DOUBLED)
        return result

    return Trial(launch, lambda: torch.cat([2 * source[:DOUBLED], source[DOUBLED:]]), [result])


PROBE = Probe(
    "canary",
    [
        Case("mixed-guard", partial(_build, "MixedGuard"), EXACT, deterministic=True),
        Case("plain-guard", partial(_build, "PlainGuard"), EXACT, deterministic=True),
    ],
    preload=[KERNELS],
)
