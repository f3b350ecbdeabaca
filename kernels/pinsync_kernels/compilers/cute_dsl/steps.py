"""Wraps the steps in which the DSL builds a function, and those in which it calls one."""

import inspect
import threading
from collections.abc import Callable
from typing import Any

from pinsync_kernels.compilers.cute_dsl import MEMBER, lowered
from pinsync_kernels.compilers.cute_dsl.recording import HARDWARE_QUERY, LOWERING, traced_name
from pinsync_kernels.harness import ledger, patches
from pinsync_kernels.harness.blame import Inconclusive
from pinsync_kernels.harness.cubin import Kernel
from pinsync_kernels.harness.definitions import Definition
from pinsync_kernels.harness.installed import is_installed


class _Trace(threading.local):
    """What is known of the compile that a thread has under way."""

    def __init__(self) -> None:
        self.name = ""
        # All by the kernel's symbol.
        self.definitions: dict[str, Definition] = {}
        self.columns: dict[str, int] = {}
        # Tensor memory that is allocated and not yet freed, in each block of straight-line code.
        self.held: dict[Any, int] = {}


_trace = _Trace()


def watch() -> None:
    dsl, executor = "cutlass.base_dsl.dsl:BaseDSL", "cutlass.base_dsl.jit_executor"
    operations = "cutlass._mlir.dialects.cute_nvgpu"
    wrappers: dict[str, patches.Wrapper] = {
        "cutlass.base_dsl.compiler:CompileCallable._compile": watched_build,
        f"{dsl}.run_preprocessor": watched_build,
        f"{dsl}.generate_mlir": watched_trace,
        f"{dsl}.generate_kernel_operands_and_types": watched_kernel,
        LOWERING: watched_lowering,
        f"{operations}:arch_sm100_alloc_tmem": watched_allocation,
        f"{operations}:arch_sm100_dealloc_tmem": watched_release,
        f"{executor}:JitCompiledFunction.__call__": watched_call,
        f"{executor}:JitExecutor.__call__": watched_call,
        f"{executor}:JitExecutor.run_compiled_program": watched_call,
    }
    if is_installed("tvm_ffi"):
        for kind in ("TVMFFIJitCompiledFunction", "TVMFFIJitCompiledFunctionWithKwargs"):
            wrappers[f"cutlass.cutlass_dsl.tvm_ffi_provider:{kind}.__call__"] = watched_call
    patches.wrap_all(wrappers)


def watched_build(step: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    with ledger.current().attempt("compile"):
        return step(*args, **kwargs)


def watched_call(step: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    with ledger.current().attempt("launch"):
        return step(*args, **kwargs)


def watched_trace(step: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    """Both `cute.compile` and a direct call of a `@cute.jit` function take this step."""
    given = inspect.signature(step).bind(*args, **kwargs).arguments
    if not given.keys() >= {"funcBody", "args"}:
        raise Inconclusive("the DSL's generate_mlir has other parameters; upgrade pinsync")
    # Code that is being traced may ask about the hardware, which is a compile of its own.
    outer = dict(vars(_trace))
    _trace.__init__()  # type: ignore[misc]
    _trace.name = traced_name(given["funcBody"], given["args"])
    try:
        return watched_build(step, *args, **kwargs)
    finally:
        vars(_trace).update(outer)


def watched_kernel(
    step: Callable[..., Any], dsl: object, kernel: Any, symbol: str, /, *args: Any, **kwargs: Any
) -> Any:
    """The DSL takes this step for each `@cute.kernel`, just before it traces the body."""
    _trace.definitions[symbol] = definition = Definition.of(kernel)
    _trace.held = {}
    ledger.current().reached(definition)
    return step(dsl, kernel, symbol, *args, **kwargs)


def watched_allocation(step: Callable[..., Any], columns: Any, /, *args: Any, **kwargs: Any) -> Any:
    if _trace.definitions:
        symbol, block = next(reversed(_trace.definitions)), lowered.current_block()
        _trace.held[block] = _trace.held.get(block, 0) + lowered.constant(columns)
        _trace.columns[symbol] = max(_trace.columns.get(symbol, 0), _trace.held[block])
    return step(columns, *args, **kwargs)


def watched_release(step: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    _trace.held = {}
    return step(*args, **kwargs)


def watched_lowering(step: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    function = step(*args, **kwargs)
    if _trace.name == HARDWARE_QUERY or not _trace.definitions:
        return function
    shared_bytes = lowered.constant_shared_bytes(function.ir_module)

    def details(kernel: Kernel) -> dict[str, object]:
        return {
            "definition": _trace.definitions.get(kernel.symbol),
            "dynamic_shared_bytes": shared_bytes.get(kernel.symbol, 0),
            "tensor_memory_columns": _trace.columns.get(kernel.symbol, 0),
        }

    cubins = lowered.cubins(function.ir_module)
    if not cubins:
        ledger.current().left_out(f"{_trace.name}, of which the DSL made no machine code")
    for cubin in cubins:
        ledger.current().built(MEMBER, _trace.name, cubin, details)
    return function
