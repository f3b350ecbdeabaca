"""A tensor's structure. Of all values, only lengths are read."""

import contextlib
import ctypes
import re
import sys
from collections.abc import Iterator
from typing import Any

from .sources import Indescribable

# What a tensor of integers holds is known only by its name.
STARTS = re.compile(r"(^|_)(cu_\w*(lens?|lengths?)|indptr|start_loc|offsets)(_|$)", re.IGNORECASE)
LENGTHS = re.compile(r"seqlens?|seqused|(^|_)(lens|lengths)(_|$)", re.IGNORECASE)
PAGE_TABLE = re.compile(r"(page|block)_?(tables?|indices|ids)|kv_indices$", re.IGNORECASE)
# Until a kernel has written to it, such a tensor holds what was in its memory, which may be tokens.
_OUTPUT = re.compile(r"(^|_)(out|output|dst|dest)(_|$)", re.IGNORECASE)
_CACHE = re.compile(r"^([kv]|kv|key|value)(_buffer)?$|cache|pool", re.IGNORECASE)

MOST_VALUES = 16_384
_SHORTEST_RUN = 8
_ALIGNMENT = 16
_RELAXED_CAPTURE = 2


def describe_tensor(
    tensor: Any, name: str, has_page_table: bool, is_an_input: bool = True
) -> dict[str, Any]:
    torch = sys.modules["torch"]
    if tensor.layout != torch.strided or any(type(size) is not int for size in tensor.shape):
        raise Indescribable("is a sparse or symbolic tensor")
    shape, stride = list(tensor.shape), list(tensor.stride())
    width = tensor.element_size()
    holds_lengths = is_an_input and is_length(name) and not _OUTPUT.search(name)
    optional = {
        "offset": tensor.storage_offset() * width % _ALIGNMENT // width,
        "requires_grad": tensor.requires_grad,
        "paged": has_page_table and _is_cache(name, stride),
        "values": in_runs(_lengths(tensor) or []) if holds_lengths else None,
    }
    return {
        "tensor": str(tensor.dtype).removeprefix("torch."),
        "device": "cpu" if tensor.device.type == "cpu" else "cuda",
        "shape": shape,
        "stride": stride,
        **{key: value for key, value in optional.items() if value},
    }


def is_length(name: str) -> bool:
    return bool(STARTS.search(name) or LENGTHS.search(name))


def in_runs(values: list[int]) -> list[int | dict[str, int]]:
    """A warm-up's thousand equal lengths take one item, so that the file can be read."""
    items: list[int | dict[str, int]] = []
    start = 0
    while start < len(values):
        first, count = values[start], 1
        step = values[start + 1] - first if start + 1 < len(values) else 0
        while start + count < len(values) and values[start + count] == first + count * step:
            count += 1
        is_run = count >= _SHORTEST_RUN
        items.append({"first": first, "step": step, "count": count} if is_run else first)
        start += count if is_run else 1
    return items


def _is_cache(name: str, stride: list[int]) -> bool:
    """Whether its first axis counts pages, and no stride depends on their number."""
    return bool(_CACHE.search(name)) and len(stride) > 2 and stride[0] == max(stride)


def _lengths(tensor: Any) -> list[int] | None:
    torch = sys.modules["torch"]
    if tensor.dtype not in (torch.int32, torch.int64) or tensor.numel() > MOST_VALUES:
        return None
    if type(tensor) is not torch.Tensor or tensor.is_meta:
        return None
    if not tensor.is_cuda:
        return list(tensor.flatten().tolist())
    # A read would end the capture with an error.
    if torch.cuda.is_current_stream_capturing():
        return None
    with _sparing_other_captures():
        return list(tensor.cpu().flatten().tolist())


@contextlib.contextmanager
def _sparing_other_captures() -> Iterator[None]:
    """By default, one thread's wait for the GPU also ends the graph that another is capturing."""
    try:
        exchange = ctypes.CDLL("libcuda.so.1").cuThreadExchangeStreamCaptureMode
    except OSError:
        # The GPU is not NVIDIA's, or is simulated.
        yield
        return
    mode = ctypes.c_int(_RELAXED_CAPTURE)
    exchange(ctypes.byref(mode))
    try:
        yield
    finally:
        exchange(ctypes.byref(mode))
