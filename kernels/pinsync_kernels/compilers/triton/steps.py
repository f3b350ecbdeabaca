"""Wraps the steps in which Triton builds a kernel, and those in which it launches one."""

import contextlib
import importlib
import math
from collections.abc import Callable
from typing import Any

from pinsync_kernels.compilers.interface import Setup
from pinsync_kernels.compilers.triton import MEMBER
from pinsync_kernels.compilers.triton.recording import COMPILING, function_of, is_inductors
from pinsync_kernels.harness import ledger, limits, patches
from pinsync_kernels.harness.cubin import Kernel
from pinsync_kernels.harness.definitions import Definition
from pinsync_kernels.harness.limits import Launch
from pinsync_kernels.harness.messages import describe
from pinsync_kernels.harness.source import statements_at
from pinsync_kernels.inputs import READ

LAUNCHER = "triton.backends.nvidia.driver:CudaLauncher"

# By the hash in a compiled kernel's metadata.
_kernels: dict[str, Kernel] = {}
# By source, since that is all that an error has of its function.
_functions: dict[str, Definition] = {}


def watch(setup: Setup) -> None:
    jit = "triton.runtime.jit"
    # It takes a function's source at import, and makes use of it only in `parse`.
    READ.deferring_readers.add(jit)
    # Constexpr functions are read as kernels are, from Triton 3.5 on.
    has_callables = hasattr(importlib.import_module(jit), "JITCallable")
    patches.wrap_all(
        {
            **dict.fromkeys(COMPILING, watched_compile),
            f"{jit}:{'JITCallable' if has_callables else 'JITFunction'}.parse": watched_reading,
            f"{jit}:JITFunction.run": watched_run,
            "triton.compiler.compiler:CompiledKernel._init_handles": watched_loading,
            f"{LAUNCHER}.__init__": watched_launcher,
            f"{LAUNCHER}.__call__": watched_launch_on_gpu if setup.launches else watched_launch,
        }
    )
    if has_callables:
        _note_readers_of_source(patches.find(f"{jit}:JITCallable"))


def _note_readers_of_source(owner: Any) -> None:
    """A library may make a new kernel out of the text of one that it never compiles."""
    plain = vars(owner).get("src")
    if not isinstance(plain, property):
        return

    def source(function: Any) -> object:
        READ.note_function(function.fn)
        return plain.__get__(function)

    owner.src = plain.getter(source)


def warm_up() -> None:
    """At its first launch Triton hashes its files and imports Gluon. Forked cases share both."""
    with contextlib.suppress(ImportError):
        importlib.import_module("triton.experimental.gluon.nvidia.hopper")
    for module in ("triton.runtime.cache", "triton.compiler.compiler"):
        with contextlib.suppress(AttributeError):
            importlib.import_module(module).triton_key()


def watched_reading(step: Callable[..., Any], function: Any) -> Any:
    """Triton reads a kernel and each helper that it names, also to look in its cache."""
    READ.note_function(function.fn)
    _functions[function.src] = Definition.of(function.fn)
    return step(function)


def watched_run(step: Callable[..., Any], kernel: Any, /, *args: Any, **kwargs: Any) -> Any:
    with ledger.current().attempt("launch"):
        ledger.current().reached(Definition.of(kernel.fn))
        return step(kernel, *args, **kwargs)


def watched_compile(step: Callable[..., Any], source: Any, /, *args: Any, **kwargs: Any) -> Any:
    book, definition = ledger.current(), _definition(source)
    if (function := function_of(source)) and is_inductors(function):
        book.left_out("torch.compile")
        return step(source, *args, **kwargs)
    with book.attempt("compile", _explain):
        if definition:
            book.reached(definition)
        compiled = step(source, *args, **kwargs)
    metadata = compiled.metadata
    details = {
        "definition": definition,
        "dynamic_shared_bytes": metadata.shared,
        "tensor_memory_columns": getattr(metadata, "tmem_size", None) or 0,
    }
    if "cubin" in compiled.asm:
        cubin = book.built(MEMBER, compiled.name, compiled.asm["cubin"], lambda _kernel: details)
        _kernels[metadata.hash] = cubin.kernel(compiled.name) or cubin.kernels[0]
    return compiled


def watched_loading(step: Callable[..., Any], compiled: Any) -> None:
    """This is where Triton holds a kernel to the GPU's shared memory, tensor memory and threads."""
    if compiled.module is not None:
        return
    with ledger.current().attempt("launch"):
        if definition := _definition(compiled.src):
            ledger.current().reached(definition)
        step(compiled)


def watched_launcher(step: Callable[..., Any], launcher: Any, source: Any, metadata: Any) -> None:
    launcher.pinsync_metadata = metadata
    step(launcher, source, metadata)


def watched_launch(step: Callable[..., Any], launcher: Any, /, *args: Any) -> None:
    with ledger.current().attempt("launch"):
        step(launcher, *args)
        launch = _launch(launcher.pinsync_metadata, args[:3])
        if launch and not ledger.current().launched(launch):
            raise RuntimeError("Triton Error [CUDA]: invalid argument")


def watched_launch_on_gpu(step: Callable[..., Any], launcher: Any, /, *args: Any) -> None:
    launch, is_taken = _launch(launcher.pinsync_metadata, args[:3]), False
    with ledger.current().attempt("launch"):
        try:
            step(launcher, *args)
            is_taken = True
        finally:
            if launch:
                ledger.current().launched(launch, is_taken)


def _launch(metadata: Any, programs: tuple[int, ...]) -> Launch | None:
    """None for an empty grid, which Triton passes over."""
    kernel = _kernels.get(metadata.hash)
    if kernel is None or math.prod(programs) <= 0:
        return None
    cluster = (metadata.num_ctas, 1, 1)
    if metadata.num_ctas > 1 and hasattr(metadata, "cluster_dims"):
        cluster = tuple(metadata.cluster_dims)
    grid: Any = tuple(int(count) * size for count, size in zip(programs, cluster, strict=True))
    block = (limits.WARP * metadata.num_warps, 1, 1)
    return Launch(kernel, grid, block, cluster, metadata.shared, metadata.launch_cooperative_grid)


def _definition(source: Any) -> Definition | None:
    function = function_of(source)
    return Definition.of(function) if function else None


def _explain(error: BaseException, place: str) -> str:
    """A compilation error starts with an excerpt, and its last cause says what is wrong."""
    while hasattr(error, "node") and hasattr(error, "src"):
        if error.src in _functions and hasattr(error.node, "lineno"):
            definition = _functions[error.src]
            # Triton's copy of the source starts at the `def`, below the decorators.
            found = statements_at(str(definition.file), definition.line)
            start = found[-1].lineno if found else definition.line
            place = definition._replace(line=start + error.node.lineno - 1).place
        if error.__cause__ is None:
            reason = " ".join(str(getattr(error, "error_message", None) or "").split())
            return f"{type(error).__name__}: {reason[:400]} ({place})"
        error = error.__cause__
    return describe(error, place)
