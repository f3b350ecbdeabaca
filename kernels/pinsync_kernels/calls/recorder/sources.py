"""Which files hold kernels, and where a module's code comes from."""

import codecs
import functools
import re
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ...compilers.recording import Recordable
from .compilers import RECORDABLE

_MAIN_GUARD = re.compile(rb"^if __name__ == ['\"]__main__['\"]", re.MULTILINE)
_QUOTED_WORD = re.compile(rb"""['"]([\w.+-]{1,40})(?=['"])""")

# Each file of kernels that has been imported or met on a stack.
_kernel_files: set[str] = set()


class Indescribable(Exception):
    """Why a call cannot be stored. The message holds none of the program's data."""


def is_kernel_file(path: str) -> bool:
    return bool(compilers_in(path))


@functools.cache
def compilers_in(path: str) -> tuple[Recordable, ...]:
    """Those that a file imports, at its top or in a function. None for their own, or torch's."""
    if any(_lies_in(path, package) for package in ("torch", *(c.module for c in RECORDABLE))):
        return ()
    source = _read(path).removeprefix(codecs.BOM_UTF8)
    found = tuple(each for each in RECORDABLE if each.owns(path) or _uses(source, each))
    if found:
        _kernel_files.add(path)
    return found


def _lies_in(path: str, package: str) -> bool:
    """A package is in `sys.modules` before any of its files is read."""
    folders = getattr(sys.modules.get(package), "__path__", ())
    return any(path.startswith(f"{folder}/") for folder in folders)


def _uses(source: bytes, compiler: Recordable) -> bool:
    return any(word in source for word in compiler.words) and bool(compiler.source.search(source))


def is_spelled_in_kernels(word: str) -> bool:
    """A word that kernels' source has in quotes is a setting. Any other text may be a user's."""
    return any(word in _quoted_words(path) for path in tuple(_kernel_files))


def module_name(namespace: Mapping[str, Any]) -> str:
    """The name under which another process can import the module."""
    if spec := namespace.get("__spec__"):
        return str(spec.name)
    file = namespace.get("__file__")
    return Path(file).stem if file else str(namespace.get("__name__"))


def origin(namespace: Mapping[str, Any], root: Path) -> dict[str, str]:
    """The wheel that holds the module, or else the repository's folder that it is imported from."""
    file = Path(namespace["__file__"]).absolute()
    is_script = namespace["__name__"] in ("__main__", "__mp_main__")
    if is_script and not _MAIN_GUARD.search(_read(str(file))):
        raise Indescribable('its script has no `if __name__ == "__main__"`, so cannot be imported')
    name = module_name(namespace)
    if not all(part.isidentifier() for part in name.split(".")):
        raise Indescribable("its file's name cannot be imported")
    base = file.parents[name.count(".") + (file.stem == "__init__")]
    if wheel := _wheel_holding(base, file.relative_to(base).as_posix()):
        return {"wheel": wheel}
    if base.resolve().is_relative_to(root):
        return {"folder": base.resolve().relative_to(root).as_posix()}
    raise Indescribable("its code is neither in the repository nor in an installed wheel")


@functools.cache
def _wheel_holding(base: Path, path: str) -> str | None:
    for record in base.glob("*.dist-info/RECORD"):
        if f"\n{path},".encode() in b"\n" + _read(str(record)):
            name = record.parent.stem.partition("-")[0]
            return f"{name.lower().replace('_', '-')}=={_version(record.parent)}"
    return None


def _version(info: Path) -> str:
    """Without the label of a local build, which no index has."""
    return info.stem.partition("-")[2].partition("+")[0]


@functools.cache
def _quoted_words(path: str) -> frozenset[str]:
    return frozenset(word.decode() for word in _QUOTED_WORD.findall(_read(path)))


def _read(path: str) -> bytes:
    try:
        return Path(path).read_bytes()
    except OSError:
        return b""
