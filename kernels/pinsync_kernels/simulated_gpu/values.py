"""What is known of each tensor's values. It goes by storage, so views share it.

A small tensor holds what the CPU has computed. A large one is left unwritten, and a short sample
stands for its values. Whatever a sample or a kernel may have touched is made up.
"""

import functools
from dataclasses import dataclass
from weakref import WeakKeyDictionary

import torch

from pinsync_kernels.harness import ledger
from pinsync_kernels.simulated_gpu import factories
from pinsync_kernels.simulated_gpu.memory import CPU, on_host, whole_storage

# Lengths, tables and masks decide what is compiled. Activations seldom do, and cost more.
MOST_INTEGERS = 1 << 20
MOST_FLOATS = 1 << 16
# Beyond this, even a tensor that has to be read gets one value for all its elements.
MOST_REPEATED = 1 << 24
# No power of two, so that the rows of a tensor differ.
SAMPLE_SIZE = 8 * 31


@dataclass
class _Contents:
    is_made_up: bool = False
    # Allocated, and not yet written.
    is_blank: bool = False
    # Stands for memory that is left unwritten.
    sample: torch.Tensor | None = None
    launches_before: int = 0


_known: WeakKeyDictionary[torch.UntypedStorage, _Contents] = WeakKeyDictionary()


def is_small(tensor: torch.Tensor) -> bool:
    most = MOST_FLOATS if tensor.is_floating_point() else MOST_INTEGERS
    return bool(tensor.numel() <= most)


def is_made_up(tensor: torch.Tensor) -> bool:
    contents = _settled(tensor)
    return bool(contents and contents.is_made_up and tensor.numel())


def is_in_memory(tensor: torch.Tensor) -> bool:
    """Whether its memory holds its values, so that a write to a part of it makes sense."""
    contents = _known.get(tensor.untyped_storage())
    return contents is None or contents.sample is None


def readable(tensor: torch.Tensor) -> torch.Tensor:
    """Its values on the host: its own memory, or else its sample over and over."""
    contents = _settled(tensor)
    if contents is None or contents.sample is None:
        return on_host(tensor)
    return _repeated(sample_of(tensor), tensor.shape)


def sample_of(tensor: torch.Tensor) -> torch.Tensor:
    contents = _settled(tensor)
    if contents and contents.sample is not None:
        is_same_type = contents.sample.dtype == tensor.dtype
        return contents.sample if is_same_type else usual_sample(tensor.dtype)
    if not tensor.numel():
        return usual_sample(tensor.dtype)
    host = on_host(tensor).detach()
    if host.numel() > MOST_INTEGERS or not host.is_contiguous():
        # A row is enough, and flattening it all would write every page.
        host = host[(0,) * (host.dim() - 1)][:SAMPLE_SIZE]
    flat = host.reshape(-1)
    return _repeated(flat[:: max(1, len(flat) // SAMPLE_SIZE)][:SAMPLE_SIZE], (SAMPLE_SIZE,))


@functools.cache
def usual_sample(dtype: torch.dtype) -> torch.Tensor:
    """For values of which nothing is known: no float is zero, and any integer is a valid index."""
    if dtype == torch.bool:
        # A mask that keeps everything, since many operations refuse an empty tensor.
        return factories.ones(SAMPLE_SIZE, dtype=dtype, device=CPU)
    if dtype.is_floating_point and "float4" not in str(dtype):
        return factories.linspace(0.25, 1.0, SAMPLE_SIZE, dtype=torch.float32, device=CPU).to(dtype)
    return factories.zeros(SAMPLE_SIZE * dtype.itemsize, dtype=torch.uint8, device=CPU).view(dtype)


def mark_blank(tensor: torch.Tensor) -> None:
    _known[tensor.untyped_storage()] = _Contents(is_blank=True, launches_before=_launches())


def mark_written(tensor: torch.Tensor, *, is_made_up: bool) -> None:
    """The tensor's memory has been given its values."""
    storage = tensor.untyped_storage()
    before = _known.get(storage)
    if before and not before.is_blank and not _covers_its_storage(tensor):
        before.is_made_up |= is_made_up
    else:
        _known[storage] = _Contents(is_made_up, launches_before=_launches())


def mark_sampled(tensor: torch.Tensor, sample: torch.Tensor) -> None:
    """The tensor's values are like the sample's."""
    contents = _known.get(tensor.untyped_storage())
    if contents and not contents.is_blank and not _covers_its_storage(tensor):
        contents.is_made_up = True
        return
    contents = _known[tensor.untyped_storage()] = _Contents(True, False, sample, _launches())
    _write_if_small(tensor, contents)


def copy_knowledge(source: torch.UntypedStorage, copy: torch.UntypedStorage) -> None:
    if source in _known:
        _known[copy] = _Contents(**vars(_known[source]))


def _settled(tensor: torch.Tensor) -> _Contents | None:
    """Brought up to date for a read. None for a tensor that was made outside the simulation."""
    contents = _known.get(tensor.untyped_storage())
    if contents is None:
        return None
    if contents.is_blank:
        contents.is_blank, contents.is_made_up = False, True
        if tensor.is_floating_point():
            contents.sample = usual_sample(tensor.dtype)
            _write_if_small(tensor, contents)
    elif tensor.is_cuda and contents.launches_before != _launches() and not contents.is_made_up:
        contents.is_made_up = _may_be_an_output(tensor)
    contents.launches_before = _launches()
    return contents


def _may_be_an_output(tensor: torch.Tensor) -> bool:
    """Which tensors a kernel writes is unknown. Integers are inputs, unless they are cleared."""
    if tensor.is_floating_point():
        return True
    whole = whole_storage(tensor)
    if not is_small(whole):
        return True
    as_bytes = whole.view(torch.uint8)
    is_all_zeros, is_all_minus_ones = not as_bytes.any(), bool((as_bytes == 0xFF).all())
    return is_all_zeros or is_all_minus_ones


def _write_if_small(tensor: torch.Tensor, contents: _Contents) -> None:
    whole = whole_storage(tensor)
    if is_small(whole) and contents.sample is not None:
        whole.view(torch.uint8).copy_(_repeated(contents.sample, whole.shape).view(torch.uint8))
        contents.sample = None


def _covers_its_storage(tensor: torch.Tensor) -> bool:
    return bool(tensor.numel() * tensor.element_size() >= tensor.untyped_storage().nbytes())


def _repeated(sample: torch.Tensor, shape: tuple[int, ...]) -> torch.Tensor:
    count = torch.Size(shape).numel()
    if count > MOST_REPEATED:
        return sample[0].expand(shape)
    # As bytes, since the CPU cannot copy every type.
    row = factories.empty_like(sample, memory_format=torch.contiguous_format).copy_(sample)
    repeated = row.view(torch.uint8).repeat(count // len(sample) + 1).view(sample.dtype)
    return repeated[:count].view(shape)


def _launches() -> int:
    return ledger.current().launch_count
