"""Writing several files so that all change or none does.

The old and the new bytes of each file are first put beside it, so that both finishing and undoing
take only renames, which need no free space. A journal lists the files meanwhile, and whoever
finds it after a kill undoes the edit.
"""

import hashlib
import json
import os
import signal
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from pinsync.edits.journal import JOURNAL
from pinsync.model.errors import InputError, MachineError
from pinsync.system.locks import locked_folder
from pinsync.system.paths import is_inside


class Change(NamedTuple):
    """One file's bytes before and after."""

    # Relative to the repository, with links resolved.
    path: str
    # None for a file that is yet to be made.
    old: bytes | None
    new: bytes


class _Entry(NamedTuple):
    file: Path
    draft: Path
    backup: Path
    is_new: bool
    new_digest: str


@contextmanager
def editing(root: Path) -> Iterator[None]:
    """Keep other runs out, and undo an edit that was killed. Read the files inside this block."""
    # Without the lock, the journal still admits one edit only.
    with locked_folder(root, where_possible=True):
        if (root / JOURNAL).exists():
            _undo(root)
        yield


def write_all(root: Path, changes: Sequence[Change]) -> None:
    if not changes:
        return
    rows = [(change.path, change.old is None, _digest(change.new)) for change in changes]
    entries = [_entry(root, number, *row) for number, row in enumerate(rows)]
    with _signals_held():
        (root / JOURNAL).touch(exist_ok=False)
        try:
            _write(root / JOURNAL, json.dumps(rows).encode(), "wb")
            for change, entry in zip(changes, entries, strict=True):
                _prepare(change, entry)
            for entry in entries:
                entry.draft.replace(entry.file)
            (root / JOURNAL).unlink()
        except BaseException as error:
            _undo(root)
            if isinstance(error, OSError):
                raise MachineError(f"no file was changed, as a write failed: {error}") from None
            raise
        for entry in entries:
            entry.backup.unlink(missing_ok=True)


def _entry(root: Path, number: int, path: str, is_new: bool, new_digest: str) -> _Entry:
    file = root / path
    if not (is_inside(root, path) and is_inside(root, str(Path(path).parent))):
        raise InputError("this file lies outside the repository, so no file was changed", path)
    draft, backup = (file.with_name(f".pinsync-{number}.{age}") for age in ("new", "old"))
    return _Entry(file, draft, backup, is_new, new_digest)


def _prepare(change: Change, entry: _Entry) -> None:
    if _read(entry.file) != change.old:
        raise InputError("this file changed while pinsync ran, so no file was changed", change.path)
    for leftover in (entry.draft, entry.backup):
        leftover.unlink(missing_ok=True)
    entry.file.parent.mkdir(parents=True, exist_ok=True)
    _write(entry.draft, change.new, "xb")
    if change.old is not None:
        _write(entry.backup, change.old, "xb")
        status = entry.file.stat()
        for copy in (entry.draft, entry.backup):
            with suppress(PermissionError):
                os.chown(copy, status.st_uid, status.st_gid)
            copy.chmod(status.st_mode)


def _undo(root: Path) -> None:
    for entry in _read_journal(root):
        current = _read(entry.file)
        # Any other content is either still the old, or somebody's later work.
        if current is not None and _digest(current) == entry.new_digest:
            if entry.is_new:
                entry.file.unlink()
            elif entry.backup.exists():
                entry.backup.replace(entry.file)
        entry.draft.unlink(missing_ok=True)
        entry.backup.unlink(missing_ok=True)
    (root / JOURNAL).unlink(missing_ok=True)


def _read_journal(root: Path) -> list[_Entry]:
    try:
        rows = json.loads(_read(root / JOURNAL) or b"[]")
        return [_entry(root, number, *row) for number, row in enumerate(rows)]
    except (ValueError, TypeError):
        # The journal itself was cut short, which is before any other file is touched.
        return []


@contextmanager
def _signals_held() -> Iterator[None]:
    """Ctrl-C, a closed terminal and a polite kill take effect once the edit is whole."""
    before = signal.pthread_sigmask(
        signal.SIG_BLOCK, {signal.SIGINT, signal.SIGTERM, signal.SIGHUP}
    )
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


def _read(file: Path) -> bytes | None:
    return file.read_bytes() if file.is_file() else None


def _write(file: Path, data: bytes, mode: str) -> None:
    with file.open(mode) as stream:
        stream.write(data)
        stream.flush()
        os.fsync(stream.fileno())


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()
