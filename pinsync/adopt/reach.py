"""Which definitions of a repository lead to which kernels, by imports and names alone."""

import posixpath
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import TypeAlias

from pinsync.adopt.definitions import Definitions, Reference
from pinsync.repository.code.imports import Modules
from pinsync.repository.code.model import Kernel

# Each kernel, with the number of files through which the way to it leads.
Distances: TypeAlias = dict[Kernel, int]

# Further off, most ways are branches of a dispatcher that a given test never takes.
FARTHEST = 3
_TEST_FILE = re.compile(r"(?:^|/)(?:test_[^/]*|[^/]*_test)\.py$")
_TO_SPACES = bytes(code if re.match(rb"\w", bytes([code])) else 32 for code in range(256))


def is_test_file(path: str) -> bool:
    return bool(_TEST_FILE.search(path))


class Reach:
    """Works back from the kernels, so that only files which name something on a way are parsed."""

    def __init__(
        self,
        root: Path,
        paths: Sequence[str],
        import_folders: Sequence[str],
        farthest: int = FARTHEST,
    ) -> None:
        self._farthest = farthest
        self._root = root
        self._paths = paths
        self._modules = Modules(set(paths).__contains__, import_folders)
        self.definitions = cache(lambda path: Definitions((root / path).read_bytes()))
        self._words = cache(self._read_words)
        # By module, then by top-level name.
        self._found: dict[str, dict[str, Distances]] = {}
        self._names: set[str] = set()

    def of(self, path: str) -> Mapping[str, Distances]:
        return self._found.get(_module(path), {})

    def follow(self, kernels: Iterable[Kernel]) -> None:
        waiting = set()
        for kernel in kernels:
            own = self._found.setdefault(_module(kernel.path), {})
            own.setdefault(kernel.name.partition(".")[0], {})[kernel] = 0
            waiting.add(kernel.path)
        changed = {path: {*self.of(path), *self._update(path)} for path in sorted(waiting)}
        while changed:
            changed = {p: names for p in self._mentioning(changed) if (names := self._update(p))}

    def _mentioning(self, changed: Mapping[str, set[str]]) -> list[str]:
        """The files that name a changed module, and either one of its changed names or `*`."""
        # The last step is worth taking only to a test, or to a package that passes a name on.
        near = self._words_for(changed, self._farthest - 2)
        far = self._words_for(changed, self._farthest - 1)
        paths = []
        for path in self._paths if far else ():
            by_stem = far if is_test_file(path) or path.endswith("__init__.py") else near
            words = set(self._words(path).split()) if by_stem else set()
            if any(not by_stem[stem].isdisjoint(words) for stem in words.intersection(by_stem)):
                paths.append(path)
        return paths

    def _words_for(self, changed: Mapping[str, set[str]], within: int) -> dict[bytes, set[bytes]]:
        by_stem: dict[bytes, set[bytes]] = {}
        for path, names in changed.items():
            found = self.of(path)
            if near := [name.encode() for name in names if min(found[name].values()) <= within]:
                stem = posixpath.basename(_module(path)).encode(errors="surrogateescape")
                by_stem.setdefault(stem, {b"*"}).update(near)
        return by_stem

    def _read_words(self, path: str) -> bytes:
        """As one string, which takes a tenth of the memory of a set."""
        source = (self._root / path).read_bytes()
        words = set(source.translate(_TO_SPACES).split())
        if b"import *" in source:
            words.add(b"*")
        # A relative import need not name the package that it takes from.
        if re.search(rb"from \.+ import", source):
            words.update(path.encode(errors="surrogateescape").split(b"/"))
        return b" ".join(words)

    def _update(self, path: str) -> set[str]:
        """Returns the names that have come nearer to a kernel."""
        file, own = self.definitions(path), self._found.setdefault(_module(path), {})
        changed = set()
        # A name that is only passed on is no further from the kernel.
        for name, distances in self._passed_on(path, file):
            if self._draw_nearer(own, name, distances, 0):
                changed.add(name)
        for name, references in file.references.items():
            for distances in (d for each in references for d in self._look_up(path, each)):
                if self._draw_nearer(own, name, distances, 1):
                    changed.add(name)
        changed |= self._spread(own, file)
        self._names.update(own)
        return changed

    def _passed_on(self, path: str, file: Definitions) -> list[tuple[str, Distances]]:
        found = [
            (name, distances)
            for name, origins in file.imported.items()
            for origin in origins
            for distances in self._look_up(path, origin)
        ]
        for origin in file.imported.get("*", ()):
            for folder in self._starts(path, origin):
                found += self._found.get(posixpath.join(folder, *origin.parts), {}).items()
        return found

    def _look_up(self, path: str, reference: Reference) -> Iterator[Distances]:
        if self._names.isdisjoint(reference.parts):
            return
        for module in self._starts(path, reference):
            for part in reference.parts:
                if distances := self._found.get(module, {}).get(part):
                    yield distances
                module = f"{module}/{part}" if module else part

    def _starts(self, path: str, reference: Reference) -> Sequence[str]:
        return () if reference.level is None else self._modules.starts(path, reference.level)

    def _spread(self, own: dict[str, Distances], file: Definitions) -> set[str]:
        """Within one file, to whatever uses a name that leads to a kernel."""
        users: dict[str, list[str]] = {}
        for name, references in file.references.items():
            for used in (parts[0] for level, parts in references if level is None):
                users.setdefault(used, []).append(name)
        changed, pending = set(), list(own)
        while pending:
            used = pending.pop()
            nearer = [
                name for name in users.get(used, ()) if self._draw_nearer(own, name, own[used], 0)
            ]
            changed.update(nearer)
            pending += nearer
        return changed

    def _draw_nearer(
        self, own: dict[str, Distances], name: str, distances: Distances, step: int
    ) -> bool:
        known = own.get(name, {})
        nearer = {
            k: d + step for k, d in distances.items() if d + step < known.get(k, self._farthest + 1)
        }
        if nearer:
            own[name] = known | nearer
        return bool(nearer)


def _module(path: str) -> str:
    return path.removesuffix(".py").removesuffix("/__init__")
