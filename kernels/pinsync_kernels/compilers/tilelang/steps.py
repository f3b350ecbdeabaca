"""Wraps the steps in which TileLang builds a program, and the one in which it calls the result."""

import contextlib
import functools
import re
import threading
from collections.abc import Callable, Iterator
from typing import Any

from pinsync_kernels.compilers.tilelang import MEMBER, modules, toolchain, tracing
from pinsync_kernels.harness import ledger, patches
from pinsync_kernels.harness.blame import Inconclusive
from pinsync_kernels.harness.cubin import MAGIC, Kernel, read_cubin
from pinsync_kernels.harness.definitions import Definition
from pinsync_kernels.harness.messages import describe

# The default. The others have host code of their own kinds, which reaches CUDA in other ways.
_BACKEND = "tvm_ffi"
# A program's blocks become NAME_kernel, NAME_kernel_1 and so on.
_BLOCK_NUMBER = re.compile(r"_kernel_(\d+)$")


class _Build(threading.local):
    """What is known of the build that a thread has under way."""

    def __init__(self) -> None:
        self.definitions: tuple[Definition, ...] = ()
        # By the kernel's symbol, where that is fixed.
        self.shared_bytes: dict[str, int] = {}


_build = _Build()


def watch(*, launches: bool) -> None:
    patches.wrap_all(
        {
            "tilelang:JITKernel._compile_and_create_adapter": functools.partial(
                watched_build, launches
            ),
            "tilelang.jit.adapter.tvm_ffi:TVMFFIKernelAdapter._convert_torch_func": watched_adapter,
        }
    )
    modules.wrap_everywhere(
        {
            "tilelang.engine.lower:lower": watched_lowering,
            "tilelang.engine.lower:device_codegen": watched_device_code,
            "tilelang.contrib.nvcc:compile_cuda": watched_nvcc,
        }
    )


def watched_build(
    launches: bool, step: Callable[..., Any], kernel: Any, program: Any, /, *args: Any
) -> Any:
    with attempt_to_build(program):
        if kernel.target.kind.name == "cuda":
            if kernel.execution_backend != _BACKEND:
                raise Inconclusive(
                    f"pinsync follows TileLang's execution backend {_BACKEND}, "
                    f"and not {kernel.execution_backend}"
                )
            toolchain.require()
            if launches:
                toolchain.require_driver()
        return step(kernel, program, *args)


def watched_lowering(step: Callable[..., Any], func_or_mod: Any, *args: Any, **kwargs: Any) -> Any:
    with attempt_to_build(func_or_mod):
        return step(func_or_mod, *args, **kwargs)


@contextlib.contextmanager
def attempt_to_build(program: Any) -> Iterator[None]:
    outer = _build.definitions
    # What a build goes on to lower may be a changed copy of its program.
    _build.definitions = tracing.definitions_in(program) or outer
    try:
        with ledger.current().attempt("compile", _explain):
            for definition in _build.definitions:
                ledger.current().reached(definition)
            yield
    finally:
        _build.definitions = outer


def watched_device_code(step: Callable[..., Any], module: Any, /, *args: Any, **kwargs: Any) -> Any:
    _build.shared_bytes = {}
    for name, function in module.functions.items():
        size = getattr(function.attrs.get("dyn_shared_memory_buf"), "value", None)
        if isinstance(size, int):
            _build.shared_bytes[name.name_hint] = size
    return step(module, *args, **kwargs)


def watched_nvcc(step: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    with ledger.current().attempt("compile", _explain):
        toolchain.require()
        try:
            output = step(*args, **kwargs)
        except RuntimeError as error:
            toolchain.rule_out_the_machine(error)
            raise
    if output.startswith(MAGIC):
        _note_cubin(bytes(output))
    return output


def watched_adapter(step: Callable[..., Any], adapter: Any) -> Any:
    """Every way to call a built program ends in the function that this step gives."""
    call, definitions = step(adapter), _build.definitions

    @functools.wraps(call)
    def watched_call(*args: Any, **kwargs: Any) -> Any:
        with ledger.current().attempt("launch"):
            for definition in definitions:
                ledger.current().reached(definition)
            return call(*args, **kwargs)

    return watched_call


def _note_cubin(data: bytes) -> None:
    symbols = sorted((kernel.symbol for kernel in read_cubin(data).kernels), key=_block_number)
    if not symbols:
        return
    definitions = {}
    if len(symbols) == len(_build.definitions):
        definitions = dict(zip(symbols, _build.definitions, strict=True))
    elif len(set(_build.definitions)) == 1:
        definitions = dict.fromkeys(symbols, _build.definitions[0])

    def details(kernel: Kernel) -> dict[str, object]:
        return {
            "definition": definitions.get(kernel.symbol),
            "dynamic_shared_bytes": _build.shared_bytes.get(kernel.symbol, 0),
        }

    ledger.current().built(MEMBER, symbols[0].removesuffix("_kernel"), data, details)


def _block_number(symbol: str) -> int:
    number = _BLOCK_NUMBER.search(symbol)
    return int(number[1]) if number else 0


def _explain(error: BaseException, place: str) -> str:
    complaint = toolchain.complaint_in(error)
    return f"nvcc: {complaint} ({place})" if complaint else describe(error, place)
