"""What `torch.cuda` and `torch.accelerator` say, as if the machine had the target's GPU."""

import collections
import contextlib
import ctypes
import os
import uuid
from collections.abc import Callable
from pathlib import Path
from types import SimpleNamespace
from typing import Any
from unittest import mock

import torch

from pinsync_kernels.harness import ledger, limits, patches
from pinsync_kernels.simulated_gpu import driver
from pinsync_kernels.simulated_gpu.answers import always, answer
from pinsync_kernels.simulated_gpu.guesses import note_guess
from pinsync_kernels.simulated_gpu.memory import USAGE
from pinsync_kernels.targets import Target

# c10::impl::device_guard_impl_registry, which starts with the CPU's entry and then CUDA's.
_DEVICE_GUARDS = "_ZN3c104impl26device_guard_impl_registryE"
# What torch's builds for each flavour give as `torch.version.cuda`.
_CUDA_VERSIONS = {"cu12": "12.9", "cu13": "13.0"}
_IDLE = (
    *("init", "_lazy_init", "_lazy_call", "set_device", "synchronize", "ipc_collect", "_sleep"),
    *("empty_cache", "set_sync_debug_mode", "set_per_process_memory_fraction"),
    *("manual_seed", "manual_seed_all", "seed", "seed_all", "set_rng_state", "set_rng_state_all"),
    *("_set_rng_state_offset", "reset_accumulated_memory_stats", "caching_allocator_enable"),
)


def install(undo: contextlib.ExitStack, target: Target, cuda: str) -> None:
    _lend_a_device_guard(undo)
    answers = _answers(target) | dict.fromkeys(_IDLE, always(None)) | _memory_answers(target)
    answer(undo, torch.cuda, answers)
    for module in (torch.cuda.memory, torch.cuda.random):
        answer(undo, module, {k: v for k, v in answers.items() if k in vars(module)})
    answer(undo, torch.accelerator, _accelerator_answers(target))
    ranges = ("range_push", "range_pop", "range_start", "range_end", "mark")
    answer(undo, torch.cuda.nvtx, dict.fromkeys(ranges, always(0)))
    patches.replace_all(undo, torch.cuda.profiler, dict.fromkeys(("start", "stop"), always(None)))
    _profile_the_host_only(undo)
    patches.replace_all(undo, torch.version, {"cuda": _CUDA_VERSIONS[cuda]})
    private = {
        "_get_accelerator": always(torch.device("cuda")),
        "_cuda_getDevice": always(0),
        "_cuda_getDeviceCount": always(1),
        "_cuda_setDevice": always(None),
        "_cuda_synchronize": always(None),
        "_cuda_exchangeDevice": always(0),
        "_cuda_maybeExchangeDevice": always(0),
    }
    answer(undo, torch._C, private)
    # It remembers which accelerator there was.
    patches.replace_all(undo, torch, {"get_device_module": torch.get_device_module.__wrapped__})
    # Some code reads a GPU's number here. No machine has this one, so none is really used.
    undo.enter_context(mock.patch.dict(os.environ, CUDA_VISIBLE_DEVICES="99"))


def _answers(target: Target) -> dict[str, Any]:
    values = {
        "is_available": True,
        "is_initialized": True,
        "is_bf16_supported": True,
        "is_tf32_supported": True,
        "can_device_access_peer": False,
        "device_count": 1,
        "current_device": 0,
        "_exchange_device": 0,
        "_maybe_exchange_device": 0,
        "_get_rng_state_offset": 0,
        "get_sync_debug_mode": 0,
        "get_allocator_backend": "native",
        "get_per_process_memory_fraction": 1.0,
        "memory_summary": "",
        "get_arch_list": [f"sm_{target.sm}"],
        "get_device_capability": target.capability,
        "get_device_name": target.product,
        "get_device_properties": _properties(target),
        "cudart": SimpleNamespace(
            cudaProfilerStart=always(0),
            cudaProfilerStop=always(0),
            cudaError=SimpleNamespace(success=0),
        ),
    }
    return {name: always(value) for name, value in values.items()} | {
        # The simulated GPU draws its random numbers from the CPU's generator.
        "default_generators": (torch.default_generator,),
        "initial_seed": torch.initial_seed,
        "get_rng_state": lambda device=None: torch.get_rng_state(),
        "get_rng_state_all": lambda: [torch.get_rng_state()],
    }


def _properties(target: Target) -> SimpleNamespace:
    major, minor = target.capability
    return SimpleNamespace(
        name=target.product,
        gcnArchName=target.product,
        major=major,
        minor=minor,
        multi_processor_count=target.multiprocessors,
        max_threads_per_multi_processor=target.threads_per_multiprocessor,
        max_threads_per_block=limits.MOST_THREADS,
        regs_per_multiprocessor=limits.MOST_REGISTERS,
        shared_memory_per_block=driver.DEFAULT_SHARED_BYTES,
        shared_memory_per_block_optin=target.shared_memory_bytes,
        shared_memory_per_multiprocessor=target.shared_bytes_per_multiprocessor,
        L2_cache_size=target.l2_cache_mib << 20,
        total_memory=target.memory_gib << 30,
        warp_size=limits.WARP,
        clock_rate=driver.CLOCK_KILOHERTZ,
        memory_clock_rate=driver.MEMORY_CLOCK_KILOHERTZ,
        memory_bus_width=driver.MEMORY_BUS_BITS,
        is_integrated=int(target.sm in driver.INTEGRATED),
        is_multi_gpu_board=0,
        pci_bus_id=1,
        pci_device_id=0,
        pci_domain_id=0,
        uuid=uuid.UUID(int=target.sm),
    )


def _memory_answers(target: Target) -> dict[str, Any]:
    """torch's own operators allocate more than their results, so each figure is a guess."""
    total = target.memory_gib << 30

    def guessing(figure: Callable[[], object]) -> Callable[..., object]:
        def guess(*_device: object, **_named: object) -> object:
            note_guess()
            return figure()

        return guess

    def statistics() -> dict[str, int]:
        figures = collections.defaultdict(int, {"allocation.all.allocated": USAGE.allocations})
        for kind in ("allocated", "reserved", "active", "requested"):
            figures[f"{kind}_bytes.all.current"] = USAGE.current_bytes
            figures[f"{kind}_bytes.all.peak"] = USAGE.peak_bytes
        return figures

    def reset_peak(*_device: object, **_named: object) -> None:
        USAGE.peak_bytes = USAGE.current_bytes

    current, peak = guessing(lambda: USAGE.current_bytes), guessing(lambda: USAGE.peak_bytes)
    return {
        "memory_allocated": current,
        "memory_reserved": current,
        "max_memory_allocated": peak,
        "max_memory_reserved": peak,
        "memory_stats": guessing(statistics),
        "mem_get_info": guessing(lambda: (max(0, total - USAGE.current_bytes), total)),
        "reset_peak_memory_stats": reset_peak,
        "reset_max_memory_allocated": reset_peak,
    }


def _accelerator_answers(target: Target) -> dict[str, Any]:
    memory = _memory_answers(target)
    values = {
        "is_available": True,
        "device_count": 1,
        "current_accelerator": torch.device("cuda"),
        "current_device_index": 0,
        "current_device_idx": 0,
        "device_index": contextlib.nullcontext(),
        **dict.fromkeys(("set_device_index", "set_device_idx", "synchronize", "empty_cache")),
        "reset_accumulated_memory_stats": None,
    }
    answers = {name: always(value) for name, value in values.items()}
    return answers | memory | {"get_memory_info": memory["mem_get_info"]}


def _profile_the_host_only(undo: contextlib.ExitStack) -> None:
    start = torch.profiler.profile.__init__

    def start_on_the_host(profile: object, **options: Any) -> None:
        ledger.current().left_out("the profiler, which saw no kernel")
        start(profile, **options | {"activities": [torch.profiler.ProfilerActivity.CPU]})

    patches.replace_all(undo, torch.profiler.profile, {"__init__": start_on_the_host})


def _lend_a_device_guard(undo: contextlib.ExitStack) -> None:
    """torch switches to a tensor's device for many calls, which needs a guard for that device.

    It has an idle one for a CUDA that counts no GPUs, so it is first shown such a CUDA: an object
    whose every method returns 0. A torch before 2.9 has none, and gets the CPU's.
    """
    library = ctypes.CDLL(str(Path(torch.__file__).parent / "lib" / "libc10.so"))
    guards = (ctypes.c_void_p * 2).in_dll(library, _DEVICE_GUARDS)
    undo.callback(guards.__setitem__, 1, guards[1])
    if not hasattr(torch._C, "_ensureCUDADeviceGuardSet"):
        guards[1] = guards[0]
        patches.replace_all(undo, torch.Tensor, {"to": _to_first_gpu, "cuda": _on_first_gpu})
        return
    returns_zero = ctypes.cast(ctypes.CDLL(None).sched_yield, ctypes.c_void_p)
    methods = (ctypes.c_void_p * 64)(*[returns_zero] * 64)
    no_gpus = ctypes.c_void_p(ctypes.addressof(methods))
    guards[1] = ctypes.addressof(no_gpus)
    torch._C._ensureCUDADeviceGuardSet()


def _to_first_gpu(tensor: torch.Tensor, *args: Any, **kwargs: Any) -> torch.Tensor:
    """torch asks the guard which GPU a bare "cuda" is, and the CPU's guard names the CPU."""

    def indexed(value: object) -> object:
        is_bare = isinstance(value, str | torch.device) and str(value) == "cuda"
        return "cuda:0" if is_bare else value

    options = {name: indexed(value) for name, value in kwargs.items()}
    return torch._C.TensorBase.to(tensor, *map(indexed, args), **options)


def _on_first_gpu(tensor: torch.Tensor, *_args: object, **_kwargs: object) -> torch.Tensor:
    return tensor.to("cuda:0")
