"""Stands between TileLang's libraries and CUDA, to see each launch.

In a rehearsal it answers for CUDA. On a GPU it passes the watched calls on, and notes the answer.
"""

import contextlib
import ctypes
import functools
import os
import re
import sys
from ctypes import CFUNCTYPE, POINTER, c_char_p, c_int32, c_size_t, c_uint32, c_void_p
from pathlib import Path
from typing import Any

import torch

from pinsync_kernels.compilers import cuda_calls, symbols
from pinsync_kernels.compilers.cuda_calls import (
    INVALID_VALUE,
    NO_DEVICE,
    SUCCESS,
    extended_launch,
    plain_launch,
)
from pinsync_kernels.compilers.interface import Setup
from pinsync_kernels.harness import ledger
from pinsync_kernels.harness.blame import Inconclusive
from pinsync_kernels.harness.cubin import MAGIC, Cubin, Kernel, cubin_size, read_cubin
from pinsync_kernels.harness.limits import Launch

DEVICE_QUERIES = "tilelang.carver.arch.driver.cuda_driver"
# Each release has some of these.
_LIBRARIES = ("libtvm.so", "libtvm_runtime.so", "libtvm_compiler.so", "libtilelang.so")
_OF_CUDA = re.compile(r"cu(da)?[A-Z]")
# These only set something up or tear it down.
_IDLE = (
    *("cuModuleUnload", "cuFuncSetAttribute", "cuStreamSetAttribute", "cuMemsetD32_v2"),
    *("cuCtxSetLimit", "cuCtxResetPersistingL2Cache"),
    *("cuTensorMapEncodeTiled", "cuTensorMapEncodeIm2col"),
    *("cudaSetDevice", "cudaGetLastError", "cudaPeekAtLastError", "cudaFree", "cudaMemsetAsync"),
    *("cudaStreamSynchronize", "cudaStreamWaitEvent"),
)
_ERROR_NAMES = {INVALID_VALUE: b"CUDA_ERROR_INVALID_VALUE", NO_DEVICE: b"CUDA_ERROR_NO_DEVICE"}
# For a kernel's workspace, which the host never reads.
_NOWHERE = 1 << 46


class _LaunchConfig(ctypes.Structure):
    _fields_ = (
        ("grid", c_uint32 * 3),
        ("block", c_uint32 * 3),
        ("shared_bytes", c_uint32),
        ("stream", c_void_p),
        ("attributes", POINTER(cuda_calls.Attribute)),
        ("attribute_count", c_uint32),
    )


_Out = POINTER(c_int32)
_Handle = POINTER(c_void_p)
# The function, the grid, the block, shared bytes, the stream and the parameters.
_LAUNCH_ARGUMENTS = (c_void_p, *[c_uint32] * 7, c_void_p, c_void_p)
# The C types of the arguments, by function.
_WATCHED: dict[str, tuple[Any, ...]] = {
    "cuModuleLoadData": (_Handle, c_void_p),
    "cuModuleGetFunction": (_Handle, c_void_p, c_char_p),
    "cuLaunchKernel": (*_LAUNCH_ARGUMENTS, c_void_p),
    "cuLaunchCooperativeKernel": _LAUNCH_ARGUMENTS,
    "cuLaunchKernelEx": (POINTER(_LaunchConfig), c_void_p, c_void_p, c_void_p),
}
_ANSWERED: dict[str, tuple[Any, ...]] = {
    "cudaGetDevice": (_Out,),
    "cuCtxGetDevice": (_Out,),
    "cudaGetDeviceCount": (_Out,),
    "cudaDeviceGetAttribute": (_Out, c_int32, c_int32),
    "cuDeviceGetAttribute": (_Out, c_int32, c_int32),
    "cuCtxGetLimit": (POINTER(c_size_t), c_int32),
    "cudaMalloc": (_Handle, c_size_t),
    "cuGetErrorName": (c_int32, POINTER(c_char_p)),
    "cuGetErrorString": (c_int32, POINTER(c_char_p)),
}


def answer_early() -> None:
    """In a rehearsal, as soon as TileLang has loaded its copy of TVM."""
    for library in _loaded_libraries():
        symbols.redirect(library, _Answering().address_for)


def answer_device_queries() -> None:
    """In a rehearsal. These would ask the machine's own libcudart, and torch's C++."""
    from pinsync_kernels.simulated_gpu import driver

    def get_device_attribute(attr: int, device_id: int = 0) -> int:
        return driver.device_attribute(attr)

    def get_cuda_device_properties(device_id: int = 0) -> Any:
        return torch.cuda.get_device_properties(device_id)

    vars(sys.modules[DEVICE_QUERIES]).update(
        get_device_attribute=get_device_attribute,
        get_cuda_device_properties=get_cuda_device_properties,
    )


def intercept(setup: Setup) -> None:
    libraries = _loaded_libraries()
    if not libraries or not all(hasattr(libraries[0], name) for name in _WATCHED):
        raise Inconclusive("this release of TileLang reaches CUDA in another way; upgrade pinsync")
    runtime = _PassingOn(libraries[0]) if setup.launches else _Answering()
    redirected = set()

    def address_for(name: str) -> int | None:
        address = runtime.address_for(name)
        if address:
            redirected.add(name)
        return address

    for library in libraries:
        symbols.redirect(library, address_for)
    if missed := _WATCHED.keys() - redirected:
        raise Inconclusive(f"this release of TileLang never calls {min(missed)}; upgrade pinsync")


def _loaded_libraries() -> list[ctypes.CDLL]:
    libraries = []
    for folder in getattr(sys.modules.get("tilelang.env"), "TL_LIBS", ()):
        for name in _LIBRARIES:
            with contextlib.suppress(OSError):
                libraries.append(ctypes.CDLL(str(Path(folder, name)), os.RTLD_NOLOAD))
    return libraries


def _cubin_at(address: int) -> Cubin | None:
    """None for PTX and for a fat binary."""
    if ctypes.string_at(address, len(MAGIC)) != MAGIC:
        ledger.current().left_out("a TileLang kernel that was not built as one cubin")
        return None
    return read_cubin(ctypes.string_at(address, cubin_size(ctypes.string_at(address, 64))))


class _Runtime:
    """A method whose name starts with "cu" has the name and the arguments of the C function."""

    def __init__(self) -> None:
        # By CUDA's handle.
        self._kernels: dict[int, Kernel] = {}

    def address_for(self, name: str) -> int | None:
        """None leaves the call as it is."""
        return cuda_calls.for_c(getattr(self, name), _WATCHED[name]) if name in _WATCHED else None

    def cuLaunchKernel(self, handle: int, *arguments: Any) -> int:
        launch = plain_launch(self._kernels[handle], arguments, arguments[6])
        return self._launch(launch, "cuLaunchKernel", handle, *arguments)

    def cuLaunchCooperativeKernel(self, handle: int, *arguments: Any) -> int:
        launch = plain_launch(self._kernels[handle], arguments, arguments[6])
        launch = launch._replace(is_cooperative=True)
        return self._launch(launch, "cuLaunchCooperativeKernel", handle, *arguments)

    def cuLaunchKernelEx(self, config: Any, handle: int, *arguments: Any) -> int:
        launch = extended_launch(self._kernels[handle], config.contents)
        return self._launch(launch, "cuLaunchKernelEx", config, handle, *arguments)

    def _launch(self, launch: Launch, name: str, *arguments: Any) -> int:
        raise NotImplementedError


class _PassingOn(_Runtime):
    """On a GPU."""

    def __init__(self, library: ctypes.CDLL) -> None:
        super().__init__()
        self._real = {
            name: CFUNCTYPE(c_int32, *arguments)((name, library))
            for name, arguments in _WATCHED.items()
        }
        self._cubins: dict[int, Cubin] = {}

    def cuModuleLoadData(self, out: Any, data: int) -> int:
        cubin = _cubin_at(data)
        if cubin is None:
            return NO_DEVICE
        error: int = self._real["cuModuleLoadData"](out, data)
        if not error:
            self._cubins[out[0]] = cubin
        return error

    def cuModuleGetFunction(self, out: Any, module: int, symbol: bytes) -> int:
        error: int = self._real["cuModuleGetFunction"](out, module, symbol)
        if not error and (kernel := self._cubins[module].kernel(symbol.decode())):
            self._kernels[out[0]] = kernel
        return error

    def _launch(self, launch: Launch, name: str, *arguments: Any) -> int:
        error: int = self._real[name](*arguments)
        ledger.current().launched(launch, is_taken=not error)
        return error


class _Answering(_Runtime):
    """In a rehearsal."""

    def __init__(self) -> None:
        from pinsync_kernels.simulated_gpu import driver

        super().__init__()
        self._driver = driver

    def address_for(self, name: str) -> int | None:
        if not _OF_CUDA.match(name):
            return None
        if name in _IDLE:
            return cuda_calls.RETURNS_SUCCESS
        if name in _ANSWERED:
            return cuda_calls.for_c(getattr(self, name), _ANSWERED[name])
        if name == "cudaGetErrorString":
            return cuda_calls.for_c(self.cudaGetErrorString, [c_int32], c_void_p)
        return super().address_for(name) or cuda_calls.for_c(functools.partial(_refuse, name), [])

    def cuModuleLoadData(self, out: Any, data: int) -> int:
        cubin = _cubin_at(data)
        out[0] = self._driver.handle_for(cubin)
        return SUCCESS if cubin else NO_DEVICE

    def cuModuleGetFunction(self, out: Any, module: int, symbol: bytes) -> int:
        out[0] = self._driver.kernel_in(module, symbol.decode())
        self._kernels[out[0]] = self._driver.behind(out[0])
        return SUCCESS

    def _launch(self, launch: Launch, name: str, *arguments: Any) -> int:
        return SUCCESS if ledger.current().launched(launch) else INVALID_VALUE

    def cudaGetDevice(self, out: Any) -> int:
        out[0] = 0
        return SUCCESS

    def cudaGetDeviceCount(self, out: Any) -> int:
        out[0] = 1
        return SUCCESS

    def cudaDeviceGetAttribute(self, out: Any, attribute: int, _device: int) -> int:
        out[0] = self._driver.device_attribute(attribute)
        return SUCCESS

    cuCtxGetDevice = cudaGetDevice
    cuDeviceGetAttribute = cudaDeviceGetAttribute

    def cuCtxGetLimit(self, out: Any, _limit: int) -> int:
        out[0] = 0
        return SUCCESS

    def cudaMalloc(self, out: Any, _size: int) -> int:
        out[0] = _NOWHERE
        return SUCCESS

    def cuGetErrorName(self, error: int, out: Any) -> int:
        out[0] = _ERROR_NAMES[error]
        return SUCCESS

    cuGetErrorString = cuGetErrorName

    def cudaGetErrorString(self, _error: int) -> int:
        """The runtime's calls fail in no other way."""
        return cuda_calls.address(c_char_p(_ERROR_NAMES[NO_DEVICE]))


def _refuse(name: str) -> int:
    ledger.current().left_out(f"a call of {name}")
    return NO_DEVICE
