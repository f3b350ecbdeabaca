"""DLPack, through which compiled code takes a tensor and asks for its stream."""

import contextlib
import ctypes
import os
from ctypes import POINTER, c_char_p, c_int32, c_void_p, py_object
from typing import Any
from unittest import mock

import torch

from pinsync_kernels.harness import patches

_CUDA = 2
_TABLE = "__dlpack_c_exchange_api__"
_TABLE_NAME = b"dlpack_exchange_api"
# Two words of header, and five functions, of which the last gives the stream.
_TABLE_WORDS = 7

_pointer_in = ctypes.PYFUNCTYPE(c_void_p, py_object, c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)
_capsule_of = ctypes.PYFUNCTYPE(py_object, c_void_p, c_char_p, c_void_p)(
    ("PyCapsule_New", ctypes.pythonapi)
)
# Libraries keep its address for as long as the process lives.
_table = (c_void_p * _TABLE_WORDS)()


def relabelled(tensor: torch.Tensor) -> torch.Tensor:
    """The same memory, said to be the GPU's. In a record the device's type follows the address."""
    capsule = torch._C._to_dlpack(tensor)
    record = _pointer_in(capsule, b"dltensor")
    c_int32.from_address(record + ctypes.sizeof(c_void_p)).value = _CUDA
    return torch._C._from_dlpack(capsule)


@ctypes.CFUNCTYPE(c_int32, c_int32, c_int32, POINTER(c_void_p))
def _current_stream(_kind: int, _device: int, out: Any) -> int:
    out[0] = torch.cuda.current_stream().cuda_stream
    return 0


def install(undo: contextlib.ExitStack) -> None:
    """A CUDA build of torch would ask the driver for the stream."""
    if not hasattr(torch.Tensor, _TABLE):
        # For an older torch, tvm-ffi would bring a table that asks the driver too.
        undo.enter_context(mock.patch.dict(os.environ, TVM_FFI_DISABLE_TORCH_C_DLPACK="1"))
        return
    own = _pointer_in(getattr(torch.Tensor, _TABLE), _TABLE_NAME)
    ctypes.memmove(_table, own, ctypes.sizeof(_table))
    _table[-1] = ctypes.cast(_current_stream, c_void_p)
    patches.replace_all(undo, torch.Tensor, {_TABLE: _capsule_of(_table, _TABLE_NAME, None)})
