"""From a function or a class to its name in a recording, `module:qualified.name`, and back."""

import inspect
import sys
from collections.abc import Iterator
from types import FunctionType, ModuleType
from typing import Any

from .sources import module_name

# A kernel may be given `operator.add`. A recording names nothing else of the standard library.
_HARMLESS = ("_operator", "math")
# Where decorators keep what they wrap: functools, methods, torch's custom ops, autotuners.
_WRAPPED = ("__wrapped__", "__func__", "_init_fn", "fn")
_MOST_LAYERS = 12


def name_of(value: Any) -> str | None:
    """None unless it is a class or function that the name leads back to."""
    module = sys.modules.get(getattr(value, "__module__", None) or "")
    qualified = getattr(value, "__qualname__", None)
    if not (module and qualified and is_nameable(module.__name__)):
        return None
    if attribute(module, qualified) is not value:
        return None
    return f"{module_name(vars(module))}:{qualified}"


def is_nameable(module: str) -> bool:
    return module in _HARMLESS or module.partition(".")[0] not in sys.stdlib_module_names


def attribute(module: ModuleType, qualified: str) -> Any:
    found: Any = module
    for name in qualified.split("."):
        found = inspect.getattr_static(found, name, None)
    return found


def bare_function(module: ModuleType, qualified: str) -> FunctionType | None:
    """The function as it is written in the module, under whatever decorates it."""
    layer = [attribute(module, qualified)]
    for _ in range(_MOST_LAYERS):
        for found in layer:
            if (
                isinstance(found, FunctionType)
                and found.__code__.co_qualname == qualified
                and found.__globals__ is vars(module)
            ):
                return found
        layer = list({id(inner): inner for outer in layer for inner in _inside(outer)}.values())
    return None


def _inside(wrapper: Any) -> Iterator[Any]:
    for name in _WRAPPED:
        if (inner := getattr(wrapper, name, None)) is not None:
            yield inner
    if isinstance(wrapper, FunctionType):
        for cell in wrapper.__closure__ or ():
            try:
                if isinstance(cell.cell_contents, FunctionType):
                    yield cell.cell_contents
            except ValueError:
                continue
