"""Stands between the DSL's compiled host code and CUDA, to see each launch.

In a rehearsal it answers for CUDA. On a GPU it passes each call on, and notes the answer.
"""

import ctypes
import struct
from ctypes import CFUNCTYPE, POINTER, c_char_p, c_int32, c_size_t, c_uint32, c_void_p
from typing import Any

from pinsync_kernels.compilers import cuda_calls, symbols
from pinsync_kernels.compilers.cuda_calls import (
    INVALID_VALUE,
    SUCCESS,
    extended_launch,
    plain_launch,
)
from pinsync_kernels.compilers.cute_dsl import lowered
from pinsync_kernels.compilers.interface import Setup
from pinsync_kernels.harness import ledger, patches
from pinsync_kernels.harness.blame import Inconclusive
from pinsync_kernels.harness.cubin import Cubin, Kernel, read_cubin
from pinsync_kernels.harness.limits import Launch

# Magic, version, the size of this header, and the size of the rest.
_FAT_BINARY_HEADER = struct.Struct("<IHHQ")
# These only set something up or tear it down. An engine's destructor may call them at exit, where
# Python cannot run, so they are answered by a C function that returns 0.
_IDLE = (
    "cuda_dialect_unload_library_once",
    "_cudaLibraryUnload",
    "_cudaSetDevice",
    "_cudaFuncSetAttribute",
    "_cudaKernelSetAttributeForDevice",
    "_cudaDeviceSynchronize",
    "_cudaStreamSynchronize",
    "_cudaStreamWaitEvent",
    "_cudaEventRecord",
    "_cudaMemset",
    "_cudaMemsetAsync",
    "_cudaMemcpy",
    "_cudaMemcpyAsync",
    "_cuTensorMapEncodeTiled",
)

_Out = POINTER(c_int32)
_Handle = POINTER(c_void_p)
_Loader = CFUNCTYPE(c_int32, _Handle, c_int32)


class _LaunchConfig(ctypes.Structure):
    _fields_ = (
        ("grid", c_uint32 * 3),
        ("block", c_uint32 * 3),
        ("shared_bytes", c_size_t),
        ("stream", c_void_p),
        ("attributes", POINTER(cuda_calls.Attribute)),
        ("attribute_count", c_uint32),
    )


# The C types of the arguments, by function.
_LOAD_ARGUMENTS = (_Handle, c_void_p, c_void_p, c_void_p, c_uint32, c_void_p, c_void_p, c_uint32)
_WATCHED: dict[str, tuple[Any, ...]] = {
    "_cudaLibraryLoadData": _LOAD_ARGUMENTS,
    "_cudaLibraryGetKernel": (_Handle, c_void_p, c_char_p),
    "_cudaLaunchKernelEx": (POINTER(_LaunchConfig), c_void_p, c_void_p),
    "_cudaLaunchKernel": (c_void_p, *[c_uint32] * 6, c_void_p, c_size_t, c_void_p),
}
_ANSWERED: dict[str, tuple[Any, ...]] = {
    "cuda_dialect_init_library_once": (_Handle, _Loader, _Loader, c_void_p),
    "_cudaGetDevice": (_Out,),
    "_cudaGetDeviceCount": (_Out,),
    "_cudaDeviceGetAttribute": (_Out, c_int32, c_int32),
    "_cuKernelGetAttribute": (_Out, c_int32, c_void_p, c_int32),
    "_cudaOccupancyMaxActiveBlocksPerMultiprocessor": (_Out, c_void_p, c_int32, c_size_t),
}


def intercept(dsl: object, setup: Setup) -> None:
    library = _runtime_library(dsl)
    runtime = _PassingOn(library) if setup.launches else _Answering()
    addresses = {}
    for name, arguments in (_WATCHED if setup.launches else _WATCHED | _ANSWERED).items():
        addresses[name] = cuda_calls.for_c(getattr(runtime, name), arguments)
    if not setup.launches:
        addresses |= dict.fromkeys(_IDLE, cuda_calls.RETURNS_SUCCESS)
    symbols.publish(addresses, setup.scratch / "libcute_dsl_calls.so")
    if (
        cuda_calls.address(ctypes.CDLL(None)._cudaLaunchKernelEx)
        != addresses["_cudaLaunchKernelEx"]
    ):
        raise Inconclusive("the DSL's runtime was loaded before pinsync could watch its launches")


def _runtime_library(dsl: object) -> ctypes.CDLL:
    for path in patches.find("cutlass.base_dsl.dsl:BaseDSL.get_shared_libs")(dsl):
        library = ctypes.CDLL(path)
        if all(hasattr(library, name) for name in _WATCHED):
            return library
    raise Inconclusive("this release of the DSL reaches CUDA in another way; upgrade pinsync")


def _cubin_at(address: int) -> Cubin:
    header = ctypes.string_at(address, _FAT_BINARY_HEADER.size)
    _, _, header_size, size = _FAT_BINARY_HEADER.unpack(header)
    return read_cubin(lowered.cubin_in(ctypes.string_at(address, header_size + size)) or b"")


class _PassingOn:
    """On a GPU. Each method has the name and the arguments of the C function."""

    def __init__(self, library: ctypes.CDLL) -> None:
        self._real = {
            name: CFUNCTYPE(c_int32, *arguments)((name, library))
            for name, arguments in _WATCHED.items()
        }
        # Both by CUDA's handle.
        self._cubins: dict[int, Cubin] = {}
        self._kernels: dict[int, Kernel] = {}

    def _cudaLibraryLoadData(self, out: Any, data: int, *options: Any) -> int:
        error: int = self._real["_cudaLibraryLoadData"](out, data, *options)
        if not error:
            self._cubins[out[0]] = _cubin_at(data)
        return error

    def _cudaLibraryGetKernel(self, out: Any, library: int, symbol: bytes) -> int:
        error: int = self._real["_cudaLibraryGetKernel"](out, library, symbol)
        if not error and (kernel := self._cubins[library].kernel(symbol.decode())):
            self._kernels[out[0]] = kernel
        return error

    def _cudaLaunchKernelEx(self, config: Any, handle: int, parameters: int) -> int:
        error: int = self._real["_cudaLaunchKernelEx"](config, handle, parameters)
        launch = extended_launch(self._kernels[handle], config.contents)
        ledger.current().launched(launch, is_taken=not error)
        return error

    def _cudaLaunchKernel(self, handle: int, *arguments: Any) -> int:
        error: int = self._real["_cudaLaunchKernel"](handle, *arguments)
        launch = plain_launch(self._kernels[handle], arguments, arguments[7])
        ledger.current().launched(launch, is_taken=not error)
        return error


class _Answering:
    """In a rehearsal. Each method has the name and the arguments of the C function."""

    def __init__(self) -> None:
        from pinsync_kernels.simulated_gpu import driver

        self._driver = driver

    def cuda_dialect_init_library_once(self, library: Any, start: Any, load: Any, fail: int) -> int:
        if library[0]:
            return SUCCESS
        error: int = start(library, 0) or load(library, 0)
        if error:
            CFUNCTYPE(None, c_int32)(fail)(error)
        return error

    def _cudaLibraryLoadData(self, out: Any, data: int, *_options: Any) -> int:
        out[0] = self._driver.handle_for(_cubin_at(data))
        return SUCCESS

    def _cudaLibraryGetKernel(self, out: Any, library: int, symbol: bytes) -> int:
        out[0] = self._driver.kernel_in(library, symbol.decode())
        return SUCCESS

    def _cudaLaunchKernelEx(self, config: Any, handle: int, _parameters: int) -> int:
        return self._launch(extended_launch(self._driver.behind(handle), config.contents))

    def _cudaLaunchKernel(self, handle: int, *arguments: Any) -> int:
        return self._launch(plain_launch(self._driver.behind(handle), arguments, arguments[7]))

    def _launch(self, launch: Launch) -> int:
        return SUCCESS if ledger.current().launched(launch) else INVALID_VALUE

    def _cudaGetDevice(self, out: Any) -> int:
        out[0] = 0
        return SUCCESS

    def _cudaGetDeviceCount(self, out: Any) -> int:
        out[0] = 1
        return SUCCESS

    def _cudaDeviceGetAttribute(self, out: Any, attribute: int, _device: int) -> int:
        out[0] = self._driver.device_attribute(attribute)
        return SUCCESS

    def _cuKernelGetAttribute(self, out: Any, attribute: int, handle: int, _device: int) -> int:
        out[0] = self._driver.kernel_attribute(attribute, handle)
        return SUCCESS

    def _cudaOccupancyMaxActiveBlocksPerMultiprocessor(
        self, out: Any, handle: int, threads: int, shared_bytes: int
    ) -> int:
        out[0] = self._driver.resident_blocks(handle, threads, shared_bytes)
        return SUCCESS
