"""Triton's driver for the simulated GPU, and an autotuner that has nothing to time."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import torch

from pinsync_kernels.compilers.interface import Setup
from pinsync_kernels.compilers.triton.steps import LAUNCHER
from pinsync_kernels.harness import ledger, limits, patches
from pinsync_kernels.harness.cubin import read_cubin
from pinsync_kernels.simulated_gpu import driver
from pinsync_kernels.simulated_gpu.guesses import watched_timing

_AUTOTUNER = "triton.runtime.autotuner:Autotuner"
_ALLOCATION = "triton.runtime._allocation"
# Those of a launch that come before the kernel's own: the grid, the stream, the function, its
# metadata in two forms, and two hooks.
_LEADING_ARGUMENTS = 9


def install(setup: Setup) -> None:
    patches.find(f"{_ALLOCATION}:_allocator")
    wrappers: dict[str, patches.Wrapper] = {
        "triton.backends.nvidia.driver:CudaUtils.__init__": watched_utilities,
        f"{LAUNCHER}.__init__": lambda _step, _launcher, _source, _metadata: None,
        f"{LAUNCHER}.__call__": watched_arguments,
        f"{_AUTOTUNER}.run": watched_choice,
        f"{_AUTOTUNER}.prune_configs": watched_pruning,
        "triton.testing:do_bench": watched_timing,
        "triton.testing:do_bench_cudagraph": watched_timing,
    }
    if not setup.all_configs:
        wrappers[f"{_AUTOTUNER}._bench"] = watched_configuration
    patches.wrap_all(wrappers)


def watched_utilities(_step: object, utilities: Any) -> None:
    """Triton would build these from C, against the driver's library."""
    utilities.load_binary = _load_binary
    utilities.get_device_properties = _properties
    utilities.unload_module = utilities.set_printf_fifo_size = lambda _argument: None


def _load_binary(name: str, data: bytes, _shared_bytes: int, _device: int) -> tuple[int, ...]:
    module = driver.handle_for(read_cubin(data))
    function = driver.kernel_in(module, name)
    kernel = driver.behind(function)
    spilled_words = kernel.stack_bytes // 4
    return module, function, kernel.registers, spilled_words, limits.most_threads(kernel)


def _properties(_device: int) -> dict[str, int]:
    target = ledger.current().target
    return {
        "max_shared_mem": target.shared_memory_bytes,
        "max_num_regs": limits.MOST_REGISTERS,
        "multiprocessor_count": target.multiprocessors,
        "warpSize": limits.WARP,
        "sm_clock_rate": driver.CLOCK_KILOHERTZ,
        "mem_clock_rate": driver.MEMORY_CLOCK_KILOHERTZ,
        "mem_bus_width": driver.MEMORY_BUS_BITS,
    }


def watched_arguments(_step: object, launcher: Any, /, *args: Any) -> None:
    """What Triton's own launcher asks of the program, before it turns to the driver."""
    metadata, grid, stream = launcher.pinsync_metadata, args[:3], args[3]
    if size := metadata.global_scratch_size:
        allocator = patches.find(f"{_ALLOCATION}:_allocator")
        allocate = allocator.get() if hasattr(allocator, "get") else allocator
        allocate(math.prod(grid) * metadata.num_ctas * size, metadata.global_scratch_align, stream)
    for position, argument in enumerate(args[_LEADING_ARGUMENTS:]):
        is_on_the_host = isinstance(argument, torch.Tensor) and argument.is_cpu
        if is_on_the_host and argument.numel() and not argument.is_pinned():
            raise ValueError(
                f"Pointer argument (at {position}) cannot be accessed from Triton (cpu tensor?)"
            )


def watched_choice(step: Callable[..., Any], tuner: Any, /, *args: Any, **kwargs: Any) -> Any:
    """A configuration that an earlier call chose was chosen by made-up times."""
    book = ledger.current()
    tuner.pinsync_doubt_before = book.has_guessed_size
    book.has_guessed_size |= len(tuner.configs) > 1
    try:
        return step(tuner, *args, **kwargs)
    finally:
        book.has_guessed_size = tuner.pinsync_doubt_before


def watched_pruning(step: Callable[..., Any], tuner: Any, /, *args: Any, **kwargs: Any) -> Any:
    """The tuner chooses anew, so if it fails now, no configuration fits."""
    book = ledger.current()
    book.has_guessed_size = getattr(tuner, "pinsync_doubt_before", book.has_guessed_size)
    configurations = step(tuner, *args, **kwargs)
    tuner.pinsync_untried, tuner.pinsync_has_one = len(configurations), False
    return configurations


def watched_configuration(
    step: Callable[..., Any], tuner: Any, /, *args: Any, **kwargs: Any
) -> Any:
    """After one that fits, the others count as slower, and are not built."""
    if getattr(tuner, "pinsync_has_one", False):
        return [math.inf] * 3
    times = step(tuner, *args, **kwargs)
    if hasattr(tuner, "pinsync_untried"):
        tuner.pinsync_untried -= 1
        tuner.pinsync_has_one = math.isfinite(times[0] if isinstance(times, Sequence) else times)
        if tuner.pinsync_has_one and tuner.pinsync_untried:
            ledger.current().left_out(
                f"{tuner.pinsync_untried} more autotuning configurations of "
                f"{tuner.base_fn.__name__}; --all-configs tries them"
            )
    return times
