"""Fixes this process's target and its compilers. The libraries read it once, at their import."""

import contextlib
import gc
import os
import re
from collections.abc import Collection
from functools import partial
from pathlib import Path

from pinsync_kernels.compilers import COMPILERS
from pinsync_kernels.compilers.interface import Compiler, Setup
from pinsync_kernels.harness import ledger
from pinsync_kernels.harness.blame import Inconclusive
from pinsync_kernels.harness.patches import after_import

# Where a library would keep compiled kernels, which would leave a case nothing to compile.
_CACHE_VARIABLE = re.compile(r"\w+_(CACHE(_(DIR|HOME|PATH|ROOT))?|WORKSPACE_BASE)")
# These hold downloads and no kernels, so they stay where they are.
_DOWNLOADS = {"HF_HOME": "huggingface", "TORCH_HOME": "torch"}

# What is set up here lasts as long as the process.
_for_good = contextlib.ExitStack()


def prepare(setup: Setup, packages: Collection[str]) -> None:
    """Pays for all that cases share. It leaves CUDA alone, so the process can still fork."""
    _set_variables(setup)
    ledger.open_ledger(setup.target)
    # Imports leave little garbage, and collections after a fork would copy every page.
    gc.disable()
    try:
        if not setup.launches:
            from pinsync_kernels.simulated_gpu import simulate

            _for_good.enter_context(simulate(setup.target, setup.cuda))
        for compiler in COMPILERS:
            for module, action in compiler.during_import(setup).items():
                _for_good.enter_context(after_import(module, action))
            watch = partial(_watch, compiler, setup, compiler.member in packages)
            _for_good.enter_context(after_import(compiler.module, watch))
        for compiler in COMPILERS:
            if compiler.member in packages:
                compiler.preload(setup)
    finally:
        gc.freeze()
        # Tracing makes many objects that live as long as the case does.
        gc.set_threshold(50_000)
        gc.enable()


def start_case(scratch: Path, packages: Collection[str]) -> None:
    _move_home(scratch)
    for compiler in COMPILERS:
        if compiler.member in packages:
            compiler.require_target()


def _watch(compiler: Compiler, setup: Setup, is_in_the_stack: bool) -> None:
    try:
        compiler.watch(setup)
    except Inconclusive:
        # Another library may import a compiler that no kernel of this stack uses.
        if is_in_the_stack:
            raise


def _set_variables(setup: Setup) -> None:
    caches = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    for name, folder in _DOWNLOADS.items():
        os.environ.setdefault(name, str(caches / folder))
    prefixes = tuple(prefix for compiler in COMPILERS for prefix in compiler.variable_prefixes)
    for name in list(os.environ):
        is_a_kernel_cache = _CACHE_VARIABLE.fullmatch(name) and not name.startswith("HF_")
        if name.startswith(prefixes) or is_a_kernel_cache:
            del os.environ[name]
    _move_home(setup.scratch)
    for compiler in COMPILERS:
        os.environ.update(compiler.variables(setup))
    # Importing tvm-ffi asks torch for a GPU. Asked through CUDA, that would rule out a fork.
    os.environ["PYTORCH_NVML_BASED_CUDA_CHECK"] = "1"


def _move_home(scratch: Path) -> None:
    """Libraries keep their caches under the home folder, each in its own way."""
    home = scratch / "home"
    home.mkdir(exist_ok=True)
    os.environ.update(HOME=str(home), XDG_CACHE_HOME=str(home / ".cache"))
