"""Puts the simulated GPU's answers in place of torch's functions."""

import contextlib
import inspect
from collections.abc import Callable, Mapping
from types import ModuleType
from typing import Any

from pinsync_kernels.harness import patches


def answer(undo: contextlib.ExitStack, module: ModuleType, answers: Mapping[str, Any]) -> None:
    """Each name gets a function of its own, since torch's compiler tells them apart by identity."""
    separate = {
        name: _named(name, value) if inspect.isfunction(value) else value
        for name, value in answers.items()
    }
    patches.replace_all(undo, module, separate)


def always(value: object) -> Callable[..., object]:
    return lambda *_args, **_kwargs: value


def _named(name: str, function: Callable[..., Any]) -> Callable[..., Any]:
    def call(*args: Any, **kwargs: Any) -> Any:
        return function(*args, **kwargs)

    call.__name__ = call.__qualname__ = name
    return call
