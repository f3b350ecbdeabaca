"""Compiles the copy of FA4 inside the sglang wheel, with a relative bias."""

import sys
from importlib.util import find_spec, module_from_spec
from types import SimpleNamespace

import torch


def relative_bias():
    # These modules import the whole server, which is not installed. FA4 needs one answer.
    for name in ("sglang", "sglang.kernels", "sglang.kernels.ops", "sglang.kernels.ops.attention"):
        sys.modules[name] = module_from_spec(find_spec(name))
    sys.modules["sglang.kernels.jit.utils"] = SimpleNamespace(is_arch_support_pdl=lambda: True)
    from sglang.kernels.ops.attention.flash_attn.cute.interface import _flash_attn_fwd

    def random(*shape):
        return torch.randn(*shape, dtype=torch.bfloat16, device="cuda")

    k, v = random(1, 2048, 8, 128), random(1, 2048, 8, 128)
    for queries in (512, 1):  # Prefill and decode compile different kernels.
        q, bias = random(1, queries, 8, 128), random(1, queries, 8, 1024)
        _flash_attn_fwd(q, k, v, causal=True, rel_bias=bias)
