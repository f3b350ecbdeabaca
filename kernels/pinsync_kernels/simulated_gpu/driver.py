"""CUDA's driver and runtime for the simulated GPU, as Python's bindings and compiled code ask."""

import contextlib
import importlib
import re
from collections.abc import Callable
from typing import Any

from pinsync_kernels.harness import ledger, limits, patches
from pinsync_kernels.harness.blame import Inconclusive
from pinsync_kernels.harness.cubin import Cubin, Kernel, read_cubin
from pinsync_kernels.harness.installed import is_installed
from pinsync_kernels.targets import RESERVED_SHARED_BYTES, TARGETS, Target

# What a block gets unless its kernel asks for more.
DEFAULT_SHARED_BYTES = 48 << 10
# An H100's, for every target: only estimates of speed use them.
CLOCK_KILOHERTZ = 1_980_000
MEMORY_CLOCK_KILOHERTZ = 2_619_000
MEMORY_BUS_BITS = 5120
INTEGRATED = (110, 121)
VERSION = 13_030

_FUNCTION = re.compile(r"cu(da)?[A-Z]\w*")
# They need no GPU.
_WORK_AS_THEY_ARE = ("cudaGetErrorName", "cudaGetErrorString")
# They only set something up, wait, or tear down.
_IDLE = re.compile(
    r"cuInit|cudaSetDevice|cudaGetLastError|cudaPeekAtLastError|cuCtx(Set|Push)Current"
    r"|cu(da)?(Func|Kernel)SetAttribute\w*|cu(da)?Profiler(Start|Stop)|cu(da)?EventRecord"
    r"|cu(da)?\w+(Synchronize|Destroy|Unload|Release|WaitEvent|Query)"
)

_target = TARGETS["sm_90"]
# A handle is a place in this list, counted from 1.
_loaded: list[Any] = []


def handle_for(loaded: Cubin | Kernel | None) -> int:
    _loaded.append(loaded)
    return len(_loaded)


def behind(handle: Any) -> Any:
    return _loaded[int(handle) - 1]


def kernel_in(library: Any, symbol: str) -> int:
    kernel = behind(library).kernel(symbol)
    if kernel is None:
        raise Inconclusive(f"the cubin has no kernel {symbol}")
    return handle_for(kernel)


def device_attribute(number: int) -> int:
    """By the numbers of CUdevice_attribute, which the runtime shares."""
    target = _target
    has_clusters = int(target.largest_cluster > 1)
    known = {
        1: limits.MOST_THREADS,
        **dict(zip((2, 3, 4), limits.LARGEST_BLOCK, strict=True)),
        **dict(zip((5, 6, 7), limits.LARGEST_GRID, strict=True)),
        8: DEFAULT_SHARED_BYTES,
        9: 1 << 16,  # constant memory
        10: limits.WARP,
        12: limits.MOST_REGISTERS,
        13: CLOCK_KILOHERTZ,
        16: target.multiprocessors,
        18: int(target.sm in INTEGRATED),
        36: MEMORY_CLOCK_KILOHERTZ,
        37: MEMORY_BUS_BITS,
        38: target.l2_cache_mib << 20,
        39: target.threads_per_multiprocessor,
        75: target.capability[0],
        76: target.capability[1],
        81: target.shared_bytes_per_multiprocessor,
        82: limits.MOST_REGISTERS,
        95: 1,  # cooperative launches
        97: target.shared_memory_bytes,
        106: limits.most_resident_blocks(target),
        111: RESERVED_SHARED_BYTES,
        120: has_clusters,
        127: has_clusters,  # tensor maps
    }
    if number not in known:
        ledger.current().left_out(f"the GPU's attribute {number}, for which 0 was given")
    return known.get(number, 0)


def kernel_attribute(number: int, handle: Any) -> int:
    """By the numbers of CUfunction_attribute."""
    kernel: Kernel = behind(handle)
    known = {
        0: limits.most_threads(kernel),
        1: kernel.static_shared_bytes,
        3: kernel.stack_bytes,
        4: kernel.registers,
        5: kernel.sm,
        6: kernel.sm,
        8: _target.shared_memory_bytes - kernel.static_shared_bytes,
    }
    return known.get(number, 0)


def resident_blocks(handle: Any, threads: int, shared_bytes: int) -> int:
    return limits.resident_blocks(behind(handle), threads, shared_bytes, _target)


def install(undo: contextlib.ExitStack, target: Target) -> None:
    global _target
    _target = target
    if not is_installed("cuda.bindings"):
        return
    driver = importlib.import_module("cuda.bindings.driver")
    runtime = importlib.import_module("cuda.bindings.runtime")
    sides = (
        (driver, driver.CUresult.CUDA_SUCCESS, _driver_answers(driver)),
        (runtime, runtime.cudaError_t.cudaSuccess, _runtime_answers(runtime)),
    )
    for module, success, answers in sides:
        replacements = {}
        for name, value in vars(module).items():
            is_a_call = (
                _FUNCTION.fullmatch(name) and callable(value) and not isinstance(value, type)
            )
            if is_a_call and name not in _WORK_AS_THEY_ARE:
                replacements[name] = _binding(name, success, answers.get(name))
        patches.replace_all(undo, module, replacements)


def _binding(name: str, success: object, answer: Callable[..., Any] | None) -> Callable[..., Any]:
    """The bindings return a status, and then the result if there is one."""

    def call(*args: Any, **kwargs: Any) -> tuple[Any, ...]:
        if answer:
            return success, answer(*args, *kwargs.values())
        if _IDLE.fullmatch(name):
            return (success,)
        ledger.current().left_out(f"a call of {name}")
        raise Inconclusive(f"it calls {name}, which only a GPU can answer")

    return call


def _driver_answers(driver: Any) -> dict[str, Callable[..., Any]]:
    def load(code: Any, *_options: object) -> int:
        return handle_for(_cubin_from(code))

    def every_kernel(_count: int, library: Any) -> list[Any]:
        return [driver.CUkernel(handle_for(kernel)) for kernel in behind(library).kernels]

    def error_name(error: Any) -> bytes:
        return str(driver.CUresult(int(error)).name).encode()

    def available_shared_bytes(handle: Any, blocks: int, _threads: int) -> int:
        each = _target.shared_bytes_per_multiprocessor // blocks - RESERVED_SHARED_BYTES
        return int(each - behind(handle).static_shared_bytes)

    def active_clusters(handle: Any, config: Any) -> int:
        wanted = driver.CUlaunchAttributeID.CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION
        sizes = [each.value.clusterDim for each in config.attrs if each.id == wanted]
        size = sizes[0].x * sizes[0].y * sizes[0].z if sizes else 1
        threads = config.blockDimX * config.blockDimY * config.blockDimZ
        each = resident_blocks(handle, threads, config.sharedMemBytes)
        return limits.resident_clusters(size, each, _target)

    return {
        "cuDriverGetVersion": lambda: VERSION,
        "cuDeviceGetCount": lambda: 1,
        "cuDeviceGet": driver.CUdevice,
        "cuCtxGetDevice": lambda: driver.CUdevice(0),
        "cuDeviceGetName": lambda length, _device: _target.product.encode().ljust(length, b"\0"),
        "cuDeviceGetUuid": lambda _device: driver.CUuuid(),
        "cuDeviceTotalMem": lambda _device: _target.memory_gib << 30,
        "cuDeviceGetAttribute": lambda attribute, _device: device_attribute(int(attribute)),
        "cuCtxGetCurrent": lambda: driver.CUcontext(1),
        "cuCtxCreate": lambda *_options: driver.CUcontext(1),
        "cuDevicePrimaryCtxRetain": lambda _device: driver.CUcontext(1),
        "cuStreamCreate": lambda _flags: driver.CUstream(handle_for(None)),
        "cuEventCreate": lambda _flags: driver.CUevent(handle_for(None)),
        "cuEventElapsedTime": lambda _start, _end: 1.0,
        "cuGetErrorName": error_name,
        "cuGetErrorString": error_name,
        "cuLibraryLoadData": lambda *args: driver.CUlibrary(load(*args)),
        "cuModuleLoadData": lambda code: driver.CUmodule(load(code)),
        "cuLibraryEnumerateKernels": every_kernel,
        "cuLibraryGetKernel": lambda library, name: driver.CUkernel(
            kernel_in(library, name.decode())
        ),
        "cuModuleGetFunction": lambda module, name: driver.CUfunction(
            kernel_in(module, name.decode())
        ),
        "cuKernelGetFunction": lambda kernel: driver.CUfunction(int(kernel)),
        "cuFuncGetAttribute": lambda attribute, handle: kernel_attribute(int(attribute), handle),
        "cuKernelGetAttribute": lambda attribute, handle, _device: kernel_attribute(
            int(attribute), handle
        ),
        "cuOccupancyMaxActiveBlocksPerMultiprocessor": resident_blocks,
        "cuOccupancyAvailableDynamicSMemPerBlock": available_shared_bytes,
        "cuOccupancyMaxActiveClusters": active_clusters,
        "cuTensorMapEncodeTiled": lambda *_layout: driver.CUtensorMap(),
    }


def _runtime_answers(runtime: Any) -> dict[str, Callable[..., Any]]:
    return {
        "cudaGetDeviceCount": lambda: 1,
        "cudaGetDevice": lambda: 0,
        "cudaDriverGetVersion": lambda: VERSION,
        "cudaRuntimeGetVersion": lambda: VERSION,
        "cudaDeviceGetAttribute": lambda attribute, _device: device_attribute(int(attribute)),
        "cudaLibraryGetKernel": lambda library, name: runtime.cudaKernel_t(
            kernel_in(library, name.decode())
        ),
    }


def _cubin_from(code: Any) -> Cubin:
    try:
        return read_cubin(bytes(memoryview(code)))
    except (TypeError, ValueError):
        ledger.current().left_out("code that was given straight to the driver")
        raise Inconclusive("it gives the driver code that is no cubin") from None
