"""What the recorded functions' files, and the files that they import, take from other packages."""

import ast
import contextlib
import re
import sys
import zipfile
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path

from pinsync.repository.code.imports import Import, Modules, imports_in, parse_or_nothing

# A server's import reaches hundreds of large files, which would take seconds to parse whole.
_STATEMENT = re.compile(
    rb"^([ \t]*)(from [\w.]+ import \([^)]*\)|from [\w.]+ import [\w ,*]+|import [\w., ]+)",
    re.MULTILINE,
)


def imported_packages(
    modules: Iterable[str], folders: Sequence[Path], wheels: Sequence[Path]
) -> set[str]:
    """Top-level names. An import inside a block is followed only from a recorded module."""
    with contextlib.ExitStack() as opened:
        archives = [opened.enter_context(zipfile.ZipFile(wheel)) for wheel in wheels]
        return _walk(modules, partial(_read, folders, archives))


def _walk(modules: Iterable[str], read: Callable[[str], bytes | None]) -> set[str]:
    tree = Modules(lambda path: read(path) is not None)
    starts = [tree.files("", Import.parse(module)) for module in modules]
    recorded = {files[-1] for files in starts if files}
    seen = {path for files in starts for path in files}
    pending, foreign = deque(seen), set()
    while pending:
        path = pending.popleft()
        for imported, is_in_a_block in _imports(read(path) or b""):
            files = tree.files(path if imported.level else "", imported)
            if not files and not imported.level:
                foreign.add(imported.parts[0])
            elif path in recorded or not is_in_a_block:
                pending += (each for each in files if each not in seen)
                seen.update(files)
    return foreign - sys.stdlib_module_names


def _imports(source: bytes) -> Iterator[tuple[Import, bool]]:
    for indentation, statement in _STATEMENT.findall(source.removeprefix(b"\xef\xbb\xbf")):
        for node in ast.iter_child_nodes(parse_or_nothing(statement)):
            for _, imported, _ in imports_in(node):
                yield imported, bool(indentation)


def _read(folders: Sequence[Path], archives: Sequence[zipfile.ZipFile], path: str) -> bytes | None:
    for folder in folders:
        with contextlib.suppress(OSError):
            return (folder / path).read_bytes()
    for archive in archives:
        with contextlib.suppress(KeyError):
            return archive.read(path)
    return None
