"""TileLang. Its compiled host code is really called, so it checks arguments and sizes grids."""

from collections.abc import Callable, Mapping
from typing import NoReturn

from pinsync_kernels.compilers.interface import Compiler, Setup
from pinsync_kernels.compilers.tilelang.recording import NEW_KERNEL
from pinsync_kernels.harness import ledger, patches
from pinsync_kernels.harness.blame import Inconclusive

MEMBER = "tilelang"


class TileLang(Compiler):
    """From release 0.1.8 on. It is not preloaded: most cases of a stack never import it."""

    member = MEMBER
    module = "tilelang"
    variable_prefixes = (
        *("TILELANG_", "TL_", "TVM_LIBRARY_PATH", "TVM_IMPORT_PYTHON_PATH"),
        *("NVCC_APPEND_FLAGS", "NVCC_PREPEND_FLAGS"),
    )

    def variables(self, setup: Setup) -> Mapping[str, str]:
        return {
            "TILELANG_CACHE_DIR": str(setup.scratch / "tilelang"),
            "TILELANG_DISABLE_CACHE": "1",
            "TILELANG_AUTO_TUNING_DISABLE_CACHE": "1",
            "TILELANG_PRINT_ON_COMPILATION": "0",
        }

    def during_import(self, setup: Setup) -> Mapping[str, Callable[[], None]]:
        from pinsync_kernels.compilers.tilelang import runtime, toolchain

        # Release 0.1.8 looks for nvcc and asks about the GPU while it is being imported.
        actions: dict[str, Callable[[], None]] = {"tilelang.env": toolchain.use_the_wheels}
        if not setup.launches:
            actions["tvm"] = runtime.answer_early
            actions[runtime.DEVICE_QUERIES] = runtime.answer_device_queries
        return actions

    def watch(self, setup: Setup) -> None:
        from pinsync_kernels.compilers.tilelang import runtime, steps, tracing, tuning

        try:
            tracing.watch()
            steps.watch(launches=setup.launches)
            tuning.watch(setup)
            runtime.intercept(setup)
        except Inconclusive as error:
            _refuse_builds(str(error))


def _refuse_builds(reason: str) -> None:
    """A case that only imports TileLang can still be judged."""

    def watched_kernel(*_args: object, **_kwargs: object) -> NoReturn:
        with ledger.current().attempt("compile"):
            raise Inconclusive(reason)

    patches.wrap_all({NEW_KERNEL: watched_kernel})
