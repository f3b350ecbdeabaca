"""Lets host code that expects a GPU get as far as the compiler on a machine with none."""

import contextlib
import ctypes
from collections.abc import Iterator
from pathlib import Path
from types import SimpleNamespace
from typing import Any
from unittest import mock

import torch
from torch._subclasses import fake_tensor

from pinsync_kernels.targets import Target

L2_CACHE_BYTES = 50 << 20
MEMORY_BYTES = 80 << 30
# c10::impl::device_guard_impl_registry, which starts with the CPU's entry and then CUDA's.
DEVICE_GUARDS = "_ZN3c104impl26device_guard_impl_registryE"

# What a fake tensor raises when it is asked for its values.
NO_VALUES = (fake_tensor.DataDependentOutputException, fake_tensor.DynamicOutputShapeException)


class _FakeMode(fake_tensor.FakeTensorMode):
    # torch works this out from `torch.cuda.is_available`, which is about to say yes.
    avoid_device_init = True


def answer_for(target: Target) -> None:
    """Answers the DSL's questions to the driver from the table of targets."""
    from cutlass.utils import HardwareInfo

    def active_clusters(_self: object, cluster_size: int, stream: object = None) -> int:
        return target.multiprocessors // cluster_size

    HardwareInfo.__init__ = _nothing
    HardwareInfo.get_max_active_clusters = active_clusters
    HardwareInfo.get_device_multiprocessor_count = lambda _self: target.multiprocessors
    HardwareInfo.get_l2_cache_size_in_bytes = lambda _self: L2_CACHE_BYTES


@contextlib.contextmanager
def fake_gpu(target: Target) -> Iterator[None]:
    """Inside, torch seems to have the target's GPU, and tensors have shapes but no values."""
    with (
        _lent_device_guard(),
        mock.patch.multiple(torch.cuda, **_cuda_answers(target)),
        mock.patch.object(fake_tensor, "init_gpu_context", _nothing, create=True),
        _FakeMode(allow_non_fake_inputs=True),
    ):
        yield


@contextlib.contextmanager
def _lent_device_guard() -> Iterator[None]:
    """Indexing a tensor switches to its device, which torch's CPU build cannot do for CUDA.

    The CPU's guard does nothing, which is all that a fake tensor needs.
    """
    library = ctypes.CDLL(str(Path(torch.__file__).parent / "lib" / "libc10.so"))
    guards = (ctypes.c_void_p * 2).in_dll(library, DEVICE_GUARDS)
    own, guards[1] = guards[1], guards[0]
    try:
        yield
    finally:
        guards[1] = own


def _cuda_answers(target: Target) -> dict[str, Any]:
    major, minor = target.capability
    properties = SimpleNamespace(
        name=target.name,
        major=major,
        minor=minor,
        multi_processor_count=target.multiprocessors,
        shared_memory_per_block_optin=target.shared_memory_bytes,
        L2_cache_size=L2_CACHE_BYTES,
        total_memory=MEMORY_BYTES,
    )
    stream = SimpleNamespace(cuda_stream=0, synchronize=_nothing)
    answers = {
        "is_available": True,
        "is_bf16_supported": True,
        "is_current_stream_capturing": False,
        "device_count": 1,
        "current_device": 0,
        "current_stream": stream,
        "default_stream": stream,
        "get_device_capability": target.capability,
        "get_device_name": target.name,
        "get_device_properties": properties,
        "set_device": None,
        "synchronize": None,
        "_lazy_init": None,
        "_exchange_device": 0,
        "_maybe_exchange_device": 0,
    }
    return {name: mock.Mock(return_value=answer) for name, answer in answers.items()}


def _nothing(*_args: object, **_kwargs: object) -> None:
    pass
