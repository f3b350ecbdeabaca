"""Adding to the file, safely beside other recordings."""

import tempfile
from pathlib import Path

from pinsync.calls import file
from pinsync.calls.recording import Recording, join
from pinsync.model.errors import InputError, MachineError, PinsyncError
from pinsync.model.probes import CALLS_FILE
from pinsync.system.files import write_atomically
from pinsync.system.locks import locked_folder


def add(root: Path, new: Recording, *, replace: bool) -> tuple[Recording, Recording]:
    """The file before and after. If it cannot be changed, `new` is kept elsewhere.

    A run that gave no call replaces nothing.
    """
    try:
        return _add(root, new, replace)
    except (PinsyncError, OSError) as error:
        with tempfile.NamedTemporaryFile(prefix="calls-", suffix=".json", delete=False) as spare:
            spare.write(file.dump(new))
        raise MachineError(f"{error}. What was recorded now is in {spare.name}") from None


def _add(root: Path, new: Recording, replace: bool) -> tuple[Recording, Recording]:
    path = (root / CALLS_FILE).resolve()
    path.parent.mkdir(exist_ok=True)
    with locked_folder(path.parent):
        before = file.read(root)
        after = new if replace and new.calls else join(before, new)
        data = file.dump(after)
        if len(data) > file.SIZE_LIMIT:
            raise InputError(f"it would pass the limit of {file.SIZE_LIMIT >> 20} MiB", CALLS_FILE)
        if after != before:
            write_atomically(path, data)
    return before, after
