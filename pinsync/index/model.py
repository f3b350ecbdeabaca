"""What an index offers: wheels, releases, and what they need."""

from dataclasses import dataclass
from typing import NamedTuple

from packaging.specifiers import SpecifierSet
from packaging.version import Version


@dataclass(frozen=True)
class Wheel:
    """One file that can be installed."""

    name: str
    version: str
    filename: str
    # A file URL, or for a remote wheel a stand-in, since its real link may hold a token.
    url: str
    # None where the source states no hash.
    sha256: str | None

    @property
    def is_local(self) -> bool:
        return self.url.startswith("file:")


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
    # Releases of a lower tier are tried first, whatever their versions.
    tier: int = 0
    # The source archive, where there is no wheel. It is only ever read for its requirements.
    source: Wheel | None = None
    # As the index states it; empty where it does not.
    uploaded: str = ""


class Metadata(NamedTuple):
    """A release's requirements, and the Pythons that it takes."""

    requires: list[str]
    requires_python: str


class Need(NamedTuple):
    """A requirement whose marker holds, and who states it."""

    name: str
    specifier: SpecifierSet
    # A release, or a place such as "requirements.txt:3" or "--with". Empty for pinsync's own.
    origin: Release | str = ""
    extras: frozenset[str] = frozenset()
    # A requirement on a URL names no release that an index could describe.
    is_url: bool = False
