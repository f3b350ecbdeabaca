"""The simulated GPU's memory. It is the host's, and costs nothing until it is written to."""

import mmap
import weakref
from collections.abc import Sequence
from dataclasses import dataclass

import torch

from pinsync_kernels.simulated_gpu import factories
from pinsync_kernels.simulated_gpu.dlpack import relabelled

CPU = torch.device("cpu")
GPU = torch.device("cuda", 0)
# The system is not asked to promise pages that will mostly stay untouched.
_MAP_NORESERVE = 0x4000
_FLAGS = mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS | _MAP_NORESERVE
# torch's allocator hands out multiples of this.
_BLOCK_BYTES = 512
_LARGEST_ORDINARY_BYTES = 1 << 24


@dataclass
class Usage:
    """What torch's allocator would count."""

    current_bytes: int = 0
    peak_bytes: int = 0
    allocations: int = 0

    def add(self, size: int) -> None:
        self.current_bytes += size
        self.peak_bytes = max(self.peak_bytes, self.current_bytes)
        self.allocations += size > 0


USAGE = Usage()
_pinned: weakref.WeakSet[torch.UntypedStorage] = weakref.WeakSet()


def pinned(tensor: torch.Tensor, *_device: object) -> torch.Tensor:
    _pinned.add(tensor.untyped_storage())
    return tensor


def is_pinned(tensor: torch.Tensor, *_device: object) -> bool:
    return tensor.untyped_storage() in _pinned


def allocate(
    shape: Sequence[int], stride: Sequence[int], dtype: torch.dtype, device: torch.device
) -> torch.Tensor:
    """Filled with zeros. As all of this module, it needs the dispatch mode to be off."""
    size = span(shape, stride) * dtype.itemsize
    if device.type == "cpu" and size <= _LARGEST_ORDINARY_BYTES:
        storage = factories.zeros(size, dtype=torch.uint8, device=CPU).untyped_storage()
        return factories.empty(0, dtype=dtype, device=CPU).set_(storage, 0, shape, stride)
    rounded = -(-size // _BLOCK_BYTES) * _BLOCK_BYTES
    pages = mmap.mmap(-1, rounded or _BLOCK_BYTES, _FLAGS)
    flat = factories.frombuffer(pages, dtype=torch.uint8)[: size or dtype.itemsize]
    if device.type == "cuda":
        USAGE.add(rounded)
        weakref.finalize(pages, USAGE.add, -rounded).atexit = False
        flat = relabelled(flat)
    relaid: torch.Tensor = torch.ops.aten.as_strided.default._op_dk(
        torch._C.DispatchKey.CPU, flat.view(dtype), shape, stride, 0
    )
    return relaid


def on_host(tensor: torch.Tensor) -> torch.Tensor:
    """The same memory, as a tensor that the CPU's operators take."""
    if not tensor.is_cuda:
        return tensor
    storage = tensor.untyped_storage()
    same = torch._C._construct_storage_from_data_pointer(storage.data_ptr(), CPU, storage.nbytes())
    layout = tensor.storage_offset(), tensor.shape, tensor.stride()
    return factories.empty(0, dtype=tensor.dtype, device=CPU).set_(same, *layout)


def whole_storage(tensor: torch.Tensor) -> torch.Tensor:
    """All the memory that the tensor is a view of, flat and on the host."""
    host = on_host(tensor).detach()
    return host.as_strided((host.untyped_storage().nbytes() // host.element_size(),), (1,), 0)


def span(shape: Sequence[int], stride: Sequence[int]) -> int:
    """In elements."""
    if not all(shape):
        return 0
    return 1 + sum((size - 1) * step for size, step in zip(shape, stride, strict=True))
