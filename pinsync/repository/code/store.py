"""Scans kept in pinsync's cache, by the content of each file."""

import hashlib
import json
import os
import zlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeAlias

from pinsync.system.files import write_atomically

SECTION = "scans"

Scan: TypeAlias = dict[str, Any]

# By edition and digest. The base of a change has a store of its own, and mostly the same files.
_seen_by_this_process: dict[tuple[str, str], Scan | None] = {}


class Store:
    """One repository's scans. A cache that cannot be read or written only costs time."""

    def __init__(self, cache: Path, root: Path, edition: str, purpose: str = "") -> None:
        """Each `purpose` has scans of its own."""
        self._path = cache / SECTION / f"{zlib.crc32(os.fsencode(f'{root}{purpose}')):08x}.json"
        self._edition = edition
        self._stored: dict[str, Scan | None] = {}
        self._used: dict[str, Scan | None] = {}
        with suppress(OSError, ValueError, TypeError):
            edition, stored = json.loads(self._path.read_bytes())
            self._stored = stored if edition == self._edition else {}

    def scan(self, source: bytes, make: Callable[[bytes], Scan | None]) -> Scan | None:
        digest = hashlib.sha256(source).hexdigest()[:32]
        if digest not in self._used:
            key = self._edition, digest
            if digest in self._stored:
                _seen_by_this_process[key] = self._stored[digest]
            elif key not in _seen_by_this_process:
                _seen_by_this_process[key] = make(source)
            self._used[digest] = _seen_by_this_process[key]
        return self._used[digest]

    def save(self, *, has_grown: bool = False) -> None:
        """Keeps the scans that were asked for, with what has been added to them."""
        if has_grown or self._used.keys() != self._stored.keys():
            self._stored = self._used
            with suppress(OSError):
                write_atomically(self._path, json.dumps([self._edition, self._used]).encode())


def scanner_digest() -> str:
    """A scan is worth nothing to another version of the code that makes it."""
    sources = sorted(Path(__file__).parent.glob("*.py"))
    return f"{zlib.crc32(b''.join(path.read_bytes() for path in sources)):08x}"
