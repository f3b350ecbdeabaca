"""Lets a package import although its native code needs a GPU's libraries. Only a call fails.

A test seldom calls torchaudio, say, and yet its imports bring that in.
"""

import contextlib
import functools
import re
import sys
import traceback
from collections.abc import Callable, Iterator
from importlib.machinery import ModuleSpec, SourceFileLoader
from types import ModuleType
from typing import Any, NoReturn
from unittest import mock

import torch

from pinsync_kernels.harness.blame import BASE, PACKAGES, Inconclusive
from pinsync_kernels.inputs import READ

_NEEDS_CUDA = re.compile(
    r"lib(\w*cuda|cu|nv)[\w.-]*: cannot open|undefined symbol: _ZNK?\d(c10|at|torch)"
)


class _Name(type):
    """A class, since a name may be subclassed or used in an annotation before it is called."""

    def __call__(cls, *_args: object, **_kwargs: object) -> NoReturn:
        raise Inconclusive(f"{cls.__name__} needs native code that loads only beside a GPU")

    def __getattr__(cls, name: str) -> "_Name":
        return _name_in(cls.__name__, name)


class _StandIn(ModuleType):
    def __getattr__(self, name: str) -> _Name:
        return _name_in(self.__name__, name)


@functools.cache
def _name_in(owner: str, name: str) -> _Name:
    if name.startswith("__"):
        raise AttributeError(name)
    return _Name(f"{owner}.{name}", (), {})


class _Submodules:
    """The finder and loader of whatever is imported from a stand-in."""

    def find_spec(self, name: str, *_where: object) -> ModuleSpec | None:
        is_below = isinstance(sys.modules.get(name.rpartition(".")[0]), _StandIn)
        return ModuleSpec(name, self, is_package=True) if is_below else None  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> ModuleType:
        return _StandIn(spec.name)

    def exec_module(self, _module: ModuleType) -> None:
        pass


@contextlib.contextmanager
def without_cuda_code() -> Iterator[None]:
    library, finder = torch.library.Library, _Submodules()
    sys.meta_path.insert(0, finder)
    try:
        with (
            mock.patch.object(SourceFileLoader, "exec_module", _or_stand_in()),
            mock.patch.object(library, "_register_fake", _if_defined(library._register_fake)),
        ):
            yield
    finally:
        sys.meta_path.remove(finder)


def _or_stand_in() -> Callable[[SourceFileLoader, ModuleType], None]:
    execute = SourceFileLoader.exec_module

    def exec_module(loader: SourceFileLoader, module: ModuleType) -> None:
        try:
            execute(loader, module)
        except Exception as error:
            name = module.__name__
            is_needed = name in PACKAGES | BASE or READ.owns(loader.path)
            story = "".join(traceback.format_exception(error, limit=0))
            if "." in name or is_needed or not _NEEDS_CUDA.search(story):
                raise
            module.__class__ = _StandIn
            vars(module).setdefault("__path__", [])

    return exec_module


def _if_defined(register: Callable[..., None]) -> Callable[..., None]:
    """torchvision goes on without its library, and then describes the operators in that."""

    @functools.wraps(register)
    def register_if_defined(*args: Any, **kwargs: Any) -> None:
        try:
            register(*args, **kwargs)
        except RuntimeError as error:
            if "does not exist" not in str(error):
                raise

    return register_if_defined
