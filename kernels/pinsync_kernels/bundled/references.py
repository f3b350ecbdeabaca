"""What the kernels must compute, in plain torch and float64, from the same quantized inputs."""

import math

import torch

from pinsync_kernels.bundled.fp4 import Fp4Weight
from pinsync_kernels.bundled.fp8 import Fp8Matrix


def attention(
    q: torch.Tensor,
    k: torch.Tensor,
    v: torch.Tensor,
    *,
    causal: bool = False,
    bias: torch.Tensor | None = None,
) -> torch.Tensor:
    """Attention over (batch, position, head, dim), with the last query beside the last key.

    `bias[head, distance]` is added to the scores of keys that lie that far from the query, on
    either side; keys beyond the table get none. A query that sees no key gives zeros.
    """
    k, v = (each.double().repeat_interleave(q.shape[2] // k.shape[2], 2) for each in (k, v))
    scores = torch.einsum("bqhd,bkhd->bhqk", q.double(), k) / math.sqrt(q.shape[3])
    queries, keys = (torch.arange(-each.shape[1], 0, device=q.device) for each in (q, k))
    behind = queries[:, None] - keys
    if bias is not None:
        table = torch.nn.functional.pad(bias.double(), (0, 1))
        scores += table[:, behind.abs().clamp(max=bias.shape[1])]
    weights = scores.masked_fill((behind < 0) & causal, -math.inf).softmax(3)
    return torch.einsum("bhqk,bkhd->bqhd", weights.masked_fill((behind < 0) & causal, 0), v)


def fp8_gemm(activations: Fp8Matrix, weight: Fp8Matrix) -> torch.Tensor:
    return activations.dequantize() @ weight.dequantize().T


def w4a16_gemm(activations: torch.Tensor, weight: Fp4Weight) -> torch.Tensor:
    return activations.double() @ weight.dequantize().T
