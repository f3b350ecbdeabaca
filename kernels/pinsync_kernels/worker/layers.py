"""Puts a candidate's packages over the base interpreter's, and confirms that they are in use."""

import importlib.metadata
import re
import site
import sys
from collections.abc import Mapping, Sequence
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import find_spec
from pathlib import Path

from pinsync_kernels.harness.blame import PACKAGES, Inconclusive

_COMPILER_MODULE = "cutlass._mlir._mlir_libs._cutlass_ir"
_MODULES = {"nvidia-cutlass-dsl": "cutlass", "quack-kernels": "quack", "apache-tvm-ffi": "tvm_ffi"}
# The base supplies it where it has the very release that the stack has.
_MAY_BE_THE_BASES = "triton"


class _NeverFromTheBase:
    """The path's order is not enough: FA2's `flash_attn` beats FA4's namespace from anywhere."""

    def __init__(self, base_paths: Sequence[str]) -> None:
        self._base_paths = base_paths

    def find_spec(self, name: str, path: object, target: object = None) -> ModuleSpec | None:
        if name not in PACKAGES or name == _MAY_BE_THE_BASES:
            return None
        folders = [folder for folder in sys.path if folder not in self._base_paths]
        if spec := PathFinder.find_spec(name, folders):
            return spec
        raise ModuleNotFoundError(f"No module named {name!r}", name=name)


def arrange(project: Sequence[str], environment: str | None, base: Sequence[str]) -> None:
    """With an environment, Python was started with -S, so none of the base's .pth files ran."""
    if environment:
        # The DSL is put on the path by a .pth file.
        site.addsitedir(environment)
        sys.path += base
        # Such as cuda.pathfinder look for libraries there, and not on the path.
        own_sites = site.getsitepackages
        site.getsitepackages = lambda prefixes=None: [environment, *own_sites(prefixes), *base]
        sys.meta_path.insert(0, _NeverFromTheBase(base))
    sys.path[:0] = project


def confirm_packages(environment: str | None, packages: Mapping[str, str]) -> None:
    if not environment:
        return
    for module in (module for name, module in _MODULES.items() if name in packages):
        spec = find_spec(module)
        if not (spec and spec.origin and Path(spec.origin).is_relative_to(environment)):
            origin = spec and spec.origin
            raise Inconclusive(f"{module} would be imported from {origin}, not from the candidate")
    for name, version in packages.items():
        found = [d.version for d in importlib.metadata.distributions(name=name, path=[environment])]
        if not found and name == _MAY_BE_THE_BASES:
            found = [importlib.metadata.version(name)]
        if found != [version]:
            raise Inconclusive(f"the environment holds {name} {found}, not {version}")


def confirm_flavour(cuda: str) -> None:
    """With both flavours installed, the DSL quietly takes the newest that the driver supports."""
    file = getattr(sys.modules.get(_COMPILER_MODULE), "__file__", "")
    loaded = re.search(r"\.(cu\d+)\.", Path(file).name)
    if loaded and loaded[1] != cuda:
        raise Inconclusive(
            f"the DSL loaded its {loaded[1]} compiler, not {cuda}: update the NVIDIA driver, "
            f"or pass --cuda {loaded[1]}"
        )
