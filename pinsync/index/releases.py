"""The releases of a package, over all sources."""

import re
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from functools import cache

from packaging.markers import Marker
from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.version import InvalidVersion, Version

from pinsync.index.listings import Listings, note
from pinsync.index.model import Release, Wheel
from pinsync.index.pages import SOURCE_ONLY, File
from pinsync.index.places import Assigned, Source, Sources
from pinsync.model.errors import InputError
from pinsync.model.platform import Platform


@cache
def admits_python(requires_python: str, python: str) -> bool:
    try:
        return SpecifierSet(requires_python).contains(python.rstrip("+"), prereleases=True)
    except InvalidSpecifier:
        # pip ignores these too.
        return True


@cache
def _version(text: str) -> Version | None:
    try:
        return Version(text)
    except InvalidVersion:
        return None


class Releases:
    """Finds the best file of each release of a package."""

    def __init__(self, sources: Sources, platform: Platform, listings: Listings) -> None:
        self._sources = sources
        self._markers = {**platform.markers, "extra": ""}
        self._listings = listings

    def releases(self, name: str) -> list[Release]:
        """Newest first. A release that needs another Python is kept, to explain its absence."""
        best: dict[Version, tuple[File, int]] = {}
        for file, order in self._files(name):
            version = _version(file.version)
            if version and (
                version not in best or self._merit(file, order) > self._merit(*best[version])
            ):
                best[version] = file, order
        return [
            _release(name, version, file, order if self._sources.has_tiers else 0)
            for version, (file, order) in sorted(best.items(), reverse=True)
        ]

    def _files(self, name: str) -> Iterator[tuple[File, int]]:
        """Each file, with its index's place in uv's order. For pip all indexes are equal."""
        order = 0
        for source in self._places(name):
            listed = self._listings.files(source, name)
            cutoff = None if source.is_flat else self._sources.cutoff(name, source.url)
            yield from ((file, order) for file in listed or () if _is_older(file, cutoff))
            if source.kind == "first" and listed is not None:
                return
            order += bool(self._sources.strategy and source.kind != "links")

    def _places(self, name: str) -> Sequence[Source]:
        for each in self._sources.assigned:
            if each.package == name and self._holds(each):
                if each.source:
                    return [each.source]
                note(
                    f"{each.origin} takes {name} from an index of its own, which is contacted"
                    " only with --manifest-indexes"
                )
                break
        return self._sources.places

    def _holds(self, assigned: Assigned) -> bool:
        try:
            return not assigned.marker or Marker(assigned.marker).evaluate(self._markers)
        except (ValueError, LookupError, TypeError):
            problem = f"the source of {assigned.package} has a marker that is not valid"
            raise InputError(problem, assigned.origin) from None

    def _merit(self, file: File, order: int) -> tuple[object, ...]:
        fits = admits_python(file.requires_python, self._markers["python_full_version"])
        build = int(re.split(r"\D", file.build)[0] or -1)
        is_local = file.url.startswith("file:")
        return file.rank != SOURCE_ONLY, fits, not file.yanked, -order, is_local, -file.rank, build


def _is_older(file: File, cutoff: datetime | None) -> bool:
    if cutoff is None:
        return True
    try:
        uploaded = datetime.fromisoformat(file.uploaded)
    except ValueError:
        # As in uv: a file that an index gives no date for may be of any age.
        return False
    return uploaded.replace(tzinfo=uploaded.tzinfo or UTC) < cutoff


def _release(name: str, version: Version, file: File, tier: int) -> Release:
    wheel = Wheel(name, str(version), file.filename, file.url, file.sha256)
    return Release(
        name,
        version,
        None if file.rank == SOURCE_ONLY else wheel,
        file.requires_python,
        file.yanked,
        file.has_metadata,
        tier,
        wheel if file.rank == SOURCE_ONLY else None,
        file.uploaded,
    )
