"""Changing an evidence file, safely beside other runs that change it too."""

import glob
from collections.abc import Callable, Iterable
from pathlib import Path

from pinsync.evidence.format import SIZE_LIMIT, dump
from pinsync.evidence.lookup import read_records
from pinsync.evidence.model import Record
from pinsync.model.errors import InputError
from pinsync.system.files import write_atomically
from pinsync.system.locks import locked_folder


def rewrite(path: Path, change: Callable[[list[Record]], Iterable[Record]]) -> None:
    """A file that cannot be read raises, and stays as it is."""
    file = path.resolve()
    file.parent.mkdir(parents=True, exist_ok=True)
    with locked_folder(file.parent):
        for draft_of_a_killed_run in file.parent.glob(f".{glob.escape(file.name)}.*.tmp"):
            draft_of_a_killed_run.unlink()
        before = read_records(file, str(path))
        after = dump(change(before))
        if len(after) > SIZE_LIMIT:
            limit = f"the limit of {SIZE_LIMIT >> 20} MiB"
            raise InputError(f"this evidence would pass {limit}; run `pinsync prune`", str(path))
        if after != dump(before) or not file.exists():
            write_atomically(file, after)
