"""What pinsync knows offline: releases and their needs, known-bad entries, and groups."""

import json
from collections.abc import Collection, Iterable, Mapping, Sequence
from fnmatch import fnmatchcase
from functools import cache, cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import toml_rs
from packaging.specifiers import SpecifierSet
from packaging.version import Version

from pinsync.model.members import Member, frameworks, shipped_members
from pinsync.model.pair import DSL, QUACK
from pinsync.model.pins import Pins
from pinsync.model.settings import Group
from pinsync.model.shipped import SHIPPED
from pinsync.model.targets import gpu_of
from pinsync.model.versions import parsed_version

if TYPE_CHECKING:
    from datetime import datetime


class KnownBad(NamedTuple):
    """A combination that installs and does not work."""

    id: str
    # False where others reported it and it was not reproduced.
    measured: bool
    packages: Mapping[str, SpecifierSet]
    reason: str
    source: str
    replacement: str
    cuda: str | None = None
    # Empty means every target.
    targets: tuple[str, ...] = ()
    # A package whose removal avoids the fault.
    without: str | None = None
    # Globs of `probe/case`, where the fault is confined to these kernels on `targets`.
    cases: tuple[str, ...] = ()
    # Text that its error shows.
    symptom: str = ""

    def blocks(self, named_targets: Collection[str]) -> bool:
        """Whether it is an error. A default target says nothing about the GPUs that people use."""
        is_in_use = not self.cases or self._touches(named_targets)
        return self.measured and is_in_use

    def explains(self, versions: Mapping[str, str], cuda: str, target: str, case: str) -> bool:
        is_named = any(fnmatchcase(case, glob) for glob in self.cases)
        return is_named and self.holds(versions, cuda, [target])

    def holds(
        self, versions: Mapping[str, str], cuda: str | None, targets: Collection[str]
    ) -> bool:
        return (
            self.cuda in (None, cuda)
            and self.packages.keys() <= versions.keys()
            and all(versions[name] in specifier for name, specifier in self.packages.items())
            and self.holds_on(targets)
        )

    def holds_on(self, targets: Collection[str]) -> bool:
        return not self.targets or self._touches(targets)

    def _touches(self, targets: Collection[str]) -> bool:
        return any(target in self.targets or gpu_of(target) in self.targets for target in targets)


class Knowledge:
    """Each file is opened when it is first needed."""

    def __init__(
        self, groups: Iterable[Group] = (), members: Iterable[Member] = (), folder: Path = SHIPPED
    ) -> None:
        self._folder = folder
        self._own_groups = tuple(groups)
        self._own_members = tuple(members)

    @cached_property
    def groups(self) -> tuple[Group, ...]:
        """The repository's own come first, so a package that is in two belongs to that one."""
        own = {group.name for group in self._own_groups}
        shipped = (Group(m.group, (m.name, *m.siblings)) for m in self.members.values() if m.group)
        return (*self._own_groups, *(group for group in shipped if group.name not in own))

    @cached_property
    def members(self) -> dict[str, Member]:
        own = {member.name: member for member in self._own_members}
        return own | shipped_members()

    @property
    def frameworks(self) -> list[str]:
        return frameworks()

    @cached_property
    def bringers(self) -> set[str]:
        """The DSL, and the followed packages that can bring it."""
        releases = {name: reversed(list(self.releases(name).values())) for name in self.followed}
        return {DSL} | {n for n in releases if any(DSL in "".join(needs) for needs in releases[n])}

    def groups_of(self, name: str) -> list[Group]:
        return [g for g in self.groups if any(fnmatchcase(name, glob) for glob in g.members)]

    @cached_property
    def entries(self) -> tuple[KnownBad, ...]:
        return tuple(map(_entry, self._toml("known-bad.toml")["entry"]))

    @cached_property
    def known_errors(self) -> tuple[KnownBad, ...]:
        """Those that only some code meets, and that count only where they are seen."""
        return tuple(map(_entry, self._toml("known-errors.toml")["entry"]))

    def known_bad(
        self, versions: Mapping[str, str], cuda: str | None, targets: Collection[str]
    ) -> list[KnownBad]:
        """The entries that hold for these installed versions."""
        return [entry for entry in self.entries if entry.holds(versions, cuda, targets)]

    @cached_property
    def _metadata(self) -> Any:
        return json.loads((self._folder / "metadata.json").read_bytes())

    @property
    def followed(self) -> list[str]:
        """The packages whose metadata is known, each before those that it needs."""
        return list(self._metadata["releases"])

    def releases(self, name: str) -> Mapping[str, Sequence[str]]:
        """Each version, oldest first, with what it needs of the followed packages."""
        found: dict[str, list[str]] = self._metadata["releases"].get(name, {})
        return found

    @cached_property
    def uploads(self) -> dict[str, dict[str, str]]:
        """By package and version, the time at which the index got it."""
        found: dict[str, dict[str, str]] = json.loads((self._folder / "uploads.json").read_bytes())
        return found

    def released_since(self, name: str, moment: "datetime") -> set[str]:
        uploads = self.uploads.get(name, {}).items()
        return {version for version, time in uploads if moment.fromisoformat(time) >= moment}

    def is_yanked(self, name: str, version: str) -> bool:
        return version in self._metadata["yanked"].get(name, ())

    def versions(self, name: str) -> list[Version]:
        """Oldest first, without yanked ones."""
        current = (text for text in self.releases(name) if not self.is_yanked(name, text))
        return list(map(parsed_version, current))

    def admitted_pairs(self, dsls: Sequence[Version] | None = None) -> list[Pins]:
        """The pairs that metadata lets one install, oldest first; by default of every known DSL."""
        dsls = self.versions(DSL) if dsls is None else dsls
        return sorted(
            Pins.of_pair(dsl, parsed_version(quack))
            for quack, needs in self.releases(QUACK).items()
            if not self.is_yanked(QUACK, quack)
            for dsl in _dsl_range(next((n for n in needs if n.startswith(DSL)), DSL)).filter(dsls)
        )

    def _toml(self, filename: str) -> dict[str, Any]:
        return toml_rs.loads((self._folder / filename).read_text("utf-8"))


@cache
def _dsl_range(first_need: str) -> SpecifierSet:
    return SpecifierSet(first_need.removeprefix(DSL))


def _entry(fields: dict[str, Any]) -> KnownBad:
    return KnownBad(
        fields["id"],
        {"measured": True, "reported": False}[fields["status"]],
        {name: SpecifierSet(text, prereleases=True) for name, text in fields["packages"].items()},
        fields["reason"],
        fields["source"],
        fields["replacement"],
        fields.get("cuda"),
        tuple(fields.get("targets", ())),
        fields.get("without"),
        tuple(fields.get("cases", ())),
        fields.get("symptom", ""),
    )
