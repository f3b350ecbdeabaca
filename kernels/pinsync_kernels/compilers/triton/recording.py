"""Where the recorder listens to Triton."""

import re
import sys
from collections.abc import Callable, Collection, Iterator, Mapping
from types import FrameType, FunctionType, MappingProxyType
from typing import Any

from ..recording import BareLaunch, Recordable

# Two names of one function. It is also what reads Triton's cache on disk.
COMPILING = ("triton:compile", "triton.compiler:compile")
# What `run` takes or adds for itself.
_NOT_OPTIONS = ("grid", "warmup", "debug", "instrumentation_mode")
# Triton builds the kernel and holds it to the GPU's limits, and then launches nothing.
_EMPTY_GRID = (0,)
_LOADED = re.compile(r"\bload\(\s*(\w+)")
_STORED = re.compile(r"\b(?:store|atomic_\w+)\(\s*(\w+)")


class Triton(Recordable):
    """Servers often launch its kernels from a method of a whole model, hence its bare launches."""

    member = "triton"
    module = "triton"
    # The last is for such as `from vllm.triton_utils import tl, triton`.
    source = re.compile(
        rb"^[ \t]*(?:from |import (?:[\w. ]+, ?)*|from [\w.]+ import (?:\w+, ?)*)triton\b"
        rb"|^[ \t]*@(?:triton|gluon)\.jit\b",
        re.MULTILINE,
    )
    words = (b"triton",)
    steps = COMPILING
    scalars = MappingProxyType(
        {"triton.language:dtype": "name", "triton.language:constexpr": "value"}
    )

    def kernels(self, frame: FrameType, arguments: Mapping[str, Any]) -> list[str] | None:
        function = function_of(arguments["src"])
        if function is None:
            return []
        return None if is_inductors(function) else [function.__name__]

    def is_compiled(self, kind: type) -> bool:
        return kind.__name__ == "CompiledKernel" and kind.__module__.startswith("triton.")

    def bare_launch(self, frame: FrameType) -> BareLaunch | None:
        runs = list(_runs(frame))
        if not runs:
            return None
        innermost, outermost = runs[0], runs[-1]
        kernel, keywords = outermost["self"], outermost["kwargs"]
        # The positional arguments may end early.
        arguments = dict(zip(kernel.arg_names, outermost["args"], strict=False))
        options = {"grid": _grid(kernel, innermost)}
        for name, value in keywords.items():
            if name in kernel.arg_names:
                arguments[name] = value
            elif name not in _NOT_OPTIONS:
                options[name] = value
        jitted = innermost["self"]
        inputs = set(_LOADED.findall(jitted.src)) - set(_STORED.findall(jitted.src))
        return BareLaunch(kernel, jitted.fn, arguments, options, inputs)

    def launcher(
        self, kernel: Any, options: Mapping[str, Any]
    ) -> tuple[Callable[..., Any], Collection[str]] | None:
        if not _is_kernel(kernel):
            return None
        supplied: set[str] = set()
        for layer in _layers(kernel):
            supplied.update(getattr(layer, "values", ()))
            for configuration in getattr(layer, "configs", ()):
                supplied.update(configuration.kwargs)
        rest = {name: value for name, value in options.items() if name != "grid"}
        return lambda **arguments: kernel[options["grid"]](**arguments, **rest), supplied


def function_of(source: Any) -> FunctionType | None:
    """None for a kernel that is given as a file of intermediate code."""
    return getattr(getattr(source, "fn", None), "fn", None)


def is_inductors(function: FunctionType) -> bool:
    """Whether `torch.compile` wrote it. Its cache, and so the file, may lie anywhere."""
    is_generated = function.__module__.startswith("torch._inductor.")
    return is_generated or "torchinductor" in function.__code__.co_filename


def _is_kernel(value: object) -> bool:
    """With or without an autotuner or heuristics around it."""
    runtime = sys.modules.get("triton.runtime")
    return runtime is not None and isinstance(value, runtime.KernelInterface)


def _layers(kernel: Any) -> Iterator[Any]:
    while _is_kernel(kernel):
        yield kernel
        kernel = kernel.fn


def _runs(frame: FrameType | None) -> Iterator[Mapping[str, Any]]:
    """The variables of `run`, in the kernel and in each decorator around it, innermost first."""
    while frame:
        variables = frame.f_locals if frame.f_code.co_name == "run" else {}
        if _is_kernel(variables.get("self")) and variables.keys() >= {"args", "kwargs"}:
            yield variables
        frame = frame.f_back


def _grid(kernel: Any, run: Mapping[str, Any]) -> tuple[int, ...]:
    grid = run["grid"]
    # A function cannot be stored, and its answer suits only one of an autotuner's configurations.
    is_tuned = any(hasattr(layer, "configs") for layer in _layers(kernel))
    if run["warmup"] or (callable(grid) and is_tuned):
        return _EMPTY_GRID
    return tuple(map(int, grid(run["bound_args"]) if callable(grid) else grid))
