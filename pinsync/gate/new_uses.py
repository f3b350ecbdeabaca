"""Whether a change is what brought the use of a missing name."""

from contextlib import suppress
from functools import cache

from pinsync.gate.files import ChangedFiles
from pinsync.judge.missing_names import MissingName
from pinsync.repository.code.model import Use
from pinsync.repository.code.uses import read


class BaseCode:
    """The repository's Python code as it was at the base."""

    def __init__(self, files: ChangedFiles) -> None:
        self._files = files
        self._uses = cache(self._read)

    def lacks(self, missing: MissingName) -> bool:
        """Whether the file had no such use. One that has moved with or within it is not new."""
        if missing.location is None:
            return True
        if missing.location.path not in self._files.paths:
            return False
        for use in self._uses(missing.location.path):
            is_same_name = f"{use.name}.".startswith(f"{missing.name}.")
            if is_same_name and missing.call in ("", use.call):
                return False
        return True

    def _read(self, path: str) -> list[Use]:
        with suppress(SyntaxError):
            return read(self._files.old_bytes(self._files.old_path(path))).uses
        return []
