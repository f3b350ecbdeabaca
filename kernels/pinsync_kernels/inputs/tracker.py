"""The notes themselves: "KIND:SUBJECT" -> what was seen, with paths from the project's root."""

import functools
import hashlib
import inspect
import json
import os
import re
import sys
import threading
from collections.abc import Callable, Iterable
from pathlib import Path
from types import CodeType
from typing import Any, ParamSpec

from pinsync_kernels.inputs.functions import FunctionWatch, last_line

_P = ParamSpec("_P")

# The digest of a file that was looked for, and is not there.
ABSENT = "absent"
_MADE_BY_TOOLS = re.compile(
    r"/(\.git|\.hypothesis|\.venv|__pycache__|(site|dist)-packages|[^/]*\.(egg|dist)-info)/"
)
_busy = threading.local()


def unobserved(note: Callable[_P, None]) -> Callable[_P, None]:
    """Taking a note reads files too, and those reads are not the case's."""

    @functools.wraps(note)
    def note_once(*args: _P.args, **kwargs: _P.kwargs) -> None:
        if getattr(_busy, "is_set", False):
            return
        _busy.is_set = True
        try:
            note(*args, **kwargs)
        finally:
            _busy.is_set = False

    return note_once


class Inputs:
    """What this process has taken from the checkout."""

    def __init__(self) -> None:
        self.notes: dict[str, str] = {}
        # By audit event, what is called with its arguments.
        self.listeners: dict[str, Callable[..., None]] = {}
        # Modules that read a function's source as it is defined, and call `note_function` later.
        self.deferring_readers: set[str] = set()
        self.functions = FunctionWatch()
        # What the case has written, even if it reads that again.
        self.outputs: set[str] = set()
        # The top-level modules that the repository's code has looked for.
        self.sought: set[str] = set()
        self._root = ""
        self._prefix = ""
        self._foreign: tuple[str, ...] = ()
        self._names: dict[str, str | None] = {}
        self._journal: int | None = None

    def start(self, root: Path, foreign: Iterable[str]) -> None:
        tops = (folder for folder in (root, *root.parents) if (folder / ".git").exists())
        self._root, self._prefix = str(root), f"{next(tops, root)}/"
        folders = (Path(folder).resolve() for folder in foreign)
        self._foreign = tuple(f"{folder}/" for folder in folders if not root.is_relative_to(folder))
        self.functions.start()

    def listen(self) -> None:
        listener_of = self.listeners.get

        # The DSL causes millions of events, so the usual way through this is one look-up.
        def hear(event: str, arguments: tuple[Any, ...]) -> None:
            if listener := listener_of(event):
                listener(*arguments)

        sys.addaudithook(hear)

    def write_to(self, journal: int) -> None:
        """From now on each note is written down at once, so that a crash loses none."""
        self._journal = journal
        self._write(self.notes)

    @property
    def is_in_case(self) -> bool:
        return self._journal is not None

    def finish(self) -> None:
        """Adds the functions that ran. Without this, all the imported code counts."""
        for code in self.functions.ran():
            self.note_lines(code.co_filename, code.co_firstlineno, last_line(code))
        for module in self.sought - sys.modules.keys():
            self.add("missing", module)
        if self.functions.works:
            self.add("finished", "")

    def owns(self, path: str) -> bool:
        """Whether an absolute path is part of the checkout."""
        path += "/"
        if not (self._prefix and path.startswith(self._prefix)) or path.startswith(self._foreign):
            return False
        return not _MADE_BY_TOOLS.search(path, len(self._prefix) - 1)

    def name_of(self, file: str | os.PathLike[str]) -> str | None:
        """The path from the root, if the checkout owns it. This follows links to the checkout."""
        path = os.path.abspath(file)  # noqa: PTH100
        if path not in self._names:
            # Following links looks at files, which would be asked about here again.
            self._names[path] = None
            is_plain = self.owns(path) or self._is_installed(path) or not self._prefix
            known_as = path if is_plain else os.path.realpath(path)
            if self.owns(known_as):
                self._names[path] = os.path.relpath(known_as, self._root)
        return self._names[path]

    def _is_installed(self, path: str) -> bool:
        return path.startswith(self._foreign) or "/site-packages/" in path

    def path_of(self, name: str) -> Path:
        return Path(self._root, name)

    def add(self, kind: str, subject: str, seen: str = "") -> None:
        """The first sight counts."""
        key = f"{kind}:{subject}"
        if key not in self.notes:
            self.notes[key] = seen
            self._write({key: seen})

    def has(self, kind: str, subject: str) -> bool:
        return f"{kind}:{subject}" in self.notes

    @unobserved
    def note(self, file: str | Path) -> None:
        """Says that every byte of this file counts, or that it is not there."""
        self.note_content("file", file)

    def note_content(self, kind: str, file: str | Path) -> None:
        name = self.name_of(file)
        if not name or name in self.outputs or self.has(kind, name):
            return
        if not self.path_of(name).is_dir():
            self.add(kind, name, _digest(self.path_of(name)))

    @unobserved
    def note_function(self, function: Any) -> None:
        """Says that a compiler has read this function's source."""
        code = getattr(inspect.unwrap(function), "__code__", None)
        if isinstance(code, CodeType):
            self.note_lines(code.co_filename, code.co_firstlineno, last_line(code))

    def note_lines(self, file: str, first: int, last: int) -> None:
        """The functions on these lines count, and not only their signatures."""
        if name := self.name_of(file):
            self.note_content("module", file)
            self.add("lines", f"{name}:{first}-{last}")

    def note_all_code(self, file: str | Path) -> None:
        if name := self.name_of(file):
            self.note_content("module", file)
            self.add("all-code", name)

    def lose_track(self) -> None:
        """Code runs where it cannot be seen, so all that was imported counts."""
        self.add("untracked", "")

    def _write(self, notes: dict[str, str]) -> None:
        if self._journal is not None:
            os.write(self._journal, f"{json.dumps(notes)}\n".encode())


READ = Inputs()


def read_journal(journal: int) -> dict[str, str]:
    notes: dict[str, str] = {}
    for line in os.pread(journal, os.fstat(journal).st_size, 0).splitlines():
        for key, seen in json.loads(line).items():
            notes.setdefault(key, seen)
    return notes


def _digest(file: Path) -> str:
    """As pinsync.evidence.checkout works it out."""
    try:
        content = file.read_bytes() if file.is_file() else None
    except OSError:
        content = None
    if content is None:
        return ABSENT
    return hashlib.sha256(content.replace(b"\r\n", b"\n")).hexdigest()[:12]
