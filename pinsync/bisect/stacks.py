"""The stacks on the way: resolved as usual at the ends, and by overrides between them."""

from typing import NamedTuple

from packaging.specifiers import SpecifierSet
from packaging.version import Version

from pinsync.bisect.search import Versions
from pinsync.model.errors import InputError, ResolutionError
from pinsync.model.pair import DSL, QUACK, TRITON
from pinsync.model.pins import Pins
from pinsync.solve.model import Candidate
from pinsync.solve.resolver import Resolver


class Resolved(NamedTuple):
    """A stack's wheels, and the metadata that was set aside to get them."""

    resolver: Resolver
    candidate: Candidate

    @property
    def versions(self) -> dict[str, Version]:
        """Of the members, in their usual order."""
        wheels = {wheel.name: Version(wheel.version) for wheel in self.candidate.wheels}
        pinned, found = self.candidate.pins.versions, {}
        for name, member in self.resolver.analysis.project.knowledge.members.items():
            # A Triton that only QuACK's import needs is no part of the stack.
            version = pinned.get(name) if member.everywhere else wheels.get(name)
            if version and not member.from_base:
                found[name] = version
        return found

    @property
    def overridden(self) -> list[str]:
        """The bounds in the members' metadata that this stack is past."""
        catalog, versions = self.resolver.catalog, self.versions
        releases = (r for name in versions for r in catalog.releases(name))
        broken = (
            f"{release.name} {release.version} needs {need.name}{need.specifier}"
            for release in releases
            if release.wheel in self.candidate.wheels
            for need in catalog.needs(release)
            if need.name in versions and not need.specifier.contains(versions[need.name], True)
        )
        return list(dict.fromkeys(broken))


def ends(resolver: Resolver, good: Pins, bad: Pins) -> tuple[Resolved, Resolved]:
    """An end that metadata forbids takes its other members from the end that it admits."""
    flavours = [each.cuda for each in resolver.forecasts(bad)]
    if flavours[1:]:
        raise InputError(f"bisect takes one CUDA flavour; give --cuda {' or '.join(flavours)}")
    admitted = {pair: _admitted(resolver, pair, flavours[0]) for pair in (good, bad)}
    others = next((each.versions for each in admitted.values() if each), {})
    first, last = (
        admitted[pair] or forced(resolver, others | pair.versions, flavours[0])
        for pair in (good, bad)
    )
    if (QUACK in first.versions) != (QUACK in last.versions):
        raise InputError("QuACK must be in both ends or in neither; `pinsync compare` takes these")
    return first, last


def forced(resolver: Resolver, versions: Versions, cuda: str) -> Resolved:
    overriding = resolver.overriding(versions)
    return Resolved(overriding, overriding.candidate(pins_of(versions), cuda=cuda))


def pins_of(versions: Versions) -> Pins:
    """The core, and Triton, which nothing else would bring at this version."""
    triton = {name: version for name, version in versions.items() if name == TRITON}
    return Pins.core_of(versions).updated(Pins.of(triton))


def releases_between(resolver: Resolver, good: Versions, bad: Versions) -> dict[str, list[Version]]:
    """From good to bad, which may be downwards, for each member that differs. The pair is first."""
    found = {}
    for name in sorted(good, key=lambda name: (name != QUACK, name != DSL)):
        if good[name] != bad[name]:
            low, high = sorted((good[name], bad[name]))
            bounds = SpecifierSet(f">={low.public},<={high.public}")
            between = resolver.catalog.matching(name, [bounds], to_install=True)
            versions = {low, high, *(r.version for r in between if low < r.version < high)}
            found[name] = sorted(versions, reverse=good[name] > bad[name])
    return found


def _admitted(resolver: Resolver, pair: Pins, cuda: str) -> Resolved | None:
    try:
        return Resolved(resolver, resolver.candidate(pair, cuda=cuda))
    except ResolutionError:
        return None
