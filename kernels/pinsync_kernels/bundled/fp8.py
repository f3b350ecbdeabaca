"""Block-scaled FP8 (E4M3), as W8A8 checkpoints store it. Needs only torch."""

from dataclasses import dataclass

import torch

BLOCK = 128
E4M3_MAX = 448.0


@dataclass(frozen=True)
class Fp8Matrix:
    """Each FP32 scale covers `block_rows` rows and 128 columns of `values`."""

    values: torch.Tensor
    scales: torch.Tensor
    block_rows: int

    def __post_init__(self) -> None:
        rows, columns = self.values.shape
        if self.scales.shape != (rows / self.block_rows, columns / BLOCK):
            raise ValueError(f"the scales do not fit a {rows} x {columns} matrix")

    def dequantize(self) -> torch.Tensor:
        scales = self.scales.repeat_interleave(self.block_rows, 0).repeat_interleave(BLOCK, 1)
        return self.values.double() * scales.double()


def quantize_activations(matrix: torch.Tensor) -> Fp8Matrix:
    return _quantize(matrix, block_rows=1)


def quantize_weight(matrix: torch.Tensor) -> Fp8Matrix:
    return _quantize(matrix, block_rows=BLOCK)


def _quantize(matrix: torch.Tensor, block_rows: int) -> Fp8Matrix:
    rows, columns = matrix.shape
    if rows % block_rows or columns % BLOCK:
        raise ValueError(f"{rows} x {columns} is not made of whole {block_rows} x {BLOCK} blocks")
    blocks = matrix.float().reshape(rows // block_rows, block_rows, columns // BLOCK, BLOCK)
    scales = blocks.abs().amax((1, 3), keepdim=True).clamp(min=1e-12) / E4M3_MAX
    values = (blocks / scales).to(torch.float8_e4m3fn)
    return Fp8Matrix(values.reshape(rows, columns), scales.squeeze((1, 3)), block_rows)
