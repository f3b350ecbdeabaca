"""What goes into the solver, and what comes out."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.version import Version

from pinsync.index.catalog import Catalog, need_of
from pinsync.index.model import Need, Release, Wheel
from pinsync.model.pins import Pins


@dataclass(frozen=True)
class Candidate:
    """A stack to try: the versions asked for, and every wheel that goes on top of the base."""

    pins: Pins
    cuda: str
    wheels: tuple[Wheel, ...]


@dataclass(frozen=True)
class Problem:
    """Needs to meet, and the limits on how."""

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
    # A dry run installs nothing. So it takes releases that have no wheel too, and a dependency
    # that cannot be read is named and passed over.
    is_dry_run: bool = False
    # From a release's name, version and requirements to those that the installer is to use.
    amend: Callable[[str, str, Sequence[str]], Sequence[str]] | None = None

    def best_first(self, needs: Sequence[Need], catalog: Catalog) -> list[Release]:
        """The releases that meet all these needs on one package, in the order to try them."""
        name, specifiers = needs[0].name, [need.specifier for need in needs]
        is_dry_run = self.is_dry_run
        matching = partial(catalog.matching, name, to_install=not is_dry_run, or_source=is_dry_run)
        releases = matching(specifiers)
        if (preferred := self.preferred.get(name)) is None:
            return releases
        # Asked for by its version, since it may be a pre-release that a later need will admit.
        first = matching([*specifiers, SpecifierSet(f"=={preferred}")])
        first.sort(key=lambda release: release.version != preferred)
        return first + [release for release in releases if release not in first]

    def needs_of(self, release: Release, extra: str, catalog: Catalog) -> list[Need]:
        """As the installer is told to read them."""
        stated = catalog.metadata(release).requires
        lines = self.amend(release.name, str(release.version), stated) if self.amend else stated
        if lines is stated:
            return catalog.needs(release, extra)
        markers = {**catalog.platform.markers, "extra": extra}
        needs = map(Requirement, lines)
        return [need_of(r, release) for r in needs if not r.marker or r.marker.evaluate(markers)]

    def overridden(self, needs: Iterable[Need]) -> list[Need]:
        return [
            each
            for need in needs
            for each in [other for other in self.overrides if other.name == need.name] or [need]
        ]


@dataclass(frozen=True)
class Solution:
    """The releases that meet a problem's needs."""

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
