"""What the Python files of a member's wheel use of the DSL and QuACK."""

import zipfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cache, lru_cache
from pathlib import Path

from pinsync.knowledge.names import PAIR_ROOTS, NameTables
from pinsync.knowledge.names_members import MemberUse, failures
from pinsync.repository.code.files import may_import, own_files, own_roots
from pinsync.repository.code.imports import Import, Modules
from pinsync.repository.code.kernels import kernels_among
from pinsync.repository.code.model import Kernel, Use
from pinsync.repository.code.sketch import sketch
from pinsync.repository.code.uses import Reading, read
from pinsync.repository.code.versions import is_question, root_of

# Most files are the same from one release to the next.
_REMEMBERED = 8192


def python_files(path: Path) -> dict[str, bytes]:
    with zipfile.ZipFile(path) as wheel:
        return {name: wheel.read(name) for name in own_files(wheel.namelist())}


def wheel_kernels(files: Mapping[str, bytes]) -> list[Kernel]:
    marks = {}
    for path, source in files.items():
        if may_import(source) and (found := sketch(source, lambda name: False)):
            marks[path] = found.marks
    return kernels_among(marks, files)


def wheel_uses(
    files: Mapping[str, bytes], modules: Sequence[str], tables: NameTables
) -> set[MemberUse]:
    """The uses that fail in some release, each in one file at least.

    `modules` are the member's main ones. A use behind a test of the release is left out.
    """
    # A `try` around an import may catch the one error and not the other.
    fatal = {error: _imported(files, modules, error) for error in ("ImportError", "AttributeError")}
    imported, own = set[str]().union(*fatal.values()), own_roots(files)
    found: set[MemberUse] = set()
    settled: set[tuple[str, str]] = set()
    added: set[str] = set()
    # Some wheels hold tens of megabytes of kernels, and the smallest file with a use proves it.
    for path, source in sorted(files.items(), key=lambda file: (len(file[1]), file[0])):
        doubtful = {each for each in _doubtful(source, tables) if root_of(each[0]) not in own}
        if doubtful - settled or (doubtful and (path in imported or _may_add(source, doubtful))):
            reading = _read(source)
            added.update(_supplied(reading))
            for use in reading.uses:
                spellings = doubtful & {(use.name, ""), (use.name, use.call)}
                if spellings and _is_unconditional(use, tables):
                    settled |= spellings
                    breaks = use.at_import and path in fatal[_error(use)]
                    found.add(MemberUse(use.name, use.call, use.aliased, path, breaks))
    return {use for use in found if use.name not in added}


@lru_cache(maxsize=_REMEMBERED)
def _doubtful(source: bytes, tables: NameTables) -> list[tuple[str, str]]:
    found = sketch(source, tables.has_changed) if may_import(source) else None
    spellings = [*((name, "") for name in found.names), *found.calls] if found else []
    return [
        each for each in spellings if root_of(each[0]) in PAIR_ROOTS and _can_fail(tables, *each)
    ]


@cache
def _can_fail(tables: NameTables, name: str, call: str) -> bool:
    return bool(failures(tables, name, call, 0))


def _supplied(reading: Reading) -> Iterator[str]:
    """A patch that first reads the name wraps it, and so needs it."""
    for step in (step for step in reading.steps if step.kind == "shim"):
        earlier = (use for use in reading.uses if use.name == step.name and use.line <= step.line)
        if all(use.conditions for use in earlier):
            yield step.name


def _may_add(source: bytes, spellings: Iterable[tuple[str, str]]) -> bool:
    words = {name.rpartition(".")[2] for name, _ in spellings}
    return any(mark.encode() in source for word in words for mark in (f".{word} =", f'"{word}",'))


def _error(use: Use) -> str:
    return "ImportError" if use.is_import else "AttributeError"


def _is_unconditional(use: Use, tables: NameTables) -> bool:
    """True also behind a test that every release passes, such as `import cutlass` in a `try`."""

    def is_in_every_release(name: str) -> bool:
        return not is_question(name) and not any(tables.table(root_of(name)).trace(name).lacking)

    return all(exist and all(map(is_in_every_release, names)) for names, exist in use.conditions)


@lru_cache(maxsize=_REMEMBERED)
def _read(source: bytes) -> Reading:
    try:
        return read(source)
    except SyntaxError:
        return Reading([], [], [])


def _imported(files: Mapping[str, bytes], modules: Iterable[str], error: str) -> set[str]:
    """The files from which `error` would reach whoever imports the modules."""
    reached: set[str] = set()
    tree = Modules(files.__contains__)
    waiting = [path for module in modules for path in tree.files("", Import.parse(module))]
    while waiting:
        if (path := waiting.pop()) not in reached:
            reached.add(path)
            for name, caught in _read(files[path]).imports:
                if error not in caught:
                    waiting += tree.files(path, Import.parse(name))
    return reached
