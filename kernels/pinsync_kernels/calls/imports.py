"""Imports a recorded function without the rest of its server's environment."""

import importlib
import sys
import traceback
from collections.abc import Callable
from functools import partial
from importlib.machinery import EXTENSION_SUFFIXES, ModuleSpec
from importlib.util import find_spec, module_from_spec
from pathlib import Path
from types import FunctionType, ModuleType
from typing import Any, TypeVar

from pinsync_kernels.calls import stand_ins
from pinsync_kernels.calls.recorder.qualified_names import attribute, bare_function, is_nameable
from pinsync_kernels.calls.recorder.sources import is_kernel_file
from pinsync_kernels.harness import ledger
from pinsync_kernels.harness.blame import BASE, PACKAGES, Inconclusive, outcome_of
from pinsync_kernels.harness.import_watcher import ImportWatcher
from pinsync_kernels.harness.messages import describe

Result = TypeVar("Result")


class Gone(Exception):
    """Something that the recording names is no longer as it was."""


class _Finder:
    """Supplies the modules that were found to be absent."""

    def __init__(self) -> None:
        self.absent: set[str] = set()
        # The top-level packages that hold recorded code.
        self.servers: set[str] = set()
        # Why the `__init__` of each of their half-imported packages stopped.
        self.half_imported: dict[str, str] = {}

    def find_spec(self, name: str, path: Any, target: object = None) -> ModuleSpec | None:
        if name in self.absent or isinstance(_parent(name), stand_ins.Absent):
            return ModuleSpec(name, self, is_package=True)  # type: ignore[arg-type]
        return None

    def create_module(self, spec: ModuleSpec) -> ModuleType:
        return stand_ins.Absent(spec.name)

    def exec_module(self, module: ModuleType) -> None:
        pass


_finder = _Finder()


def install() -> None:
    if _finder not in sys.meta_path:
        sys.meta_path.insert(0, _finder)
        for name in stand_ins.REPLACED:
            sys.meta_path.insert(0, ImportWatcher(name, partial(_amend, name)))
        stand_ins.answer_for_servers()


def _amend(name: str) -> None:
    vars(sys.modules[name]).update(stand_ins.REPLACED[name])


def doing_without(work: Callable[[], Result]) -> Result:
    """Tries again with a stand-in for each package or extension that `work` cannot import.

    An import that the code itself guards never gets here, and so still finds nothing.
    """
    while True:
        try:
            return work()
        except Exception as error:
            name = _dispensable(error) if isinstance(error, ImportError) else None
            if name and name not in _finder.absent:
                ledger.current().left_out(f"{name}, which is not installed or does not load here")
                _finder.absent.add(name)
            elif package := _package_in_the_way(error):
                _enter_package(package)
            elif isinstance(error, ImportError) and error.name in _finder.half_imported:
                why = _finder.half_imported[error.name]
                raise Inconclusive(f"the call needs all of {error.name}: {why}") from error
            else:
                raise
            ledger.current().expected(error)


def _package_in_the_way(error: Exception) -> str | None:
    """The outermost of the server's own packages whose `__init__` the error has cut short."""
    if outcome_of(error, "import").verdict == "failed":
        return None
    for frame, _ in traceback.walk_tb(error.__traceback__):
        name = frame.f_globals.get("__name__", "")
        is_an_init = frame.f_code.co_name == "<module>" and "__path__" in frame.f_globals
        if is_an_init and name not in sys.modules and name.partition(".")[0] in _finder.servers:
            return str(name)
    return None


def find_function(name: str) -> FunctionType:
    module, qualified = _module_of(name)
    function = bare_function(module, qualified)
    if not function:
        raise Gone(f"there is no function {name}")
    if not is_kernel_file(function.__code__.co_filename):
        raise Gone(f"the file of {name} does not import cutlass, triton or tilelang")
    return function


def find_kernel(name: str) -> Any:
    """What `find_function` finds, with its decorators."""
    return attribute(*_module_of(name))


def find_named(name: str) -> Any:
    """A class or function, only where it is defined: a name cannot lead on through an import."""
    module, qualified = _module_of(name)
    found = attribute(module, qualified)
    if getattr(found, "__qualname__", None) != qualified or not is_nameable(found.__module__):
        raise Gone(f"there is no {name}")
    return found


def _module_of(name: str) -> tuple[ModuleType, str]:
    module, _, qualified = name.partition(":")
    if not is_nameable(module):
        raise Inconclusive(f"{name} is of the standard library, which a recording does not name")
    parts = module.split(".")
    if parts[0] not in PACKAGES | BASE:
        _finder.servers.add(parts[0])
    for length in range(1, len(parts)):
        _enter_package(".".join(parts[:length]))
    if module not in sys.modules:
        _spec(module)
    return doing_without(lambda: importlib.import_module(module)), qualified


def _enter_package(name: str) -> None:
    """Its `__init__` may import the whole server. It runs as far as it can."""
    if name in sys.modules:
        return
    spec = _spec(name)
    package = sys.modules[name] = module_from_spec(spec)
    if parent := _parent(name):
        setattr(parent, name.rpartition(".")[2], package)
    try:
        if spec.loader:
            spec.loader.exec_module(package)
    except Exception as error:
        if outcome_of(error, "import").verdict == "failed":
            raise
        _finder.half_imported[name] = describe(error)
        print(f"{name} is left half imported: {error!r}", file=sys.stderr)
        ledger.current().left_out(f"part of the `__init__` files of {name.partition('.')[0]}")


def _spec(name: str) -> ModuleSpec:
    try:
        spec = find_spec(name)
    except ModuleNotFoundError:
        spec = None
    if not spec:
        raise Gone(f"there is no module {name}")
    return spec


def _parent(name: str) -> ModuleType | None:
    return sys.modules.get(name.rpartition(".")[0])


def _dispensable(error: ImportError) -> str | None:
    """The module that failed, if it is a whole package that is absent, or a compiled extension."""
    name = error.name or ""
    if error.path and error.path.endswith(tuple(EXTENSION_SUFFIXES)):
        folder = str(Path(error.path).parent)
        owners = (n for n, m in list(sys.modules.items()) if folder in _folders(m))
        name = ".".join([*list(owners)[:1], name.rpartition(".")[2]])
    elif not isinstance(error, ModuleNotFoundError) or (
        "." in name and not name.rpartition(".")[2].endswith("_C") and "._C" not in name
    ):
        return None
    top = name.partition(".")[0]
    return None if top in BASE or (top in PACKAGES and top in sys.modules) else name


def _folders(module: object) -> Any:
    return getattr(module, "__dict__", {}).get("__path__") or ()
