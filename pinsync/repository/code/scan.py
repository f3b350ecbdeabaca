"""The Python files of a tree that import a compiler or QuACK, read only when they are needed."""

import sys
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import suppress
from functools import cache, cached_property, lru_cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pinsync.knowledge.names import NameTables
from pinsync.model.findings import Location
from pinsync.model.text import masked
from pinsync.repository.code.compilers import COMPILERS
from pinsync.repository.code.files import IMPORTS, own_files, own_roots
from pinsync.repository.code.kernels import kernels_among
from pinsync.repository.code.model import Kernel, Marks, Step, Use
from pinsync.repository.manifests.comments import DIRECTIVE, read_ignores
from pinsync.repository.manifests.files import SIZE_LIMIT, Files, TooLargeError
from pinsync.repository.manifests.globs import Globs
from pinsync.repository.manifests.listing import Listing, list_all
from pinsync.repository.manifests.model import InlineIgnore
from pinsync.repository.manifests.sieve import Sieve
from pinsync.repository.manifests.text import Text

if TYPE_CHECKING:
    from pinsync.repository.code.shims import Shims
    from pinsync.repository.code.store import Store

# Up to this many bytes, parsing all of it takes a blink, and a cache would save nothing.
_LITTLE_CODE = 2**18


class Code:
    """The kernels of a tree, and the names that it uses."""

    def __init__(
        self,
        root: Path,
        tables: NameTables,
        exclude: Iterable[str] = (),
        listing: Listing | None = None,
        sieve: Sieve | None = None,
    ) -> None:
        self.root = root
        self.tables = tables
        self._files = Files(root, (), Globs(exclude))
        self._listing = listing
        self._sieve = sieve or Sieve(root, tables.cache)
        self._store: Store | None = None
        self._refused: dict[str, str] = {}
        # Places are asked for in order, and one file or line can have thousands.
        self._lines = lru_cache(maxsize=1)(self._read_lines)
        self._line = lru_cache(maxsize=1)(self._read_line)

    @property
    def paths(self) -> list[str]:
        """The files that import a compiler or QuACK."""
        return list(self._scans)

    @cached_property
    def kernels(self) -> list[Kernel]:
        """Those of every compiler, by file and line."""
        marks = {path: Marks(*scan["marks"]) for path, scan in self._scans.items()}
        return kernels_among(marks, self._listed)

    @cached_property
    def compilers(self) -> frozenset[str]:
        """The members that are compilers, and that some file imports."""
        imported = set[str]().union(*(scan["imports"] for scan in self._scans.values()))
        return frozenset(name for name, each in COMPILERS.items() if each.module in imported)

    @cached_property
    def spellings(self) -> set[tuple[str, str]]:
        """Every name and call that may be in use. `uses` tells which really are."""
        scans = self._scans.values()
        names = set[str]().union(*(scan["names"] for scan in scans))
        found = {(name, "") for name in names}.union(*(map(tuple, s["calls"]) for s in scans))
        own = own_roots(self._listed)
        return {each for each in found if each[0].partition(".")[0] not in own}

    def uses(self, spellings: Collection[tuple[str, str]]) -> Iterator[tuple[str, Use]]:
        """All the uses in the files that may have one of these spellings, each with its file."""
        for path in self._parsed(spellings):
            yield from ((path, Use(*use)) for use in self._scans[path].get("uses", ()))

    def added(self, spellings: Collection[tuple[str, str]]) -> dict[str, list[str]]:
        """The names that the same files add to a package, each with the files that do."""
        added: dict[str, list[str]] = {}
        for path in self._parsed(spellings):
            for name in self._scans[path].get("added", ()):
                added.setdefault(name, []).append(path)
        return added

    @cached_property
    def shims(self) -> "Shims":
        from pinsync.repository.code.shims import Shims
        from pinsync.repository.code.uses import read

        def source(path: str) -> bytes:
            with suppress(OSError, TooLargeError):
                return self._files.read(path)
            return b""

        @cache
        def steps(path: str) -> list[Step]:
            with suppress(SyntaxError):
                return read(source(path)).steps
            return []

        return Shims(dict.fromkeys(self._listed), source, steps)

    def unread(self, *, thorough: bool = False) -> list[tuple[Location, str]]:
        """What could not be read or parsed. A large tree is parsed whole only if `thorough`."""
        scans = self._scans
        thorough = thorough or sum(scan["size"] for scan in scans.values()) <= _LITTLE_CODE
        self._parse([path for path, scan in scans.items() if thorough or scan["looks_broken"]])
        errors = ((path, scan["error"]) for path, scan in scans.items() if "error" in scan)
        return [
            *((Location(path, 1), problem) for path, problem in self._refused.items()),
            *((self.locate(path, line), problem) for path, (line, problem) in errors),
        ]

    @property
    def ignores(self) -> Iterator[InlineIgnore]:
        for path in (path for path, scan in self._scans.items() if scan["ignores"]):
            text = Text(path, self._source(path).decode("utf-8-sig", "replace"))
            yield from read_ignores(text, "script")

    def locate(self, path: str, line: int, start: int = 0, end: int = 0) -> Location:
        """`start` and `end` count bytes."""
        text, excerpt = self._line(path, line)
        if not text.isascii():
            start, end = (len(text[:at].decode(errors="replace")) for at in (start, end))
        return Location(path, line, start + 1, end and end + 1, excerpt)

    def _read_lines(self, path: str) -> list[bytes]:
        return self._source(path).removeprefix(b"\xef\xbb\xbf").splitlines()

    def _read_line(self, path: str, line: int) -> tuple[bytes, str]:
        lines = self._lines(path)
        text = lines[line - 1] if 0 < line <= len(lines) else b""
        return text, masked(text.decode(errors="replace"))

    @cached_property
    def _listed(self) -> list[str]:
        tracked, untracked, _ = self._listing or list_all(self.root)
        return own_files([*tracked, *untracked])

    @cached_property
    def _scans(self) -> dict[str, dict[str, Any]]:
        paths = [path for path in self._listed if path not in self._files.excluded]
        chosen = self._sieve.sift(paths, IMPORTS)
        sources = {path: source for path in chosen if (source := self._source(path))}
        scan: Callable[[bytes], dict[str, Any] | None] = self._scan
        if sum(map(len, sources.values())) > _LITTLE_CODE:
            from pinsync.repository.code.store import Store, scanner_digest

            edition = f"{scanner_digest()} {sys.version} {self.tables.edition}"
            self._store = Store(self.tables.cache, self.root, edition)
            scan = partial(self._store.scan, make=self._scan)
        scans = {path: found for path, source in sources.items() if (found := scan(source))}
        if self._store:
            self._store.save()
        return scans

    def _scan(self, source: bytes) -> dict[str, Any] | None:
        from pinsync.repository.code.sketch import sketch

        found = sketch(source, self.tables.has_changed)
        facts = {"size": len(source), "ignores": DIRECTIVE.encode() in source}
        return found and found._asdict() | facts

    def _source(self, path: str) -> bytes:
        """A link is empty: its target is read under its own name, or is not the tree's."""
        try:
            return self._files.read(path)
        except (FileNotFoundError, NotADirectoryError):
            pass
        except TooLargeError:
            self._refused[path] = f"it is larger than {SIZE_LIMIT >> 20} MiB"
        except OSError as error:
            self._refused[path] = str(error.strerror).lower()
        return b""

    def _parsed(self, spellings: Collection[tuple[str, str]]) -> list[str]:
        names = {name for name, call in spellings if not call}
        paths = [
            path
            for path, scan in self._scans.items()
            if not names.isdisjoint(scan["names"])
            or any(tuple(call) in spellings for call in scan["calls"])
        ]
        self._parse(paths)
        return paths

    def _parse(self, paths: Iterable[str]) -> None:
        waiting = [path for path in paths if self._scans[path].keys().isdisjoint(("uses", "error"))]
        for path in waiting:
            from pinsync.repository.code.uses import read

            try:
                reading = read(self._source(path))
                self._scans[path].update(uses=reading.uses, added=reading.added)
            except SyntaxError as error:
                self._scans[path]["error"] = error.lineno or 1, error.msg
        if waiting and self._store:
            self._store.save(has_grown=True)
