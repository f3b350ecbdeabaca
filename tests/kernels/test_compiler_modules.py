from pinsync_kernels.calls.recorder import sitecustomize
from pinsync_kernels.compiler_modules import COMPILER_MODULES
from pinsync_kernels.compilers import COMPILERS


def test_every_compiler_is_listed():
    modules = tuple(compiler.module for compiler in COMPILERS)
    assert modules == COMPILER_MODULES == sitecustomize.COMPILER_MODULES
