"""Watches the DSL's compiler: what it really built, and whether that was launched."""

from __future__ import annotations

import functools
import inspect
import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from pinsync_kernels.harness.cubin import Cubin, read_cubin


class Kernel(NamedTuple):
    name: str
    cubin: Cubin


@dataclass
class Watch:
    """One case's dealings with the compiler."""

    folder: Path
    launches: bool
    kernels: list[Kernel] = field(default_factory=list)
    calls: int = 0

    def collect(self, name: str) -> bool:
        """Takes the cubins that the last compile left. False if it built no device code."""
        paths = sorted(self.folder.glob("*.cubin"))
        for path in paths:
            self.kernels.append(Kernel(name, read_cubin(path.read_bytes())))
            path.unlink()
        return bool(paths)


class Watched:
    """Stands in for a compiled function, to count its launches or to hold them back."""

    def __init__(self, compiled: Any, watch: Watch) -> None:
        self._compiled = compiled
        self._watch = watch

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        self._watch.calls += 1
        return self._compiled(*args, **kwargs) if self._watch.launches else None

    def to(self, device: Any = None) -> Watched:
        return Watched(self._compiled.to(device), self._watch) if self._watch.launches else self

    def __getattr__(self, name: str) -> Any:
        return getattr(self._compiled, name)


_active: Watch | None = None


def install_hook() -> None:
    """Wraps the step that both `cute.compile` and a direct call of a `@cute.jit` function take."""
    from cutlass.base_dsl.dsl import BaseDSL

    BaseDSL.generate_mlir = _watching(BaseDSL.generate_mlir)


def start_watch(folder: Path, launches: bool) -> Watch:
    from cutlass.cutlass_dsl import CuTeDSL

    global _active
    folder.mkdir(parents=True, exist_ok=True)
    # The DSL read its environment at import; its experimental twin may not have done so yet.
    CuTeDSL._get_dsl().envar.dump_dir = os.environ["CUTE_DSL_DUMP_DIR"] = str(folder)
    _active = Watch(folder, launches)
    return _active


def kernel_uses() -> int:
    """Grows with each compile and each call of a kernel."""
    return len(_active.kernels) + _active.calls if _active else 0


def _watching(generate: Callable[..., Any]) -> Callable[..., Any]:
    signature = inspect.signature(generate)

    @functools.wraps(generate)
    def generate_and_watch(*args: Any, **kwargs: Any) -> Any:
        watch = _active
        if watch is None:
            return generate(*args, **kwargs)
        call = signature.bind(*args, **kwargs)
        called_directly = not call.arguments["compile_only"]
        if not watch.launches:
            call.arguments["compile_only"] = True
        result = generate(*call.args, **call.kwargs)
        built = watch.collect(_name(call.arguments["funcBody"], call.arguments["args"]))
        if called_directly:
            watch.calls += 1
            return result if watch.launches else None
        return Watched(result, watch) if built else result

    return generate_and_watch


def _name(function: Callable[..., Any], arguments: Sequence[object]) -> str:
    """For a method, the instance's class: subclasses for different GPUs share one `__call__`."""
    if arguments and hasattr(type(arguments[0]), function.__name__):
        return type(arguments[0]).__name__
    return function.__name__
