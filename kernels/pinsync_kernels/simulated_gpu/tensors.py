"""The methods of a tensor that reach its memory without going through an operator."""

import contextlib
import ctypes
import functools
import inspect
import sys
import warnings
from collections.abc import Callable
from typing import Any

import torch
from torch.utils._python_dispatch import _disable_current_modes

from pinsync_kernels.harness import ledger, patches
from pinsync_kernels.simulated_gpu import memory, values
from pinsync_kernels.simulated_gpu.guesses import note_guess, note_read

_COMPILE = "torch.compile, in place of which the code ran eagerly"

_FLEX = "torch.nn.attention.flex_attention"

_describe = torch._tensor_str._str
_clone_storage = torch.UntypedStorage.clone
_move_storage = torch.UntypedStorage.to


def install(undo: contextlib.ExitStack) -> None:
    pinning = {"pin_memory": memory.pinned, "is_pinned": memory.is_pinned}
    patches.replace_all(undo, torch.Tensor, {"tolist": _tolist, "numpy": _numpy} | pinning)
    patches.replace_all(undo, torch._tensor_str, {"_str": _described})
    patches.replace_all(
        undo, torch.UntypedStorage, {"clone": _cloned_storage, "to": _moved_storage}
    )
    patches.replace_all(undo, torch, {"compile": _uncompiled, "Generator": _Generator})
    patches.replace_all(undo, torch.nn.functional, {"scaled_dot_product_attention": _attention})
    undo.enter_context(patches.after_import(_FLEX, lambda: _make_flex_attention_dense(undo)))
    # `torch.tensor([...])` reads the tensors in its list where no mode can see.
    library = torch.library.Library("aten", "IMPL")
    undo.callback(library._destroy)
    with warnings.catch_warnings(action="ignore"):
        library.impl("_local_scalar_dense", _item, "CUDA")


def _item(tensor: torch.Tensor) -> Any:
    return _read(tensor, torch._C.TensorBase.item)


def _tolist(tensor: torch.Tensor) -> Any:
    return _read(tensor, torch._C.TensorBase.tolist)


def _numpy(tensor: torch.Tensor, *, force: bool = False) -> Any:
    if tensor.is_cuda and not force:
        raise TypeError("can't convert cuda:0 device type tensor to numpy. Use Tensor.cpu() first.")
    return _read(tensor, lambda host: torch._C.TensorBase.numpy(host, force=force))


def _read(tensor: torch.Tensor, finish: Callable[[torch.Tensor], Any]) -> Any:
    if tensor.is_meta or tensor.layout != torch.strided or _has_own_dispatch(tensor):
        return finish(tensor)
    with _disable_current_modes(), torch._C.DisableTorchFunction():
        note_read()
        if values.is_made_up(tensor):
            is_truth = tensor.dtype == torch.bool
            note_guess(is_size=not (tensor.is_floating_point() or is_truth), is_truth=is_truth)
        return finish(values.readable(tensor))


def _described(tensor: torch.Tensor, **options: Any) -> str:
    if not tensor.is_cuda or _has_own_dispatch(tensor):
        return str(_describe(tensor, **options))
    return f"tensor(..., device='cuda:0', size={tuple(tensor.shape)}, dtype={tensor.dtype})"


def _has_own_dispatch(tensor: torch.Tensor) -> bool:
    return type(tensor).__torch_dispatch__ is not torch.Tensor.__torch_dispatch__


def _cloned_storage(storage: torch.UntypedStorage) -> torch.UntypedStorage:
    """`copy.deepcopy` takes this way."""
    if storage.device.type == "meta":
        return _clone_storage(storage)
    return _copied_storage(storage, storage.device)


def _moved_storage(
    storage: torch.UntypedStorage, *, device: Any, non_blocking: bool = False
) -> torch.UntypedStorage:
    """`torch.load` takes this way."""
    device = torch.device(device)
    if device.type == storage.device.type:
        return storage
    if "meta" in (device.type, storage.device.type):
        return _move_storage(storage, device=device)
    return _copied_storage(storage, device)


def _copied_storage(storage: torch.UntypedStorage, device: torch.device) -> torch.UntypedStorage:
    with _disable_current_modes(), torch._C.DisableTorchFunction():
        size = storage.nbytes()
        copy = memory.allocate((size,), (1,), torch.uint8, device).untyped_storage()
    ctypes.memmove(copy.data_ptr(), storage.data_ptr(), size)
    values.copy_knowledge(storage, copy)
    return copy


class _AnyGenerator(type(torch.Generator)):  # type: ignore[misc]
    def __instancecheck__(cls, instance: object) -> bool:
        return isinstance(instance, torch._C.Generator)


class _Generator(torch.Generator, metaclass=_AnyGenerator):
    def __new__(cls, device: object = "cpu") -> Any:
        generator = super().__new__(cls)
        generator._device, generator._offset = torch.device(device), 0
        return generator

    def __init__(self, device: object = "cpu") -> None:
        pass

    @property
    def device(self) -> torch.device:
        return self._device

    def get_offset(self) -> int:
        return int(self._offset)

    def set_offset(self, offset: int) -> None:
        self._offset = offset


def _uncompiled(model: Any = None, **_options: object) -> Any:
    if model is None:
        return _uncompiled
    if not inspect.isfunction(model):
        ledger.current().left_out(_COMPILE)
        return model

    @functools.wraps(model)
    def run_eagerly(*args: Any, **kwargs: Any) -> Any:
        ledger.current().left_out(_COMPILE)
        return model(*args, **kwargs)

    return run_eagerly


def _attention(
    query: torch.Tensor,
    key: torch.Tensor,
    value: torch.Tensor,
    attn_mask: torch.Tensor | None = None,
    dropout_p: float = 0.0,
    is_causal: bool = False,
    **options: Any,
) -> torch.Tensor:
    """A CUDA build of torch would ask the driver which of its own kernels to use."""
    if attn_mask is not None and attn_mask.dtype == torch.bool:
        attn_mask = torch.where(attn_mask, 0.0, -torch.inf).to(query.dtype)
    plainly = torch.ops.aten._scaled_dot_product_attention_math
    return plainly(query, key, value, attn_mask, dropout_p, is_causal, **options)[0]


def _make_flex_attention_dense(undo: contextlib.ExitStack) -> None:
    """It is the reference of many attention tests, and its operator would need torch's tracer."""
    dense = patches.find("torch._higher_order_ops.flex_attention:sdpa_dense")
    patches.replace_all(undo, sys.modules[_FLEX], {"flex_attention_hop": dense})
