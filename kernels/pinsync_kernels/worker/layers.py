"""Puts a candidate's packages over the base interpreter's, and confirms that they are in use."""

import importlib.metadata
import site
import sys
from collections.abc import Mapping, Sequence
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from pinsync_kernels.harness.blame import PACKAGES, Inconclusive

_MODULES = {"nvidia-cutlass-dsl": "cutlass", "quack-kernels": "quack", "apache-tvm-ffi": "tvm_ffi"}
# The base supplies it where it has the very release that the stack has.
_MAY_BE_THE_BASES = "triton"


def _hide_members_of_the_base(base_paths: Sequence[str]) -> None:
    """The path's order is not enough: FA2's `flash_attn` beats FA4's namespace from anywhere."""

    class WithoutTheBasesMembers(PathFinder):
        @classmethod
        def find_spec(cls, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
            if name in PACKAGES and name != _MAY_BE_THE_BASES:
                path = [folder for folder in sys.path if folder not in base_paths]
            return PathFinder.find_spec(name, path, target)

    sys.meta_path[sys.meta_path.index(PathFinder)] = WithoutTheBasesMembers


def arrange(project: Sequence[str], environment: str | None, base: Sequence[str]) -> None:
    """With an environment, Python was started with -S, so none of the base's .pth files ran."""
    if environment:
        # The DSL is put on the path by a .pth file.
        site.addsitedir(environment)
        sys.path += base
        # Such as cuda.pathfinder look for libraries there, and not on the path.
        own_sites = site.getsitepackages
        site.getsitepackages = lambda prefixes=None: [environment, *own_sites(prefixes), *base]
        _hide_members_of_the_base(base)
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
