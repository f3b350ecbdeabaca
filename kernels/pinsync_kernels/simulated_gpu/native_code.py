"""Stand-ins for native code that is not built, or needs a GPU's libraries. Only a call fails.

A test seldom calls torchaudio or its repository's C++, and yet its imports bring those in.
"""

import contextlib
import functools
import re
import sys
import traceback
from collections.abc import Callable
from importlib.machinery import ModuleSpec, SourceFileLoader
from types import ModuleType
from typing import Any, NoReturn

import torch

from pinsync_kernels.harness import ledger, patches
from pinsync_kernels.harness.blame import BASE, PACKAGES, Inconclusive
from pinsync_kernels.harness.patches import after_import
from pinsync_kernels.inputs import READ

_NEEDS_CUDA = re.compile(
    r"lib(\w*cuda|cu|nv)[\w.-]*: cannot open|undefined symbol: _ZNK?\d(c10|at|torch)"
)

_USUALLY_BUILT = re.compile(r"_C(_\w+)?|\w+_C|_version")
_NO_VERSION = {
    **dict.fromkeys(("__version__", "version"), "0.0.0"),
    **dict.fromkeys(("__version_tuple__", "version_tuple"), (0, 0, 0)),
}

# The names that the repository gives its own extensions.
UNBUILT: list[re.Pattern[str]] = []


class _Name(type):
    """A class, since a name may be subclassed or used in an annotation before it is called."""

    def __call__(cls, *_args: object, **_kwargs: object) -> NoReturn:
        ledger.current().left_out(f"a call of {cls.__name__}, which is native code")
        raise Inconclusive(f"{cls.__name__} needs native code that is not built, or needs a GPU")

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


class _Finder:
    """Comes last, and supplies what nothing else has."""

    def find_spec(self, name: str, *_where: object) -> ModuleSpec | None:
        is_below_one = isinstance(sys.modules.get(name.rpartition(".")[0]), _StandIn)
        if is_below_one or _is_made_by_a_build(name):
            return ModuleSpec(name, self, is_package=True)  # type: ignore[arg-type]
        return None

    def create_module(self, spec: ModuleSpec) -> ModuleType:
        return _StandIn(spec.name)

    def exec_module(self, module: ModuleType) -> None:
        if module.__name__.endswith("._version"):
            vars(module).update(_NO_VERSION)
        elif not isinstance(sys.modules.get(module.__name__.rpartition(".")[0]), _StandIn):
            ledger.current().left_out(f"{module.__name__}, an extension that is not built")


def _is_made_by_a_build(name: str) -> bool:
    if any(pattern.fullmatch(name) for pattern in UNBUILT):
        return True
    package, _, last = name.rpartition(".")
    is_own = READ.owns(getattr(sys.modules.get(package), "__file__", None) or "")
    return is_own and bool(_USUALLY_BUILT.fullmatch(last))


def install(undo: contextlib.ExitStack) -> None:
    finder, library = _Finder(), torch.library.Library
    sys.meta_path.append(finder)
    undo.callback(sys.meta_path.remove, finder)
    patches.replace_all(undo, SourceFileLoader, {"exec_module": _or_stand_in()})
    patches.replace_all(undo, library, {"_register_fake": _if_defined(library._register_fake)})
    undo.enter_context(after_import("torch.utils.cpp_extension", _build_nothing))


def _build_nothing() -> None:
    def stand_in(name: str, *_sources: object, **_options: object) -> ModuleType:
        ledger.current().left_out(f"{name}, which is CUDA C++")
        return _StandIn(name)

    vars(sys.modules["torch.utils.cpp_extension"]).update(load=stand_in, load_inline=stand_in)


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
