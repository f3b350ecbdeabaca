"""Notes the files that are read or looked for, the folders that are listed, and programs."""

import hashlib
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

from pinsync_kernels.inputs.readers import Reader, reader
from pinsync_kernels.inputs.tracker import ABSENT, READ, unobserved

_HASHES = (type(hashlib.sha256()), hashlib.blake2b, hashlib.blake2s)
# How many calls lie between a function that hashes a folder and the one that walks it, at most.
_HASHING_DEPTH = 4
_WRITING = os.O_WRONLY | os.O_TRUNC | os.O_EXCL
_SETTINGS_READER = "_pytest.config.findpaths"

# The hashes that were open while a folder was listed.
_fingerprints: list[object] = []


def watch() -> None:
    READ.listeners |= {
        "open": _opened,
        "os.mkdir": _made,
        "os.listdir": _listed,
        "os.scandir": _listed,
        "ctypes.dlopen": _loaded,
        "sqlite3.connect": _loaded,
        "subprocess.Popen": _started,
        "os.posix_spawn": _started,
        "os.system": _started_shell,
    }
    # These raise no audit event.
    for name in ("stat", "lstat", "access"):
        plain = getattr(os, name)
        setattr(os, name, noting := _Noting(plain))
        for abilities in (os.supports_dir_fd, os.supports_fd, os.supports_follow_symlinks):
            if plain in abilities:
                abilities.add(noting)


class _Noting:
    """Like the built-in function that it replaces, this does not become a method in a class."""

    def __init__(self, look: Callable[..., Any]) -> None:
        self.__wrapped__ = look
        self.__name__ = look.__name__

    def __call__(self, path: Any, *args: Any, **kwargs: Any) -> Any:
        if kwargs.get("dir_fd") is None:
            _looked_for(path)
        return self.__wrapped__(path, *args, **kwargs)


def _name(path: object) -> str | None:
    if not isinstance(path, str | bytes | os.PathLike):
        return None
    try:
        name = READ.name_of(os.fsdecode(path))
    except (OSError, ValueError):
        return None
    return None if name in READ.outputs else name


@unobserved
def _opened(path: object, _mode: object, flags: int) -> None:
    if not (name := _name(path)):
        return
    if flags & _WRITING:
        READ.outputs.add(name)
        return
    who = reader()
    if who.module == _SETTINGS_READER or who.package == "iniconfig":
        READ.note_content("pytest-settings", READ.path_of(name))
    elif name.endswith(".py") and who.is_tool:
        READ.note_content("module", READ.path_of(name))
    elif not _is_for_fingerprint(name, who):
        READ.note_content("file", READ.path_of(name))


@unobserved
def _made(path: object, *_options: object) -> None:
    if name := _name(path):
        READ.add("made", name, "" if READ.path_of(name).exists() else "new")


@unobserved
def _looked_for(path: object) -> None:
    if not (name := _name(path)) or READ.has("file", name):
        return
    who = reader()
    if who.module == _SETTINGS_READER and name.endswith((".toml", ".ini", ".cfg")):
        READ.note_content("pytest-settings", READ.path_of(name))
    elif not (who.is_tool or _is_for_fingerprint(name, who)):
        note_existence(name)
        if who.through in ("", "stat", "getsize"):
            READ.note_content("file", READ.path_of(name))


def note_existence(name: str) -> None:
    if not READ.has("exists", name):
        path = READ.path_of(name)
        is_folder, is_there = os.path.isdir(path), os.path.exists(path)  # noqa: PTH110, PTH112
        READ.add("exists", name, "folder" if is_folder else "file" if is_there else ABSENT)


@unobserved
def _listed(path: object) -> None:
    if not (name := _name(path or ".")) or (who := reader()).is_tool:
        return
    found = entries(READ.path_of(name))
    if READ.notes.get(f"made:{name}") == "new":
        # All that is in there is the case's output.
        found = []
    hashes = _open_hashes(who)
    _fingerprints.extend(each for each in hashes if each not in _fingerprints)
    READ.add("data-folder" if hashes else "folder", name, "/".join(found))


def entries(folder: Path) -> list[str]:
    try:
        return sorted(entry.name for entry in folder.iterdir())
    except OSError:
        return []


def _is_for_fingerprint(name: str, who: Reader) -> bool:
    """Libraries hash all their source to name a cache, and no kernel's code comes of that."""
    if not (_fingerprints and name.endswith((".py", ".md"))):
        return False
    return any(each in _fingerprints for each in _open_hashes(who))


def _open_hashes(who: Reader) -> list[object]:
    hashes: list[object] = []
    frame = who.frame
    for _ in range(_HASHING_DEPTH):
        # A module's variables outlive the hashing.
        if frame is None or frame.f_code.co_name == "<module>":
            break
        hashes += [value for value in frame.f_locals.values() if type(value) in _HASHES]
        frame = frame.f_back
    return hashes


@unobserved
def _loaded(path: object) -> None:
    if (name := _name(path)) and READ.path_of(name).is_file():
        READ.note_content("file", READ.path_of(name))


@unobserved
def _started(_program: object, words: Any, *_rest: object) -> None:
    """What another program reads cannot be seen. Its arguments are the best guess."""
    if reader().is_tool:
        return
    given = [words] if isinstance(words, str | bytes | os.PathLike) else words
    for word in map(os.fsdecode, given):
        # A shell is given its whole command as one word.
        for part in {word, *word.split()}:
            if (name := _name(part)) and os.path.isfile(READ.path_of(name)):  # noqa: PTH113
                READ.note_content("file", READ.path_of(name))
            if part.rpartition("/")[2].startswith(("python", "pytest", "torchrun")):
                _note_python()


def _note_python() -> None:
    if reader().is_repository:
        READ.add("python-files", ".")


def _started_shell(command: str | bytes) -> None:
    _started(None, command)
