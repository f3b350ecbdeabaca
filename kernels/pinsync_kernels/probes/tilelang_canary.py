"""A small TileLang kernel that uses the tensor cores, for the case `canary/tilelang`."""

# mypy: disable-error-code="valid-type, no-untyped-def"

from typing import Any

import tilelang
import tilelang.language as T
import torch

from pinsync_kernels.api import Trial

SIZE = 64
SHAPE = (SIZE, SIZE)


def _program() -> Any:
    """It is traced here and not at import, so that an error in that counts as a failed build."""

    @T.prim_func
    def product(
        left: T.Tensor(SHAPE, "float16"),
        right: T.Tensor(SHAPE, "float16"),
        result: T.Tensor(SHAPE, "float32"),
    ):
        with T.Kernel(1, threads=128):
            left_tile = T.alloc_shared(SHAPE, "float16")
            right_tile = T.alloc_shared(SHAPE, "float16")
            sums = T.alloc_fragment(SHAPE, "float32")
            T.copy(left, left_tile)
            T.copy(right, right_tile)
            T.clear(sums)
            T.gemm(left_tile, right_tile, sums)
            T.copy(sums, result)

    return product


def trial() -> Trial:
    product = tilelang.compile(_program())
    left, right = (torch.randn(SHAPE, device="cuda", dtype=torch.float16) for _ in range(2))
    result = torch.empty(SHAPE, device="cuda")

    def launch() -> torch.Tensor:
        product(left, right, result)
        return result

    return Trial(launch, lambda: left.double() @ right.double(), [result])
