"""What a probe's files, and the files that they import, take from outside the repository."""

import ast
import sys
from bisect import bisect_left, bisect_right
from collections import deque
from collections.abc import Iterable, Sequence
from pathlib import Path

from pinsync.repository.code.imports import Import, Modules, imports_in, parse_or_nothing
from pinsync.repository.code.store import Scan, Store, scanner_digest


def foreign_imports(
    files: Iterable[Path], folders: Sequence[Path], cache: Path, probe: str = ""
) -> list[str]:
    """Top-level names, nearest first. `folders` are imported from, and the last is the top."""
    root = folders[-1]
    store = Store(cache, root, scanner_digest(), purpose=f" imports of {probe}")
    foreign = []
    inner = [folder.relative_to(root).as_posix() for folder in folders if folder != root]
    modules = Modules(lambda path: (root / path).is_file(), [*inner, ""])
    pending = deque(file.relative_to(root).as_posix() for file in files)
    seen = set(pending)
    while pending:
        path = pending.popleft()
        for imported in _imports_of(root / path, store):
            found = modules.files(path, imported)
            pending += (each for each in found if each not in seen)
            seen.update(found)
            if not (found or imported.level or imported.parts[0] in sys.stdlib_module_names):
                foreign.append(imported.parts[0])
    store.save()
    return foreign


def _imports_of(file: Path, store: Store) -> list[Import]:
    """A file that cannot be read is reported by the case that imports it."""
    try:
        scan = store.scan(file.read_bytes(), _scan)
    except OSError:
        return []
    return [Import(level, tuple(parts)) for level, parts in scan["imports"]] if scan else []


def _scan(source: bytes) -> Scan:
    """Most of a file's code imports nothing."""
    lines = [number for number, line in enumerate(source.splitlines(), 1) if b"import" in line]
    found: list[Import] = []
    nodes = [parse_or_nothing(source)]
    for node in nodes:
        found += (imported for _, imported, _ in imports_in(node))
        nodes += (child for child in ast.iter_child_nodes(node) if _may_hold(child, lines))
    return {"imports": found}


def _may_hold(node: ast.AST, lines: Sequence[int]) -> bool:
    if not isinstance(node, ast.stmt):
        return True
    # A definition's own lines start below its decorators.
    first = min(each.lineno for each in (node, *getattr(node, "decorator_list", ())))
    return bisect_left(lines, first) < bisect_right(lines, node.end_lineno or first)
