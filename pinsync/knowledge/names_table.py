"""The names of one package in each of its releases, and the file that holds them.

The file is gzipped text. Its first line is a JSON header that lists the releases. Each other line
is a module or a class, a tab, and JSON: mask -> attribute -> "SIGNATURE>NAMESPACE". A mask is a
set of releases, with one bit for each.
"""

import json
import zlib
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple, TypeAlias

# What pinsync_kernels.census found in one release.
Namespaces: TypeAlias = Mapping[str, Mapping[str, str] | None]

_FORMAT = 1
_GZIP = 31
# The attribute of a namespace whose names are not known.
_UNKNOWN = "?"


class Trace(NamedTuple):
    """What became of a dotted name in each release. The lists have a mask for each of its parts."""

    having: list[int]
    # A release is in neither mask if the name leads into something that was not looked into.
    lacking: list[int]
    # These two give the mask for each of its entries, and for each of their signatures.
    entries: dict[str, int]
    signatures: dict[str, int]


class Table:
    """Every name of a package, with the releases that have it."""

    def __init__(self) -> None:
        self.releases: list[str] = []
        # Each file's lines, after the number of releases that precede its own.
        self._files: list[tuple[int, dict[str, str]]] = []
        self._namespaces: dict[str, list[tuple[int, dict[str, str]]]] = {}
        self._traces: dict[str, Trace] = {}

    def add(self, data: bytes) -> None:
        """Adds the releases of a file. Raises ValueError if it is damaged or of another format."""
        try:
            first, *lines = zlib.decompress(data, _GZIP).decode().split("\n")
        except zlib.error as error:
            raise ValueError(error) from None
        header = json.loads(first)
        if header["format"] != _FORMAT:
            raise ValueError("a table of names in another format")
        self._files.append((len(self.releases), dict(line.split("\t") for line in lines)))
        self.releases += header["releases"]

    def trace(self, name: str) -> Trace:
        if name not in self._traces:
            self._traces[name] = self._follow(name)
        return self._traces[name]

    def attributes(self, namespace: str, release: int) -> dict[str, str]:
        groups = self._groups(namespace)
        return {k: v for mask, entries in groups if mask & release for k, v in entries.items()}

    def census(self, release: int) -> Namespaces:
        """All that one release has, as it was given to `encode`."""
        found: dict[str, dict[str, str] | None] = {}
        for _, lines in self._files:
            for namespace in lines:
                if entries := self.attributes(namespace, release):
                    entries.pop("", None)
                    found[namespace] = None if _UNKNOWN in entries else entries
        return found

    def modules_with(self, attribute: str, release: int) -> Iterator[tuple[str, str]]:
        """Each module that has the attribute, with its entry."""
        key = f'"{attribute}":'
        named = {n for _, lines in self._files for n, line in lines.items() if key in line}
        for module in sorted(name for name in named if ":" not in name):
            if (entry := self.attributes(module, release).get(attribute)) is not None:
                yield module, entry

    def _follow(self, name: str) -> Trace:
        root, *parts = name.split(".")
        every = (1 << len(self.releases)) - 1
        having, lacking, entries = [every], [0], {f">{root}": every}
        for part in parts:
            entries, known = self._step(entries, part)
            having.append(sum(entries.values()))
            lacking.append(known & ~having[-1])
        signatures: dict[str, int] = {}
        for entry, mask in entries.items():
            if signature := entry.partition(">")[0]:
                signatures[signature] = signatures.get(signature, 0) | mask
        return Trace(having, lacking, entries, signatures)

    def _step(self, owners: Mapping[str, int], attribute: str) -> tuple[dict[str, int], int]:
        """The attribute's entries, and the releases in which its owner's names are known."""
        found: dict[str, int] = {}
        known = 0
        for owner, releases in owners.items():
            for mask, entries in self._groups(owner.partition(">")[2]):
                if (shared := mask & releases) and _UNKNOWN not in entries:
                    known |= shared
                    if (entry := entries.get(attribute)) is not None:
                        found[entry] = found.get(entry, 0) | shared
        return found, known

    def _groups(self, namespace: str) -> list[tuple[int, dict[str, str]]]:
        if namespace not in self._namespaces:
            self._namespaces[namespace] = [
                (int(mask) << offset, entries)
                for offset, lines in self._files
                for mask, entries in json.loads(lines.get(namespace, "{}")).items()
            ]
        return self._namespaces[namespace]


def chosen(releases: Sequence[str], mask: int) -> tuple[str, ...]:
    return tuple(release for bit, release in enumerate(releases) if mask >> bit & 1)


def decode(data: bytes) -> dict[str, Namespaces]:
    table = Table()
    table.add(data)
    return {release: table.census(1 << bit) for bit, release in enumerate(table.releases)}


def encode(censuses: Mapping[str, Namespaces]) -> bytes:
    """The file for these releases, which come oldest first."""
    masks: dict[str, dict[tuple[str, str], int]] = {}
    for bit, census in enumerate(censuses.values()):
        for namespace, entries in census.items():
            seen = masks.setdefault(namespace, {})
            # The empty name keeps a namespace known that has no attribute.
            for item in ({_UNKNOWN: ""} if entries is None else entries or {"": ""}).items():
                seen[item] = seen.get(item, 0) | 1 << bit
    lines = [json.dumps({"format": _FORMAT, "releases": list(censuses)})]
    for namespace, seen in sorted(masks.items()):
        groups: dict[int, dict[str, str]] = {}
        for (attribute, entry), mask in sorted(seen.items()):
            groups.setdefault(mask, {})[attribute] = entry
        lines.append(f"{namespace}\t{json.dumps(groups, separators=(',', ':'))}")
    return zlib.compress("\n".join(lines).encode(), 9, _GZIP)
