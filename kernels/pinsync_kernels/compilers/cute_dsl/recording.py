"""Where the recorder listens to the DSL."""

import contextlib
import pkgutil
import re
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from pathlib import Path
from types import FrameType, MappingProxyType
from typing import Any

from ..recording import Recordable

# The DSL compiles here, or reads its own cache.
LOWERING = "cutlass.base_dsl.dsl:BaseDSL.compile_and_cache"
# Libraries read their caches through this.
LOADING = "cutlass.base_dsl.export.external_binary_module:ExternalBinaryModule.__init__"
THE_DSL = "cutlass.cutlass_dsl:CuTeDSL._get_dsl"
# The DSL compiles an empty kernel to ask the GPU about itself.
HARDWARE_QUERY = "HardwareInfo"
_COMPILED = ("JitCompiledFunction", "JitExecutor", "Function")


class CuteDsl(Recordable):
    """Its calls name a pair, where those of other compilers name a release."""

    member = "nvidia-cutlass-dsl"
    module = "cutlass"
    source = re.compile(
        rb"^[ \t]*(?:from |import (?:[\w. ]+, ?)*)cutlass\b|\bcute\.compile\b", re.MULTILINE
    )
    words = (b"cutlass", b"cute.compile")
    steps = (LOWERING, LOADING)
    scalars = MappingProxyType({"cutlass:Numeric": "value"})

    def owns(self, path: str) -> bool:
        """All of QuACK. A checkout may be named so too, and hold a whole environment."""
        top, found, _ = path.rpartition("/quack/")
        return bool(found) and Path(top, "quack", "__init__.py").exists()

    def kernels(self, frame: FrameType, arguments: Mapping[str, Any]) -> list[str] | None:
        tracing: FrameType | None = frame
        while tracing and tracing.f_code.co_name != "generate_mlir":
            tracing = tracing.f_back
        if not tracing or "funcBody" not in tracing.f_locals:
            return []
        name = traced_name(tracing.f_locals["funcBody"], tracing.f_locals.get("args", ()))
        return None if name == HARDWARE_QUERY else [name]

    def is_compiled(self, kind: type) -> bool:
        return kind.__name__ in _COMPILED and kind.__module__.startswith(("cutlass.", "tvm_ffi."))

    def circumstances(self) -> dict[str, Any]:
        found = {}
        with contextlib.suppress(ModuleNotFoundError):
            found["pair"] = _pair()
        with contextlib.suppress(Exception):
            found["target"] = re.findall(r"sm_\d+", pkgutil.resolve_name(THE_DSL)().envar.arch)[0]
        return found


def traced_name(function: Callable[..., Any], arguments: Sequence[object]) -> str:
    """For a method, the instance's class: subclasses for different GPUs share one `__call__`."""
    if arguments and hasattr(type(arguments[0]), function.__name__):
        return type(arguments[0]).__name__
    return function.__name__


@cache
def _pair() -> str:
    # Every Python of the recorded program imports this file, and most compile nothing.
    import importlib.metadata

    versions = map(importlib.metadata.version, (CuteDsl.member, "quack-kernels"))
    return ",".join(version.partition("+")[0] for version in versions)
