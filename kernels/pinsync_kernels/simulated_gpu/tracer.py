"""Spares a rehearsal the import of torch's tracer, which takes a second and never traces here.

torch guards many functions against it, and each guard would import it at its first call.
"""

import contextlib
import gc
import importlib
import inspect
from typing import Any

import torch

from pinsync_kernels.harness import patches

_GUARD = "_disable_dynamo"
# Where a guard keeps the function that it calls.
_GUARDED = "__dynamo_disable"
# By the rules for shapes and by `assert_close`. Forked cases share one import.
_NEEDED_BY_EVERY_CASE = ("torch.fx.experimental.symbolic_shapes", "torch.distributed.tensor")


def install(undo: contextlib.ExitStack) -> None:
    guard = patches.find(f"torch._compile:{_GUARD}")
    for guarded in filter(inspect.isfunction, gc.get_referrers(guard(install).__code__)):
        for cell in guarded.__closure__ or ():
            if inspect.isfunction(inner := cell.cell_contents):
                patches.replace_all(undo, inner, {_GUARDED: inner})
    for module in (torch, torch._compile):
        patches.replace_all(undo, module, {_GUARD: _unguarded})
    for name in _NEEDED_BY_EVERY_CASE:
        with contextlib.suppress(ImportError):
            importlib.import_module(name)


def _unguarded(fn: Any = None, recursive: bool = True) -> Any:
    return _unguarded if fn is None else fn
