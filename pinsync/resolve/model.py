"""What goes into the resolver, and what comes out."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from packaging.specifiers import SpecifierSet
from packaging.tags import Tag
from packaging.version import Version

from pinsync.pair import Pair


@dataclass(frozen=True)
class Platform:
    """The Python and machine that wheels must fit."""

    markers: Mapping[str, str]
    # Best first.
    tags: tuple[Tag, ...]

    @property
    def python(self) -> str:
        return self.markers["python_version"]

    @property
    def machine(self) -> str:
        """The newest portable tag, such as manylinux_2_28_x86_64."""
        names = (tag.platform for tag in self.tags if not tag.platform.startswith("linux_"))
        return next(names)


@dataclass(frozen=True)
class Interpreter:
    executable: Path
    platform: Platform
    # Normalised name -> version.
    installed: Mapping[str, str]
    # Where its packages lie, in import order.
    site_directories: tuple[str, ...]


@dataclass(frozen=True)
class Wheel:
    name: str
    version: str
    filename: str
    # Never holds credentials.
    url: str
    # None where the source states no hash.
    sha256: str | None

    @property
    def is_local(self) -> bool:
        return self.url.startswith("file:")


@dataclass(frozen=True)
class Candidate:
    """A pair, with every wheel that goes on top of the base interpreter to try it."""

    pair: Pair
    cuda: str
    wheels: tuple[Wheel, ...]


class Release(NamedTuple):
    """One version of a package, with the wheel of it that fits the platform best."""

    name: str
    version: Version
    # None where the version is published only as source.
    wheel: Wheel | None
    requires_python: str = ""
    yanked: bool = False
    # Whether the index serves the wheel's metadata as a file of its own (PEP 658).
    has_metadata: bool = False


class Need(NamedTuple):
    """A requirement whose marker holds, and who states it."""

    name: str
    specifier: SpecifierSet
    # A release, or a place such as "requirements.txt:3" or "--with". Empty for pinsync's own.
    origin: Release | str = ""
    extras: frozenset[str] = frozenset()
    # A requirement on a URL names no release that an index could describe.
    is_url: bool = False


@dataclass(frozen=True)
class Problem:
    needs: Sequence[Need]
    # They limit a package only if something needs it.
    constraints: Sequence[Need] = ()
    # They replace every other need on their package.
    overrides: Sequence[Need] = ()
    # Packages that come from elsewhere, or not at all.
    skipped: frozenset[str] = frozenset()
    # Packages whose own needs are left out.
    shallow: frozenset[str] = frozenset()
    # Versions to try before any other.
    preferred: Mapping[str, Version] = field(default_factory=dict)
    # Packages to decide before any other, in this order.
    first: Sequence[str] = ()
    # A survey installs nothing, so a dependency that cannot be read is named and passed over.
    is_survey: bool = False

    def overridden(self, needs: Iterable[Need]) -> list[Need]:
        return [
            each
            for need in needs
            for each in [other for other in self.overrides if other.name == need.name] or [need]
        ]


@dataclass(frozen=True)
class Solution:
    releases: Mapping[str, Release]
    # Every need that the releases meet, or that was skipped.
    needs: Sequence[Need]
    # Name -> why its metadata could not be had.
    unread: Mapping[str, str]

    @property
    def versions(self) -> dict[str, Version]:
        return {name: release.version for name, release in self.releases.items()}

    @property
    def wheels(self) -> tuple[Wheel, ...]:
        releases = (self.releases[name] for name in sorted(self.releases))
        return tuple(release.wheel for release in releases if release.wheel)
