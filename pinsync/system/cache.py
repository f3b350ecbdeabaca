"""The folder in which pinsync keeps what it can make again."""

import errno
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import platformdirs

from pinsync.model.errors import MachineError


def cache_root(given: Path | None) -> Path:
    chosen = given or os.environ.get("PINSYNC_CACHE_DIR") or platformdirs.user_cache_dir("pinsync")
    return Path(chosen).expanduser().resolve()


def is_full_disk(error: BaseException) -> bool:
    return isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT)


@contextmanager
def filling(cache: Path) -> Iterator[None]:
    """Says in one line what it means when a write in there finds no room."""
    try:
        yield
    except OSError as error:
        if not is_full_disk(error):
            raise
        advice = "run `pinsync cache prune`, or choose another folder with --cache-dir"
        raise MachineError(
            f"the disk that holds this cache is full; {advice}", str(cache)
        ) from None
