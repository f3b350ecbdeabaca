"""What the published kernels should compute, in plain torch and float64."""

import torch

E2M1_MAGNITUDES = (0.0, 0.5, 1.0, 1.5, 2.0, 3.0, 4.0, 6.0)


def attention(q: torch.Tensor, k: torch.Tensor, v: torch.Tensor, causal: bool) -> torch.Tensor:
    """On (..., length, heads, dim). The last query sees the last key, as in FlashAttention."""
    group = q.shape[-2] // k.shape[-2]
    k, v = (tensor.double().repeat_interleave(group, dim=-2) for tensor in (k, v))
    scores = torch.einsum("...qhd,...khd->...hqk", q.double(), k) / q.shape[-1] ** 0.5
    if causal:
        queries, keys = scores.shape[-2:]
        future = torch.ones(queries, keys, dtype=torch.bool, device=q.device).triu(
            keys - queries + 1
        )
        scores = scores.masked_fill(future, -torch.inf)
    return torch.einsum("...hqk,...khd->...qhd", scores.softmax(dim=-1), v)


def attention_gradients(
    q: torch.Tensor, k: torch.Tensor, v: torch.Tensor, upstream: torch.Tensor, causal: bool
) -> tuple[torch.Tensor, ...]:
    q, k, v = (tensor.detach().double().requires_grad_() for tensor in (q, k, v))
    return tuple(torch.autograd.grad(attention(q, k, v, causal), (q, k, v), upstream.double()))


def unpack_fp4(packed: torch.Tensor) -> torch.Tensor:
    """Two E2M1 values from each byte, the low half first."""
    codes = torch.stack([packed & 0xF, packed >> 4], dim=-1).flatten(-2).long()
    magnitudes = torch.tensor(E2M1_MAGNITUDES, dtype=torch.float64, device=packed.device)
    return torch.cat([magnitudes, -magnitudes])[codes]


def dequantize(values: torch.Tensor, scales: torch.Tensor) -> torch.Tensor:
    """Each scale covers one run of its row. Bytes are packed FP4."""
    values = unpack_fp4(values) if values.dtype == torch.uint8 else values.double()
    block = values.shape[-1] // scales.shape[-1]
    return values * scales.float().double().repeat_interleave(block, dim=-1)
