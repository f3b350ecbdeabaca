"""Tensors like the recorded ones, with seeded values and made-up page tables."""

import math
import re
from typing import Any

import torch

from pinsync_kernels.calls.imports import Gone
from pinsync_kernels.calls.recorder.tensors import LENGTHS, PAGE_TABLE, STARTS

# A cache is cut to this, so that several cases fit on one GPU.
CACHE_BYTES = 32 << 20
FEWEST_PAGES = 64

_SCRATCH = re.compile(r"workspace|semaphore|counter|lock(s|$)|barrier", re.IGNORECASE)
_SPLITS = re.compile(r"(^|_)splits(_|$)", re.IGNORECASE)
_SCALES = re.compile(r"scale|(^|_)sf", re.IGNORECASE)
# Moderate and finite both as E8M0 and as E4M3.
_SCALE_BYTES = (120, 127)


def dtype_named(name: str) -> torch.dtype:
    dtype = getattr(torch, name, None)
    if not isinstance(dtype, torch.dtype):
        raise Gone(f"this torch has no type {name}")
    return dtype


def fewer_pages(caches: list[dict[str, Any]]) -> int | None:
    """A number of pages for all of a call's caches, if they are worth cutting to it."""
    counts = {cache["shape"][0] for cache in caches}
    if len(counts) != 1:
        return None
    page_bytes = max(cache["stride"][0] * dtype_named(cache["tensor"]).itemsize for cache in caches)
    pages = max(FEWEST_PAGES, CACHE_BYTES // max(page_bytes, 1))
    return pages if 2 * pages < counts.pop() else None


def make_tensor(spec: dict[str, Any], name: str, seed: int, pages: int | None) -> torch.Tensor:
    """`pages` is how many the call's caches have. It replaces a cache's recorded number."""
    dtype, device = dtype_named(spec["tensor"]), spec["device"]
    shape, stride, offset = list(spec["shape"]), spec["stride"], spec.get("offset", 0)
    if spec.get("paged") and pages:
        shape[0] = pages
    span = 1 + sum((size - 1) * step for size, step in zip(shape, stride, strict=True))
    storage = torch.empty(offset + span * all(shape), dtype=dtype, device=device)
    tensor = storage.as_strided(shape, stride, offset)
    if dtype.is_floating_point or dtype.itemsize == 1:
        _fill_data(storage, name, torch.Generator(device).manual_seed(seed))
    else:
        storage.zero_()
        _assign(tensor, _integers(spec, name, pages))
    return tensor.detach().requires_grad_(spec.get("requires_grad", False))


def _fill_data(storage: torch.Tensor, name: str, generator: torch.Generator) -> None:
    dtype = storage.dtype
    if _SCRATCH.search(name):
        storage.view(torch.uint8).zero_()
    elif dtype.is_floating_point and not re.search("e8m0|float4", str(dtype)):
        values = torch.randn(storage.shape, generator=generator, device=storage.device)
        storage.copy_(values.abs_().add_(0.5) if _SCALES.search(name) else values)
    else:
        is_scale = "e8m0" in str(dtype) or _SCALES.search(name)
        low, high = (0, 2) if dtype == torch.bool else _SCALE_BYTES if is_scale else (0, 256)
        storage.view(torch.uint8).random_(low, high, generator=generator)


def _integers(spec: dict[str, Any], name: str, pages: int | None) -> torch.Tensor | None:
    """Lengths that could not be read are ones. None leaves zeros, which index anything."""
    shape, device = spec["shape"], spec["device"]
    if "values" in spec:
        values = [value for item in spec["values"] for value in _unrolled(item)]
        return torch.tensor(values, dtype=torch.int64, device=device).reshape(shape)
    counting = torch.arange(math.prod(shape), device=device).reshape(shape)
    if STARTS.search(name):
        return counting
    if LENGTHS.search(name) or _SPLITS.search(name):
        return torch.ones_like(counting)
    # Backwards, so that a kernel that ignored the table would read other pages.
    return pages - 1 - counting % pages if pages and PAGE_TABLE.search(name) else None


def _unrolled(item: int | dict[str, int]) -> list[int]:
    if isinstance(item, int):
        return [item]
    return [item["first"] + index * item["step"] for index in range(item["count"])]


def _assign(tensor: torch.Tensor, values: torch.Tensor | None) -> None:
    if values is not None:
        # An expanded axis has one place for all its elements.
        once = tuple(slice(None if step else 1) for step in tensor.stride())
        tensor[once].copy_(values[once])
