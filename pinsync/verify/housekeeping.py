"""Measuring and pruning the cache, without pulling it from under a running verification."""

import fcntl
import os
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from pinsync.model.errors import MachineError
from pinsync.system.cache import filling

_LOCK = ".pinsync-cache"
# Only these folders are ever pruned, since --cache-dir may hold other things.
SECTIONS = {
    "bases": "torch, where no interpreter had it",
    "environments": "installed candidates",
    "wheels": "downloaded wheels",
    "uv": "unpacked wheels",
    "pages": "index pages",
    "files": "which files of large repositories hold no pin",
    "metadata": "wheel metadata",
    "results": "earlier results and logs",
    "trials": "the tests that `init --try-tests` has tried",
    "cubins": "machine code, by its digest",
    "probes": "copies of the probes",
    "names": "the names of releases that pinsync does not know",
    "scans": "what repositories' code uses of the DSL",
    "outlines": "digests of the functions in repositories' files",
    "checkouts": "the files of the base of a change",
    "bytecode": "compiled Python",
    "scratch": "files of runs under way, or killed",
}
# These have a structure of their own, and go whole or not at all.
_INDIVISIBLE = ("uv", "bytecode")


class Usage(NamedTuple):
    """The size of one section of the cache."""

    section: str
    entries: int
    bytes: int


@contextmanager
def in_use(cache: Path) -> Iterator[None]:
    with filling(cache):
        cache.mkdir(parents=True, exist_ok=True)
        with (cache / _LOCK).open("a+") as lock:
            fcntl.flock(lock, fcntl.LOCK_SH)
            yield


def measure(cache: Path) -> list[Usage]:
    """Environments are hard links to unpacked wheels; each file counts once."""
    seen: set[int] = set()
    usages = []
    for section in SECTIONS:
        sizes = {stat.st_ino: stat.st_size for stat in _stats(cache / section)}
        entries = [entry for entry in _entries(cache, section) if not entry.name.startswith(".")]
        usages.append(Usage(section, len(entries), sum(sizes[i] for i in sizes.keys() - seen)))
        seen |= sizes.keys()
    return usages


def prune(cache: Path, days: float) -> None:
    """Removes what has not been used or changed for that long."""
    if not cache.is_dir():
        return
    with (cache / _LOCK).open("a+") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise MachineError("a verification is using this cache; prune it afterwards") from None
        for section in SECTIONS:
            cutoff = time.time() - (0 if section == "scratch" else days * 86_400)
            for entry in _entries(cache, section):
                if _last_change(entry) > cutoff:
                    continue
                if entry.is_symlink() or not entry.is_dir():
                    entry.unlink()
                else:
                    shutil.rmtree(entry)


def _entries(cache: Path, section: str) -> list[Path]:
    folder = cache / section
    if not folder.is_dir():
        return []
    return [folder] if section in _INDIVISIBLE else sorted(folder.iterdir())


def _last_change(entry: Path) -> float:
    return max(stat.st_mtime for stat in (entry.lstat(), *_stats(entry)))


def _stats(folder: Path) -> Iterator[os.stat_result]:
    for parent, _, names in os.walk(folder):
        for name in names:
            try:
                yield Path(parent, name).lstat()
            except FileNotFoundError:
                continue
