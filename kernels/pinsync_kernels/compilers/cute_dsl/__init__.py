"""NVIDIA's CuTe DSL, and the libraries that are written in it."""

import contextlib
import importlib
from collections.abc import Iterator, Mapping
from pathlib import Path

from pinsync_kernels.api import Unsupported
from pinsync_kernels.compilers.cute_dsl.recording import THE_DSL
from pinsync_kernels.compilers.interface import Compiler, Setup
from pinsync_kernels.harness import patches
from pinsync_kernels.harness.blame import Inconclusive
from pinsync_kernels.harness.installed import is_installed

MEMBER = "nvidia-cutlass-dsl"
# The DSL and its experimental twin each read variables of their own.
_DSL_PREFIXES = ("CUTE_DSL", "CUTE_EXPERIMENTAL_DSL")
# A cached kernel proves nothing, and QuACK's cache key leaves out the CUDA flavour.
_NO_CACHES = {
    "FLASH_ATTENTION_CUTE_DSL_CACHE_ENABLED": "0",
    "QUACK_CACHE_ENABLED": "0",
    "FLASHINFER_CUTE_DSL_DISABLE_CACHE": "1",
    "SGLANG_CUTE_AOT_CACHE_DIR": "",
    "CUDNN_FRONTEND_DISABLE_COMPILED_CACHE": "1",
}


class CuteDsl(Compiler):
    """Its compiled host code is really called, and asks `runtime` for each launch."""

    member = MEMBER
    module = "cutlass"
    variable_prefixes = ("CUTE_", "QUACK_", "FLASH_ATTENTION_", "FA_")

    def variables(self, setup: Setup) -> Mapping[str, str]:
        target, variables = setup.target, dict(_NO_CACHES)
        for prefix in _DSL_PREFIXES:
            variables[f"{prefix}_ARCH"] = target.arch
            variables[f"{prefix}_NO_CACHE"] = variables[f"{prefix}_DISABLE_FILE_CACHING"] = "1"
        variables["FLASH_ATTENTION_ARCH"] = variables["QUACK_ARCH"] = f"sm_{target.sm}"
        return variables

    def preload(self, setup: Setup) -> None:
        with _driver_out_of_reach() if setup.launches else contextlib.nullcontext():
            importlib.import_module("cutlass.cute")
            # QuACK patches the DSL when it is imported, so it comes before any kernel is traced.
            # In QuACK's own repository it is the code on trial, which each case imports itself.
            is_own = any(Path(folder, "quack").is_dir() for folder in setup.project_paths)
            if is_installed("quack") and not is_own:
                importlib.import_module("quack")

    def watch(self, setup: Setup) -> None:
        from pinsync_kernels.compilers.cute_dsl import runtime, steps

        _confirm_flavour(setup.cuda)
        steps.watch()
        runtime.intercept(patches.find(THE_DSL)(), setup)

    def require_target(self) -> None:
        """Older releases have no name for the newest GPUs, nor may a CUDA 12 build have it."""
        dsl = patches.find(THE_DSL)()
        ask = dsl.get_arch_enum
        try:
            ask()
            if hasattr(dsl, "_is_supported_arch"):
                dsl._is_supported_arch()
        except Exception as error:
            raise Unsupported(f"this build of the DSL has no {dsl.envar.arch}") from error


def _confirm_flavour(cuda: str) -> None:
    """With both flavours installed, the DSL quietly takes the newest that the driver supports."""
    loaded = f"cu{patches.find('cutlass:CUDA_VERSION.major')}"
    if loaded != cuda:
        raise Inconclusive(
            f"the DSL loaded its {loaded} compiler, not {cuda}: update the NVIDIA driver, "
            f"or pass --cuda {loaded}"
        )


@contextlib.contextmanager
def _driver_out_of_reach() -> Iterator[None]:
    """DSL 4.6.0 and 4.6.1 start the driver at import, after which no forked case could use it.

    They only want a default target, which CUTE_DSL_ARCH overrides, and they manage without.
    """
    driver = importlib.import_module("cuda.bindings.driver")
    start = driver.cuInit
    importing = True

    def start_after_imports(flags: int) -> object:
        if importing:
            raise RuntimeError("the NVIDIA driver is not started until a case runs")
        return start(flags)

    # It stays in place, since a module may have imported the name meanwhile.
    vars(driver)["cuInit"] = start_after_imports
    try:
        yield
    finally:
        importing = False
