"""Notes the files of the repository that this process imports or reads, as it opens them."""

import hashlib
import inspect
import json
import os
import re
import sys
import zlib
from collections.abc import Iterable
from importlib.machinery import SourceFileLoader
from pathlib import Path
from typing import Any

# The digest of a file that was looked for, and is not there.
ABSENT = "absent"
# pytest opens these in its search for settings. They hold the pins too, which are no input.
_SHARED_WITH_PINS = ("pyproject.toml", "setup.cfg", "tox.ini")
_MADE_BY_TOOLS = re.compile(
    r"/(\.git|\.hypothesis|__pycache__|(site|dist)-packages|[^/]*\.egg-info)/"
)


class Inputs:
    """The repository's files that a case depends on."""

    def __init__(self) -> None:
        # Path from the repository's top -> digest.
        self.digests: dict[str, str] = {}
        self._prefix = ""
        self._foreign: tuple[str, ...] = ()
        self._seen: set[str] = set()
        self._journal: int | None = None

    def watch(self, root: Path, foreign: Iterable[str]) -> None:
        """`foreign` are folders that may lie in the repository without being part of it."""
        self._prefix = f"{root}/"
        folders = (Path(folder).resolve() for folder in foreign)
        self._foreign = tuple(f"{folder}/" for folder in folders if not root.is_relative_to(folder))
        sys.addaudithook(self._hear)
        self._date_bytecode_by_content()

    def write_to(self, journal: int) -> None:
        """From now on each file is written down at once, so that a crash loses none."""
        self._journal = journal
        self._write(self.digests)

    def note(self, file: str | Path) -> None:
        path = os.path.abspath(file)  # noqa: PTH100
        if self._prefix and path not in self._seen:
            self._seen.add(path)
            # Through a link, the repository can be reached by another name.
            known_as = path if self.owns(path) else os.path.realpath(path)
            if self.owns(known_as) and not Path(known_as).is_dir():
                self._seen.add(known_as)
                entry = {known_as.removeprefix(self._prefix): _digest(Path(known_as))}
                self.digests |= entry
                self._write(entry)

    def note_function(self, function: Any) -> None:
        """Says that a compiler has read this function's source."""
        if code := getattr(inspect.unwrap(function), "__code__", None):
            self.note(code.co_filename)

    def owns(self, path: str) -> bool:
        if not (self._prefix and path.startswith(self._prefix)) or path.startswith(self._foreign):
            return False
        return not _MADE_BY_TOOLS.search(path, len(self._prefix) - 1)

    def _write(self, digests: dict[str, str]) -> None:
        if self._journal is not None:
            os.write(self._journal, f"{json.dumps(digests)}\n".encode())

    def _hear(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event == "open" and not isinstance(arguments[0], int):
            self._opened(os.fsdecode(arguments[0]), arguments[2])
        elif event == "import" and arguments[1]:
            self.note(arguments[1])
        elif event == "ctypes.dlopen" and "/" in str(arguments[0]):
            self.note(os.fsdecode(arguments[0]))

    def _opened(self, file: str, flags: int) -> None:
        if flags & (os.O_WRONLY | os.O_TRUNC | os.O_EXCL):
            # What the case writes is its output, even if it reads that again.
            self._seen.add(os.path.abspath(file))  # noqa: PTH100
        elif not (file.endswith(_SHARED_WITH_PINS) and _is_finding_settings()):
            self.note(file)

    def _date_bytecode_by_content(self) -> None:
        """Python would trust bytecode after an edit of the same size in the same second.

        It also makes every import open its source, which is how imports are noted.
        """
        by_time = SourceFileLoader.path_stats

        def path_stats(loader: SourceFileLoader, path: str) -> Any:
            stats = by_time(loader, path)
            if not self.owns(os.path.abspath(path)):  # noqa: PTH100
                return stats
            return {**stats, "mtime": zlib.crc32(Path(path).read_bytes())}

        SourceFileLoader.path_stats = path_stats  # type: ignore[method-assign, assignment]


READ = Inputs()


def read_journal(journal: int) -> dict[str, str]:
    lines = os.pread(journal, os.fstat(journal).st_size, 0).splitlines()
    return {path: digest for line in lines for path, digest in json.loads(line).items()}


def _digest(file: Path) -> str:
    """As pinsync.evidence.staleness works it out."""
    try:
        content = file.read_bytes() if file.is_file() else None
    except OSError:
        content = None
    if content is None:
        return ABSENT
    return hashlib.sha256(content.replace(b"\r\n", b"\n")).hexdigest()[:12]


def _is_finding_settings() -> bool:
    frame: Any = sys._getframe()
    while frame and frame.f_globals.get("__name__") != "_pytest.config.findpaths":
        frame = frame.f_back
    return frame is not None
