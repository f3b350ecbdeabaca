"""An install: declarations that get installed together."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from functools import cache
from typing import TYPE_CHECKING, NamedTuple

from packaging.specifiers import SpecifierSet
from packaging.version import Version

from pinsync.model.pair import CUDA_FLAVOURS, DSL, MACHINES, PAIR
from pinsync.model.pins import Pins
from pinsync.repository.manifests.draft import name_of, parse_requirement
from pinsync.repository.manifests.indexes import NamedIndex
from pinsync.repository.manifests.model import Amendment, Declaration

if TYPE_CHECKING:
    from datetime import datetime

LIMITING = ("constraint", "override")


class Install(NamedTuple):
    """One manifest with one of its sections, and all that they include."""

    path: str
    section: str
    declarations: tuple[Declaration, ...]
    requires_python: SpecifierSet | None = None
    # pyproject.toml's are read only for a project that was loaded with `everything`.
    indexes: tuple[NamedIndex, ...] = ()
    # Packages that uv leaves out, whoever asks for them.
    exclusions: frozenset[str] = frozenset()
    # What the locks that were made from it hold. One with forks holds several of a package.
    locked: tuple[tuple[str, Version], ...] = ()
    amendments: tuple[Amendment, ...] = ()
    machine: str = MACHINES[0]
    # Put together from parts that may never meet, so that a clash among them is no fault.
    is_optional: bool = False
    # Its requirements on packages that pinsync ships no metadata for, by name.
    unfollowed: tuple[str, ...] = ()
    # In words, what it installs besides its lists, such as dependencies that a build computes.
    beyond_lists: tuple[str, ...] = ()
    # uv's `exclude-newer`, by package; "" stands for all packages.
    cutoffs: tuple[tuple[str, str], ...] = ()
    # The compilers that `--online` has found it to get, where no declaration shows that it may.
    brought: frozenset[str] = frozenset()
    # With pins that the repository does not have, to see how they would do.
    is_trial: bool = False

    def named(self, name: str) -> list[Declaration]:
        """The declarations that decide a package's version: its overrides, if it has any."""
        found = [each for each in self.declarations if each.name == name and not each.scope]
        overrides = [each for each in found if each.role == "override"]
        return [] if name in self.exclusions else overrides or found

    def specifier(self, name: str) -> SpecifierSet:
        return _meeting(tuple(dict.fromkeys(str(each.releases) for each in self.named(name))))

    def exact(self, name: str) -> Version | None:
        return next(filter(None, (each.exact for each in self.named(name) if not each.url)), None)

    def cutoff(self, name: str) -> "datetime | None":
        """The first moment at which a release of a package is too new to be taken."""
        if not self.cutoffs:
            return None
        stated = dict(self.cutoffs)
        return _moment(stated.get(name, stated.get("", "false")))

    def askers_of(self, name: str) -> list[Declaration]:
        """The declarations whose extras count. An installer takes none from a constraint."""
        return [each for each in self.named(name) if each.role != "constraint"]

    def locks(self, name: str) -> list[str]:
        return [str(version) for package, version in self.locked if package == name]

    def is_overridden(self, name: str) -> bool:
        """Whether what other packages ask of it is set aside."""
        named = self.named(name)
        return name in self.exclusions or any(d.role == "override" or d.no_deps for d in named)

    def amended(self, name: str, version: str, requires: Sequence[str]) -> Sequence[str]:
        """A release's requirements, as the installer is told to read them."""
        if any(each.no_deps for each in self.named(name)):
            return ()
        for amendment in self.amendments:
            if amendment.package == name and amendment.releases.contains(version, True):
                given = requires if amendment.requires is None else amendment.requires
                requires = [line for line in given if name_of(line) not in amendment.without]
        for each in self.declarations:
            if each.scope and each.scope[0] == name and each.scope[1].contains(version, True):
                extras = f"[{','.join(sorted(each.extras))}]" if each.extras else ""
                requires = [line for line in requires if name_of(line) != each.name]
                requires.append(f"{each.name}{extras}{each.specifier}")
        return requires

    def asks_for(self, name: str) -> bool:
        """Whether it installs a package, rather than only limiting it."""
        roles = {each.role for each in self.declarations if each.name == name}
        return name not in self.exclusions and bool(roles.difference(LIMITING))

    @property
    def is_lock(self) -> bool:
        return any(each.role == "lock" for each in self.declarations)

    @property
    def is_script(self) -> bool:
        return {each.role for each in self.declarations}.difference(LIMITING) == {"copy"}

    @property
    def members(self) -> list[Declaration]:
        return [each for name in PAIR for each in self.named(name)]

    @property
    def is_whole(self) -> bool:
        return all(map(self.named, PAIR))

    @property
    def pair(self) -> Pins | None:
        """None unless both members are exact."""
        dsl, quack = map(self.exact, PAIR)
        return Pins.of_pair(dsl, quack) if dsl and quack else None

    @property
    def facts(self) -> tuple[object, ...]:
        """All that decides what it installs, wherever that is written."""
        said = frozenset(
            (d.name, d.specifier, d.role, d.extras, d.url, d.no_deps, d.scope)
            for d in self.declarations
        )
        return said, self.exclusions, self.locked, self.amendments, self.machine, self.cutoffs

    def adding(self, requirements: Iterable[str], members: Collection[str] = ()) -> "Install":
        """With the requirements of `--with`. The resolver says what is wrong with a bad one.

        An exact one of `members` takes the place of the repository's own pin.
        """
        declared = list(self.declarations)
        for text in requirements:
            with suppress(ValueError):
                limit, place = parse_requirement(text).specifier, self.declarations[0].location
                added = Declaration(name_of(text), limit, place)
                if added.name in PAIR:
                    continue
                if added.exact and added.name in members:
                    declared = _moved(declared, {added.name: limit})
                declared.append(added)
        return self._replace(declarations=tuple(declared))

    def with_pins(self, pins: Pins, add: Collection[str] | None = None) -> "Install":
        """As it would be with these pins. Those that it lacks are added, or only those in `add`."""
        exact = {name: SpecifierSet(f"=={version}") for name, version in pins.packages.items()}
        moved = _moved(self.declarations, exact)
        place = (self.members or moved)[0].location
        lacking = (n for n in exact if (add is None or n in add) and not self.asks_for(n))
        added = [Declaration(name, exact[name], place) for name in lacking]
        declared = [*moved, *added]
        if pins.adds_cu13:
            declared = [
                d._replace(extras=d.extras | {"cu13"}) if d.name == DSL else d for d in declared
            ]
        return self._replace(declarations=tuple(declared), is_trial=True)


def _moved(declared: Iterable[Declaration], to: Mapping[str, SpecifierSet]) -> list[Declaration]:
    return [
        each._replace(specifier=to[each.name], url=None) if each.name in to else each
        for each in declared
    ]


@cache
def _moment(cutoff: str) -> "datetime | None":
    from pinsync.model.cutoffs import parse_cutoff

    return parse_cutoff(cutoff)


@cache
def _meeting(specifiers: tuple[str, ...]) -> SpecifierSet:
    return SpecifierSet(",".join(specifiers))


def flavour_of(declaration: Declaration) -> str | None:
    """The CUDA flavour that a declaration of the DSL, of its wheels or of QuACK asks for."""
    if not declaration.name.startswith(PAIR):
        return None
    named = {*declaration.extras, declaration.name.rpartition("-")[2]}
    return max(named.intersection(CUDA_FLAVOURS), default=None)
