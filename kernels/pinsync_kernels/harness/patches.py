"""Replaces names in other packages. A name that has moved makes the worker `inconclusive`."""

import contextlib
import functools
import inspect
import pkgutil
import sys
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from pinsync_kernels.harness.blame import Inconclusive
from pinsync_kernels.harness.import_watcher import ImportWatcher

# Gets the original function, and then the arguments of each call. Its name starts with "watched_".
Wrapper = Callable[..., Any]


def find(name: str) -> Any:
    """`name` is such as "module:Class.method"."""
    try:
        return pkgutil.resolve_name(name)
    except (ImportError, AttributeError) as error:
        raise Inconclusive(
            f"this release has no {name.replace(':', '.')}, which pinsync needs to follow a case; "
            "upgrade pinsync"
        ) from error


def wrap_all(wrappers: Mapping[str, Wrapper]) -> None:
    """Every name is looked up before any is replaced."""
    for name in wrappers:
        find(name)
    for name, wrapper in wrappers.items():
        module, _, path = name.partition(":")
        inside, _, attribute = path.rpartition(".")
        owner = find(f"{module}:{inside}" if inside else module)
        replacement: Any = _passing_on(wrapper, getattr(owner, attribute))
        if isinstance(inspect.getattr_static(owner, attribute), staticmethod):
            replacement = staticmethod(replacement)
        setattr(owner, attribute, replacement)


def _passing_on(wrapper: Wrapper, original: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(original)
    def watched_call(*args: Any, **kwargs: Any) -> Any:
        return wrapper(original, *args, **kwargs)

    return watched_call


def replace_all(undo: contextlib.ExitStack, owner: object, values: Mapping[str, object]) -> None:
    """Until `undo` closes. The owner need not have these names yet."""
    for name, value in values.items():
        if name in vars(owner):
            undo.callback(setattr, owner, name, vars(owner)[name])
        else:
            undo.callback(delattr, owner, name)
        setattr(owner, name, value)


@contextlib.contextmanager
def after_import(module: str, action: Callable[[], None]) -> Iterator[None]:
    """Acts at once if the module is there already."""
    if module in sys.modules:
        action()
    watcher = ImportWatcher(module, action)
    sys.meta_path.insert(0, watcher)
    try:
        yield
    finally:
        # An interpreter that is shutting down has dropped the list.
        if sys.meta_path:
            sys.meta_path.remove(watcher)
