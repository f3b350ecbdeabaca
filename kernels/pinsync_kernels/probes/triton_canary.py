"""A small Triton kernel that uses the tensor cores, for the case `canary/triton`."""

import torch
import triton
import triton.language as tl

from pinsync_kernels.api import Trial

SIZE = 64


@triton.jit
def product(left, right, result, size: tl.constexpr):  # type: ignore[no-untyped-def]
    steps = tl.arange(0, size)
    places = steps[:, None] * size + steps[None, :]
    tl.store(result + places, tl.dot(tl.load(left + places), tl.load(right + places)))


def trial() -> Trial:
    left, right = (torch.randn(SIZE, SIZE, device="cuda", dtype=torch.float16) for _ in range(2))
    result = torch.empty(SIZE, SIZE, device="cuda")

    def launch() -> torch.Tensor:
        product[(1,)](left, right, result, SIZE)
        return result

    return Trial(launch, lambda: left.double() @ right.double(), [result])
