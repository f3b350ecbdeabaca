"""Everything that the solver asks of the outside world, each thing fetched once."""

import threading
from collections.abc import Iterable, Sequence
from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING

from packaging.markers import Marker
from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name
from packaging.version import InvalidVersion, Version

from pinsync.index.background import Background, Once
from pinsync.index.downloads import obtain
from pinsync.index.listings import Listings
from pinsync.index.metadata import UnstatedRequirements, metadata_key, read_metadata
from pinsync.index.model import Metadata, Need, Release, Wheel
from pinsync.index.places import Sources
from pinsync.index.releases import Releases, admits_python
from pinsync.index.store import Store
from pinsync.model.errors import IndexAccessError
from pinsync.model.platform import Platform

if TYPE_CHECKING:
    from pinsync.index.client import Client

# A need on this name stands for a Python that the platform is not. Nothing ever meets it.
PYTHON = "Python"

_CONNECTIONS = 16

_requirement = cache(Requirement)
_marker = cache(Marker)


def need_of(requirement: Requirement, origin: Release | str = "") -> Need:
    extras = frozenset(map(canonicalize_name, requirement.extras))
    name = canonicalize_name(requirement.name)
    return Need(name, requirement.specifier, origin, extras, requirement.url is not None)


def is_exact(specifier: SpecifierSet) -> bool:
    return any(part.operator in ("==", "===") and "*" not in part.version for part in specifier)


def exact_version(specifier: SpecifierSet) -> Version | None:
    pins = (part.version for part in specifier if is_exact(SpecifierSet([part])))
    try:
        return next(map(Version, pins), None)
    except InvalidVersion:
        return None


class Catalog:
    """The releases, metadata and wheels of all sources, for one platform."""

    def __init__(self, sources: Sources, platform: Platform, cache_root: Path) -> None:
        self.sources = sources
        self.platform = platform
        self.store = Store(cache_root)
        self._stopping = threading.Event()
        self.background = Background(_CONNECTIONS, self._stopping)
        self._clients = Once(self._connect)
        self._listings = Listings(sources, platform, self.store, self._client)
        self.releases = Once(Releases(sources, platform, self._listings).releases)
        self.metadata = Once(self._read_metadata)
        self._needs = Once(self._read_needs)
        self._matches: dict[object, list[Release]] = {}
        self._holds = cache(self._evaluate)
        self._obtain = Once(self._obtain_wheel)

    def close(self) -> None:
        self.background.stop()
        for client in self._clients.results.values():
            client.close()

    @property
    def bytes_received(self) -> int:
        return sum(client.bytes_received for client in self._clients.results.values())

    @property
    def has_failed_requests(self) -> bool:
        errors = [*self.releases.errors.copy().values(), *self.metadata.errors.copy().values()]
        return any(not isinstance(error, UnstatedRequirements) for error in errors)

    def matching(
        self,
        name: str,
        specifiers: Sequence[SpecifierSet],
        *,
        to_install: bool,
        or_source: bool = False,
    ) -> list[Release]:
        """The usable wheels that all specifiers admit by PEP 440 and PEP 592, best first.

        That is newest first, but index by index under uv's `unsafe-first-match`.
        `or_source` admits releases without a wheel, which an installer would build.
        """
        key = name, frozenset(map(str, specifiers)), to_install, or_source
        if key not in self._matches:
            self._matches[key] = self._match(name, specifiers, to_install, or_source)
        return list(self._matches[key])

    def _match(
        self, name: str, specifiers: Sequence[SpecifierSet], to_install: bool, or_source: bool
    ) -> list[Release]:
        if name == PYTHON:
            return []
        releases = self.releases(name)
        for specifier in filter(None, specifiers):
            admitted = specifier.filter(releases, prereleases=True, key=lambda r: r.version)
            releases = list(admitted)
        releases = [each for each in releases if self._is_usable(each, to_install, or_source)]
        releases.sort(key=lambda release: release.tier)
        current = [release for release in releases if not release.yanked]
        if current or not any(map(is_exact, specifiers)):
            releases = current
        if any(specifier.prereleases for specifier in specifiers):
            return releases
        return [release for release in releases if not release.version.is_prerelease] or releases

    def usable(self, name: str, *, to_install: bool, or_source: bool) -> list[Release]:
        """Pre-releases and yanked releases too, newest first."""
        releases = self.releases(name)
        return [each for each in releases if self._is_usable(each, to_install, or_source)]

    def needs(self, release: Release, extra: str = "") -> list[Need]:
        """What a release needs, or what one of its extras adds to that."""
        return self._needs((release, extra))

    def fits_python(self, requires_python: str) -> bool:
        return admits_python(requires_python, self.platform.markers["python_full_version"])

    def is_at_hand(self, wheel: Wheel) -> bool:
        return wheel.is_local or self.store.wheel_path(wheel).exists()

    def download(self, wheels: Iterable[Wheel]) -> list[Path]:
        wheels = list(wheels)
        for wheel in wheels:
            if not self.is_at_hand(wheel):
                self.background.start(partial(self._obtain, wheel))
        return [self._obtain(wheel) for wheel in wheels]

    def _is_usable(self, release: Release, to_install: bool, or_source: bool) -> bool:
        wheel = release.wheel or (release.source if or_source else None)
        if wheel is None or not self.fits_python(release.requires_python):
            return False
        if not self.sources.offline or self.is_at_hand(wheel):
            return True
        return not to_install and self.store.has("metadata", metadata_key(wheel))

    def _client(self) -> "Client":
        return self._clients(None)

    def _reach(self, wheel: Wheel) -> "tuple[Client, str]":
        return self._client(), self._listings.link(wheel)

    def _connect(self, _: None) -> "Client":
        if self.sources.offline:
            raise IndexAccessError("a file is not in the cache, and pinsync is offline")
        from pinsync.index.client import Client

        client = Client(self.sources.connection, self._stopping)
        self.background.wake()
        return client

    def _obtain_wheel(self, wheel: Wheel) -> Path:
        return obtain(wheel, self.store, self._reach)

    def _read_metadata(self, release: Release) -> Metadata:
        return read_metadata(release, self.store, self._reach)

    def _read_needs(self, key: tuple[Release, str]) -> list[Need]:
        release, extra = key
        metadata = self.metadata(release)
        if not self.fits_python(metadata.requires_python):
            return [Need(PYTHON, SpecifierSet(metadata.requires_python), release)]
        needs = []
        # Most lines belong to extras that nobody asked for, so the marker is looked at first.
        for line in metadata.requires:
            text, _, marker = line.partition("; " if "@" in line else ";")
            try:
                if self._holds(marker, extra) and not (extra and self._holds(marker, "")):
                    needs.append(need_of(_requirement(text), release))
            except (ValueError, LookupError):
                raise IndexAccessError(
                    f"{release.name} {release.version} has a requirement that is not valid"
                ) from None
        return needs

    def _evaluate(self, marker: str, extra: str) -> bool:
        return not marker or _marker(marker).evaluate({**self.platform.markers, "extra": extra})
