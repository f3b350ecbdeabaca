"""What a probe's files, and the files that they import, take from outside the repository."""

import ast
import sys
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from pinsync.repository.code.imports import Import, Modules, imports_in, parse_or_nothing


def foreign_imports(files: Iterable[Path], folders: Sequence[Path]) -> Iterator[str]:
    """Top-level names, nearest first. `folders` are imported from, and the last is the top."""
    root = folders[-1]
    inner = [folder.relative_to(root).as_posix() for folder in folders if folder != root]
    modules = Modules(lambda path: (root / path).is_file(), [*inner, ""])
    pending = deque(file.relative_to(root).as_posix() for file in files)
    seen = set(pending)
    while pending:
        path = pending.popleft()
        for imported in _imports_of(root / path):
            found = modules.files(path, imported)
            pending += (each for each in found if each not in seen)
            seen.update(found)
            if not (found or imported.level or imported.parts[0] in sys.stdlib_module_names):
                yield imported.parts[0]


def _imports_of(file: Path) -> list[Import]:
    """A file that cannot be read is reported by the case that imports it."""
    with suppress(OSError):
        nodes = ast.walk(parse_or_nothing(file.read_bytes()))
        return [imported for node in nodes for _, imported, _ in imports_in(node)]
    return []
