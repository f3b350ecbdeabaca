"""The resolver's part of the cache: index pages, wheel metadata and wheels."""

import errno
import hashlib
import json
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Literal, TypeAlias

from pinsync.index.model import Wheel
from pinsync.model.errors import MachineError
from pinsync.system.files import write_atomically

Shelf: TypeAlias = Literal["pages", "metadata"]

_FORMAT = "1"


def digest(*parts: str) -> str:
    return hashlib.sha256("\n".join(parts).encode()).hexdigest()[:32]


def stamp(path: Path) -> str:
    """Changes whenever a local file does."""
    status = path.stat()
    return f"{path} {status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"


@contextmanager
def writing_to(folder: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT):
            raise MachineError(
                f"the disk that holds {folder} is full; free some space or choose another folder"
            ) from None
        raise MachineError(f"could not write in {folder}: {error.strerror or error}") from None


class Store:
    """Pages, metadata and wheels on disk."""

    def __init__(self, root: Path) -> None:
        self.root = root

    def read(self, shelf: Shelf, key: str, max_age: float | None = None) -> Any:
        """None for an entry that is absent, too old or damaged."""
        path = self._entry(shelf, key)
        try:
            if max_age is not None and not 0 <= time.time() - path.stat().st_mtime <= max_age:
                return None
            return json.loads(path.read_bytes())
        except (OSError, ValueError):
            return None

    def write(self, shelf: Shelf, key: str, value: object) -> None:
        """Does not wait for the disk, since a damaged entry is only fetched again."""
        with writing_to(self.root):
            write_atomically(self._entry(shelf, key), json.dumps(value).encode(), is_durable=False)

    def has(self, shelf: Shelf, key: str) -> bool:
        return self._entry(shelf, key).exists()

    def wheel_path(self, wheel: Wheel) -> Path:
        return self.root / "wheels" / digest(wheel.sha256 or wheel.url) / wheel.filename

    def _entry(self, shelf: Shelf, key: str) -> Path:
        return self.root / f"{shelf}/{digest(_FORMAT, key)}.json"
