"""Which names each release of the DSL, QuACK and Triton has, and what is wrong with a use."""

import json
from collections.abc import Iterable, Mapping
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from packaging.version import InvalidVersion, Version

from pinsync.knowledge.names_calls import objection
from pinsync.knowledge.names_table import Namespaces, Table, chosen, encode
from pinsync.model.pair import DSL, QUACK
from pinsync.model.shipped import SHIPPED

PACKAGE_OF = {"cutlass": DSL, "quack": QUACK, "triton": "triton"}
# Names move between these two, and only theirs are looked up in the members' own code.
PAIR_ROOTS = ("cutlass", "quack")
TABLE_SUFFIX = ".names.gz"


class Fault(NamedTuple):
    """What is wrong with a use in one release, and which releases take it."""

    # For a name that is missing, up to its first missing part.
    name: str
    # Why the call does not bind; None for a missing name.
    objection: str | None
    # The releases in which the use works.
    having: tuple[str, ...]


class Release(NamedTuple):
    """One release's view of a table."""

    table: Table
    bit: int

    @property
    def version(self) -> str:
        return self.table.releases[self.bit.bit_length() - 1]

    def has(self, name: str) -> bool | None:
        """None where the table cannot tell."""
        having, lacking, *_ = self.table.trace(name)
        if any(mask & self.bit for mask in lacking):
            return False
        return True if having[-1] & self.bit else None

    def fault(self, name: str, call: str = "", aliased: int = 0) -> Fault | None:
        """What no release has is no fault: it is more likely a name that was misread.

        The first `aliased` parts are judged where the alias is bound, and not at each use.
        """
        having, lacking, _, signatures = self.table.trace(name)
        for depth, mask in enumerate(lacking):
            if mask & self.bit and having[depth]:
                prefix = ".".join(name.split(".")[: depth + 1])
                fault = Fault(prefix, None, chosen(self.table.releases, having[depth]))
                return fault if depth >= aliased else None
        if not call or len(signatures) < 2:
            return None
        said = [(objection(call, text), mask) for text, mask in signatures.items()]
        reason = next((reason for reason, mask in said if mask & self.bit), None)
        binding = sum(mask for reason, mask in said if reason is None)
        if reason and binding:
            return Fault(name, reason, chosen(self.table.releases, binding))
        return None


class NameTables:
    """The shipped tables, and those that `verify` left in the cache. Each opens when needed."""

    def __init__(self, cache: Path | None = None, folder: Path = SHIPPED / "names") -> None:
        self._given_cache = cache
        self._folder = folder
        self._tables: dict[str, Table] = {}
        self._members: dict[str, Any] = {}

    @cached_property
    def cache(self) -> Path:
        from pinsync.system.cache import cache_root

        return cache_root(self._given_cache)

    def table(self, root: str) -> Table:
        if root not in self._tables:
            table = self._tables[root] = Table()
            table.add((self._folder / f"{PACKAGE_OF[root]}{TABLE_SUFFIX}").read_bytes())
            for path in sorted(self._learned(root).glob(f"*{TABLE_SUFFIX}")):
                # `verify` makes a damaged one again.
                with suppress(OSError, ValueError):
                    if path.name.removesuffix(TABLE_SUFFIX) not in table.releases:
                        table.add(path.read_bytes())
        return self._tables[root]

    def releases(self, root: str) -> list[str]:
        """Those that have a table, oldest first."""
        return sorted(self.table(root).releases, key=Version)

    def learn(self, root: str, version: str, census: Namespaces) -> None:
        from pinsync.system.files import write_atomically

        path = self._learned(root) / f"{public(version)}{TABLE_SUFFIX}"
        write_atomically(path, encode({public(version): census}))
        self._tables.pop(root, None)

    def _learned(self, root: str) -> Path:
        return self.cache / "names" / PACKAGE_OF[root]

    def release(self, root: str, packages: Mapping[str, str]) -> Release | None:
        """None where the package is absent, or its release has no table."""
        if PACKAGE_OF[root] not in packages:
            return None
        table = self.table(root)
        bit = bit_of(packages[PACKAGE_OF[root]], table.releases)
        return Release(table, bit) if bit else None

    def releases_of(
        self, packages: Mapping[str, str], roots: Iterable[str] = PACKAGE_OF
    ) -> dict[str, Release]:
        """By root, those that have a table."""
        return {root: found for root in roots if (found := self.release(root, packages))}

    def has_changed(self, name: str) -> bool:
        """Whether it is a function whose signature is not the same in every release."""
        return len(self.table(name.partition(".")[0]).trace(name).signatures) > 1

    @property
    def edition(self) -> str:
        """Changes whenever a table does."""
        tables = [*self._folder.glob("*.gz"), *(self.cache / "names").glob("*/*.gz")]
        return " ".join(f"{path.name}:{path.stat().st_size}" for path in sorted(tables))

    def member(self, package: str) -> Any:
        """What a member's releases use, as `names_members` lays it out. None if that is unknown."""
        if package not in self._members:
            path = self._folder / f"{package}.uses.json"
            self._members[package] = json.loads(path.read_bytes()) if path.is_file() else None
        return self._members[package]


def public(version: str) -> str:
    """Without a local part, such as +cu130."""
    return version.partition("+")[0]


def bit_of(version: str, releases: list[str]) -> int:
    """The release's bit in a mask over `releases`; 0 if it is not among them."""
    if version in releases:
        return 1 << releases.index(version)
    try:
        wanted = Version(public(version))
    except InvalidVersion:
        return 0
    return next((1 << at for at, text in enumerate(releases) if Version(text) == wanted), 0)
