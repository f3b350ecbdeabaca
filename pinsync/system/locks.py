"""Keeping other runs out of a folder.

A file that is replaced cannot hold a lock, and a lock file would litter the repository.
"""

import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def locked_folder(folder: Path, *, where_possible: bool = False) -> Iterator[None]:
    """Waits for its turn. Some network file systems cannot lock a folder at all."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX)
        except OSError:
            if not where_possible:
                raise
        yield
    finally:
        os.close(descriptor)
