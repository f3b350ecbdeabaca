"""Triton, with Gluon. Only its driver is replaced, so its own checks and autotuner run."""

import importlib
from collections.abc import Mapping

from pinsync_kernels.compilers.interface import Compiler, Setup
from pinsync_kernels.harness.blame import Inconclusive
from pinsync_kernels.harness.installed import is_installed

MEMBER = "triton"


class Triton(Compiler):
    """From release 3.4 on."""

    member = MEMBER
    module = "triton"
    variable_prefixes = ("TRITON_", "MLIR_", "LLVM_IR_", "DISABLE_PTXAS_", "PTXAS_")

    def variables(self, setup: Setup) -> Mapping[str, str]:
        # A worker's cases share this cache. A kernel that comes from it is still seen as built.
        return {"TRITON_CACHE_DIR": str(setup.scratch / "triton")}

    def preload(self, setup: Setup) -> None:
        importlib.import_module("triton")
        from pinsync_kernels.compilers.triton import steps

        steps.warm_up()

    def watch(self, setup: Setup) -> None:
        from pinsync_kernels.compilers.triton import steps

        if not is_installed("triton.knobs"):
            raise Inconclusive("pinsync follows Triton from 3.4 on, and this release is older")
        if not setup.launches:
            from pinsync_kernels.compilers.triton import rehearsal

            rehearsal.install(setup)
        steps.watch(setup)
