"""W8A8 GEMM with FP8 inputs, a scale for each block of 128 along K, and a BF16 result."""

import math
from functools import cache, partial
from typing import NamedTuple

import cutlass
import torch
from cuda.bindings.driver import CUstream
from cutlass import BFloat16, Float8E4M3FN, Float32, Int32, const_expr, cute
from quack import layout_utils

from pinsync_kernels.bundled import mma, pipeline, ptx
from pinsync_kernels.bundled.compiling import Launcher, aligned, compile_kernel, unaligned
from pinsync_kernels.bundled.fp8 import BLOCK, Fp8Matrix


class Operand(NamedTuple):
    matrix: cute.Tensor
    scales: cute.Tensor
    shared: cute.Tensor
    # Which tile of the matrix's rows this block multiplies.
    tile: Int32


class BlockFp8Gemm:
    """A tile is one weight block wide and deep, so that each step has one weight scale."""

    tile_m = 128
    warps = (2, 4)
    # 96 KB, within sm_120's limit.
    stages = 3

    def __init__(self, splits: int) -> None:
        self.splits = splits
        self.tile = (self.tile_m, BLOCK)
        self.threads = math.prod(self.warps) * cute.arch.WARP_SIZE

    @cute.jit
    def __call__(
        self,
        a: cute.Tensor,  # (M, K)
        a_scales: cute.Tensor,  # (M, K / 128)
        b: cute.Tensor,  # (N, K)
        b_scales: cute.Tensor,  # (N / 128, K / 128)
        out: cute.Tensor,  # (M, N)
        stream: CUstream,
    ) -> None:
        self.multiply(a, a_scales, b, b_scales, out).launch(
            grid=(*cute.ceil_div(out.shape, self.tile), self.splits),
            block=(self.threads, 1, 1),
            stream=stream,
        )

    @cute.kernel
    def multiply(
        self,
        a: cute.Tensor,
        a_scales: cute.Tensor,
        b: cute.Tensor,
        b_scales: cute.Tensor,
        out: cute.Tensor,
    ) -> None:
        row_tile, column_tile, split = cute.arch.block_idx()
        allocate = partial(pipeline.allocate_stages, cutlass.utils.SmemAllocator(), Float8E4M3FN)
        left = Operand(a, a_scales, allocate((self.tile_m, BLOCK), self.stages), row_tile)
        right = Operand(b, b_scales, allocate((BLOCK, BLOCK), self.stages), column_tile)

        tiled_mma = mma.make_mma(Float8E4M3FN, self.warps)
        total = mma.make_accumulator(tiled_mma, self.tile)
        places = mma.accumulator_places(tiled_mma, self.tile, (row_tile, column_tile))

        first, last = pipeline.split_range(a.shape[1] // BLOCK, split, self.splits)
        fetch = partial(self.fetch, left, right)
        consume = partial(self.consume, tiled_mma, left, right, places, total)
        pipeline.run_pipeline(first, last, self.stages, fetch, consume)

        write = ptx.atomic_add_bf16x2 if const_expr(self.splits > 1) else mma.store_pair
        mma.write_tile(total, places, out, write)

    def fetch(self, left: Operand, right: Operand, block: Int32, stage: Int32) -> None:
        for matrix, _, shared, tile in (left, right):
            pipeline.fetch_tile(matrix, (tile, block), shared[None, None, stage], self.threads)

    def consume(
        self,
        tiled_mma: cute.TiledMma,
        left: Operand,
        right: Operand,
        places: cute.Tensor,
        total: cute.Tensor,
        block: Int32,
        stage: Int32,
    ) -> None:
        # The scales are asked for first, so that they arrive while the tensor cores work.
        last_row = left.matrix.shape[0] - 1
        rows = [cutlass.min(places[i, 0][0], last_row) for i in range(cute.size(places, mode=[0]))]
        row_scales = [left.scales[row, block] for row in rows]
        weight_scale = right.scales[right.tile, block]

        product = mma.make_accumulator(tiled_mma, self.tile)
        a, b = left.shared[None, None, stage], right.shared[None, None, stage]
        mma.multiply_tiles(tiled_mma, product, a, b)

        totals, products = map(layout_utils.reshape_acc_to_mn, (total, product))
        for i, row_scale in enumerate(row_scales):
            scaled = products[i, None].load() * (row_scale * weight_scale)
            totals[i, None].store(totals[i, None].load() + scaled)


@cache
def _compile(splits: int) -> Launcher:
    m, n, k = cute.sym_int(), cute.sym_int(divisibility=BLOCK), cute.sym_int(divisibility=BLOCK)
    n_blocks, k_blocks = cute.sym_int(), cute.sym_int()
    return compile_kernel(
        BlockFp8Gemm(splits),
        aligned(Float8E4M3FN, m, k),
        unaligned(Float32, m, k_blocks),
        aligned(Float8E4M3FN, n, k),
        unaligned(Float32, n_blocks, k_blocks),
        aligned(BFloat16, m, n),
    )


def fp8_gemm(
    activations: Fp8Matrix, weight: Fp8Matrix, out: torch.Tensor, *, splits: int = 1
) -> torch.Tensor:
    """Fills `out` with activations @ weight.T.

    With `splits`, parts of K are added into `out` by BF16 atomics in whatever order they finish,
    so the last bit can differ between launches.
    """
    if (activations.block_rows, weight.block_rows) != (1, BLOCK):
        raise ValueError(f"activations need a scale for each row, and weights for {BLOCK} rows")
    if splits > 1:
        out.zero_()
    _compile(splits)(activations.values, activations.scales, weight.values, weight.scales, out)
    return out
