"""Finding package names in text, in any spelling, at the speed of a byte search."""

import re
import string
from collections.abc import Iterable, Sequence
from fnmatch import fnmatchcase
from functools import cached_property
from typing import NamedTuple

import stringzilla
from packaging.utils import canonicalize_name

from pinsync.model.settings import Group

_FOLD = bytes.maketrans(
    f"{string.ascii_uppercase}_.".encode(), f"{string.ascii_lowercase}--".encode()
)
_NAME_CHARACTERS = f"{string.ascii_lowercase}{string.digits}-"
_WILD = re.compile(r"\[.*?\]|[*?]")
_BEFORE_VERSION = rb"""=(?<=[=~<>]=) ?["']?[\d$]"""
# The longest stretch from a name's start, over its extras, to its version.
_REACH = 60


class Occurrence(NamedTuple):
    """A package's name in a text."""

    start: int
    end: int
    name: str


class PackageNames:
    """A set of packages, given as normalised names and globs."""

    def __init__(self, patterns: Iterable[str], groups: Sequence[Group] = ()) -> None:
        self._groups = groups
        self.patterns = patterns = sorted(set(patterns))
        self._exact = frozenset(patterns)
        self._globs = [each for each in patterns if _WILD.search(each)]
        # Their plain beginnings rule out most names with no regex.
        self._beginnings = tuple(_WILD.split(each)[0] for each in self._globs)
        self._stems = _stems(patterns)

    def __contains__(self, name: str) -> bool:
        return name in self._exact or (
            name.startswith(self._beginnings) and any(fnmatchcase(name, g) for g in self._globs)
        )

    def family(self, name: str) -> str:
        """The same for packages that share a version: one group's, or one project's wheels."""
        own = (g.name for g in self._groups if any(fnmatchcase(name, m) for m in g.members))
        return next(own, _short_name(name).partition("-")[0])

    def may_be_in(self, data: bytes) -> bool:
        # Without its zero bytes UTF-16 matches too, and so is refused rather than passed over.
        return _holds_any(data.replace(b"\0", b""), self._stems)

    def may_be_pinned_in(self, data: bytes) -> bool:
        """Whether a name stands before a version. Quick even where the bare name is everywhere."""
        if not self._stems:
            return False
        folded = stringzilla.translate(data, _FOLD)
        return any(
            any(stem in folded[max(at.start() - _REACH, 0) : at.start()] for stem in self._stems)
            for at in re.finditer(_BEFORE_VERSION, folded)
        )

    def find(self, text: str) -> list[Occurrence]:
        """Each whole word of the text that is one of the names."""
        words = _words_with(self._stems, text.encode("ascii", "replace"))
        return [word for word in words if word.name in self]

    def may_be_loosely_in(self, data: bytes) -> bool:
        return _holds_any(data, self._short_stems)

    def find_loosely(self, data: bytes) -> list[Occurrence]:
        """Each word that holds a name or its short form, such as QUACK_VERSION."""
        return _words_with(self._short_stems, data)

    def by_short_name(self, word: str) -> str | None:
        return word if word in self else self._short.get(word)

    def named_by_file(self, path: str) -> str | None:
        """The package that a file such as `pins/quack.txt` or `.quack-version` is named after."""
        name = path.rpartition("/")[2].lower().replace("_", "-").replace(".", "-").strip("-")
        for ending in ("-txt", "-version", "-commit", "-ref", "-pin"):
            name = name.removesuffix(ending)
        return self.by_short_name(name)

    @cached_property
    def _short(self) -> dict[str, str]:
        """What repositories and variables call each package."""
        names = (name for name in self.patterns if "*" not in name)
        return {_short_name(name): name for name in names}

    @cached_property
    def _short_stems(self) -> list[bytes]:
        return _stems([*self.patterns, *self._short])


def _short_name(name: str) -> str:
    name = name.removeprefix("nvidia-").removeprefix("apache-")
    return name.removesuffix("-kernels").removesuffix("-python")


def _stems(patterns: list[str]) -> list[bytes]:
    """The fewest stretches of text of which every name holds one."""
    stems = {max(_WILD.split(each), key=len).encode() for each in patterns}
    return [stem for stem in stems if not any(other in stem for other in stems - {stem})]


def _holds_any(data: bytes, stems: list[bytes]) -> bool:
    # A first run searches the whole tree, and StringZilla does that six times as fast as bytes.
    folded = stringzilla.translate(data, _FOLD)
    return any(stringzilla.contains(folded, stem) for stem in stems)


def _words_with(stems: list[bytes], data: bytes) -> list[Occurrence]:
    folded = stringzilla.translate(data, _FOLD)
    spans = set()
    for stem in stems:
        position = stringzilla.find(folded, stem)
        while 0 <= position < len(folded):
            start, end = _word_around(folded, position)
            spans.add((start, start + len(folded[start:end].rstrip(b"-"))))
            position = stringzilla.find(folded, stem, end + 1)
    return [Occurrence(a, b, canonicalize_name(folded[a:b].decode())) for a, b in sorted(spans)]


def _word_around(folded: bytes, position: int) -> tuple[int, int]:
    start = stringzilla.find_last_not_of(folded, _NAME_CHARACTERS, 0, position) + 1
    end = stringzilla.find_first_not_of(folded, _NAME_CHARACTERS, position)
    return start, len(folded) if end < 0 else end


NO_NAMES = PackageNames(())
