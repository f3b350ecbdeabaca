"""Times each bundled kernel beside FA4's or QuACK's, at one large shape, on this machine's GPU.

Run it with a Python that has the pair, flash-attn-4 and a CUDA build of torch:

    PYTHONPATH=kernels python benchmarks/kernels.py
"""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from importlib.metadata import version
from typing import NamedTuple

import torch
from flash_attn.cute import flash_attn_func
from quack.gemm import gemm
from quack.gemm_w4 import gemm_w4a16, prepare_w4_weight

from pinsync_kernels.bundled import fp4, trials
from pinsync_kernels.harness.timing import time_launch

# (batches, queries, keys, heads, KV heads). The decode batch fills the GPU without split-KV,
# which FA4 lacks on sm_90.
PREFILL = (4, 4096, 4096, 32, 8)
DECODE = (16, 1, 16384, 32, 8)
HEAD_DIM = 128
M, N, K = 4096, 4096, 8192
# (tile M, tile N, cluster M, cluster N)
QUACK_FP8_TILES = ((128, 256, 2, 1), (256, 128, 1, 2), (128, 128, 2, 1))

Launch = Callable[[], object]


class Contest(NamedTuple):
    name: str
    ours: Launch
    rival: str
    # The fastest of these counts.
    theirs: Sequence[Launch]


def fa4(shape: Sequence[int], causal: bool) -> Launch:
    batches, queries, keys, heads, kv_heads = shape
    q = random(batches, queries, heads, HEAD_DIM)
    k, v = (random(batches, keys, kv_heads, HEAD_DIM) for _ in range(2))
    return partial(flash_attn_func, q, k, v, causal=causal)


def quack_fp8() -> list[Launch]:
    a, b = (random(1, rows, K).to(torch.float8_e4m3fn) for rows in (M, N))
    return [partial(gemm, a, b, random(1, M, N), None, None, *tile) for tile in QUACK_FP8_TILES]


def quack_w4a16(format: fp4.Format) -> Launch:
    weight, name = fp4.quantize(random(N, K), format), format.name.lower()
    pairs = weight.codes[:, ::2] | weight.codes[:, 1::2] << 4
    packed = prepare_w4_weight(pairs, weight.scales, wformat=name)
    return partial(gemm_w4a16, random(M, K), *packed, wformat=name)


def contests() -> Iterator[Contest]:
    for name, shape, causal, options in (
        ("attention", PREFILL, False, {}),
        ("attention, causal", PREFILL, True, {}),
        ("attention, relative bias", PREFILL, True, {"bias_extent": 1024}),
        ("attention, split-KV decode", DECODE, True, {"splits": 4}),
    ):
        ours = trials.attention_trial(shape, head_dim=HEAD_DIM, causal=causal, **options)
        yield Contest(name, ours.launch, "FA4", [fa4(shape, causal)])
    for name, splits in (("block FP8", 1), ("block FP8, split-K", 4)):
        yield Contest(name, trials.fp8_trial((M, N, K), splits=splits).launch, "QuACK", quack_fp8())
    for format in (fp4.MXFP4, fp4.NVFP4):
        ours = trials.w4a16_trial((M, N, K), format=format.name)
        yield Contest(f"W4A16 {format.name}", ours.launch, "QuACK", [quack_w4a16(format)])


def random(*shape: int) -> torch.Tensor:
    return torch.randn(shape, dtype=torch.bfloat16, device="cuda")


def microseconds(launch: Launch) -> float:
    launch()
    figures = time_launch(launch, lock=None)
    if not figures:
        raise SystemExit("The host was too busy to time a launch.")
    return figures["time_us"]


def main() -> None:
    packages = ("nvidia-cutlass-dsl", "quack-kernels", "flash-attn-4", "torch")
    print(torch.cuda.get_device_name(), *(f"{name} {version(name)}" for name in packages), sep=", ")
    torch.manual_seed(0)
    for name, launch, rival, launches in contests():
        ours, theirs = microseconds(launch), min(map(microseconds, launches))
        print(f"{name:28} {ours:7.0f} us   {rival:5} {theirs:7.0f} us   {ours / theirs:.2f}x")


if __name__ == "__main__":
    main()
