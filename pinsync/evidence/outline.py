"""A Python file as digests of its parts, kept in the cache by the file's content."""

import json
import zlib
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import NamedTuple

from pinsync.system.files import write_atomically

SECTION = "outlines"
# As a function's name, all the code of a file.
EVERYTHING = "*"


class Outline(NamedTuple):
    """A file's module-level code, and the functions that no other function holds."""

    # Of what an import executes: all but the bodies of functions.
    module: str
    # The same without the tests, and then of each expression in their decorators and signatures.
    test_module: str
    # By qualified name, of all the functions that have it.
    functions: Mapping[str, str]
    # The qualified name, first line and last line of each.
    places: Sequence[tuple[str, int, int]]

    def functions_on(self, first: int, last: int) -> list[str]:
        return [name for name, start, end in self.places if start <= last and first <= end]

    def functions_named(self, name: str) -> list[str]:
        return [each for each in self.functions if each.rpartition(".")[2] == name]


def recall(cache_folder: Path, content: str) -> Outline | None:
    with suppress(OSError, ValueError, TypeError):
        return Outline(**json.loads(_file(cache_folder, content).read_bytes()))
    return None


def keep(cache_folder: Path, content: str, outline: Outline) -> None:
    """A cache that cannot be written only costs time."""
    with suppress(OSError):
        write_atomically(_file(cache_folder, content), json.dumps(outline._asdict()).encode())


def _file(cache_folder: Path, content: str) -> Path:
    return cache_folder / SECTION / f"{_edition()}-{content}.json"


@cache
def _edition() -> str:
    """An outline is worth nothing to another version of the code that makes it."""
    return f"{zlib.crc32(Path(__file__).with_name('code_digests.py').read_bytes()):08x}"
