"""The places that wheels come from, and the rules for choosing among them."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import Literal, NamedTuple, TypeAlias

from pinsync.index.urls import shown

# "links" only add wheels. A "first" index hides later ones for what it has, as in uv. An "extra"
# is searched together with the main "index", as in pip.
Kind: TypeAlias = Literal["links", "first", "extra", "index"]

# Stands for the index that uv knows, so that a warm run need not ask.
DEFAULT_INDEX = "default"


class Source(NamedTuple):
    """An index, or a folder or page of wheels."""

    # Without a user and password. Its path or query may still hold a token: show `str` of it.
    url: str
    kind: Kind
    # One page or folder lists all its wheels.
    is_flat: bool = False
    absent_statuses: tuple[int, ...] = ()

    @property
    def is_local(self) -> bool:
        return self.url.startswith("file:")

    def __str__(self) -> str:
        return "the default index" if self.url == DEFAULT_INDEX else shown(self.url)


class Assigned(NamedTuple):
    """A package that uv takes from one index alone, where the marker holds."""

    package: str
    marker: str
    # None where only a manifest names the index, and it may not be contacted.
    source: Source | None
    origin: str


@dataclass(frozen=True, repr=False)
class Connection:
    """How to reach the sources: credentials, certificates and patience."""

    # As given, with any credentials. Only the HTTP client reads them.
    urls: tuple[str, ...] = ()
    trusted_hosts: tuple[str, ...] = ()
    cert: str | None = None
    client_cert: str | None = None
    proxy: str | None = None
    timeout: float = 30
    retries: int = 4


@dataclass(frozen=True)
class Sources:
    """All sources in order, with the rules that limit what they offer."""

    places: tuple[Source, ...]
    connection: Connection
    offline: bool = False
    # One of uv's, where it is set.
    strategy: str | None = None
    assigned: tuple[Assigned, ...] = ()
    exclude_newer: datetime | None = None
    # By package, and by an index's URL. None switches the cutoff off.
    own_cutoffs: Mapping[str, datetime | None] = field(default_factory=dict)
    # Where a manifest names an index that is not among the places.
    unused_index: str | None = None

    @property
    def has_tiers(self) -> bool:
        """Whether any release of an earlier index is tried before those of a later one."""
        return self.strategy == "unsafe-first-match"

    def cutoff(self, package: str, url: str = "") -> datetime | None:
        return self.own_cutoffs.get(package, self.own_cutoffs.get(url, self.exclude_newer))
