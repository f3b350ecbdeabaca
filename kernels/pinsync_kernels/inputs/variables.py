"""Notes the names of the environment variables that are read. pinsync knows their values."""

import os
import re
from collections.abc import Iterator
from types import CodeType
from typing import Any

from pinsync_kernels.inputs.readers import Reader, reader
from pinsync_kernels.inputs.tracker import READ, unobserved

_NAME_OR_PREFIX = re.compile(r"[A-Z][A-Z0-9_]+")
_inherited: dict[str, str] = {}


class _Listed(str):
    """A name that came from going through all variables, as a copy does. It singles none out."""


def watch() -> None:
    _inherited.update(os.environ)
    environ: Any = type(os.environ)

    class Watched(environ):
        def __getitem__(self, name: str) -> str:
            if type(name) is str:
                _read(name)
            return super().__getitem__(name)  # type: ignore[no-any-return]

        def __iter__(self) -> Iterator[str]:
            _listed()
            return map(_Listed, super().__iter__())

    os.environ.__class__ = Watched


@unobserved
def _read(name: str) -> None:
    if READ.has("variable", name) or (who := reader()).is_tool:
        return
    if who.is_repository:
        READ.add("variable", name)
    # Otherwise the worker or the repository has set it, whatever it was before.
    elif os.environ.get(name) == _inherited.get(name):
        READ.add("library-variable", name, who.package)


@unobserved
def _listed() -> None:
    """Code that goes through them all is after the names and prefixes that it spells."""
    who: Reader = reader()
    if who.frame is None or not who.is_repository:
        return
    for text in _texts(who.frame.f_code.co_consts):
        if _NAME_OR_PREFIX.fullmatch(text):
            READ.add("variable", f"{text}*" if text.endswith("_") else text)


def _texts(constants: tuple[object, ...] | frozenset[object]) -> Iterator[str]:
    for constant in constants:
        if isinstance(constant, str):
            yield constant
        elif isinstance(constant, tuple | frozenset):
            yield from _texts(constant)
        elif isinstance(constant, CodeType):
            yield from _texts(constant.co_consts)
