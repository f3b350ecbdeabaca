"""What a repository asks for, put as problems for the solver."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase

from packaging.markers import Marker
from packaging.requirements import InvalidRequirement, Requirement
from packaging.specifiers import SpecifierSet
from packaging.version import Version

from pinsync.index.catalog import is_exact, need_of
from pinsync.index.model import Need
from pinsync.model.errors import InputError
from pinsync.model.members import shipped_members
from pinsync.model.pair import DSL, PAIR, QUACK
from pinsync.model.pins import Pins
from pinsync.model.platform import Platform
from pinsync.repository.installs import Install
from pinsync.solve.model import Problem
from pinsync.solve.solver import is_dsl_wheel, is_kernel_package


def is_pair_wheel(name: str) -> bool:
    return name == QUACK or is_dsl_wheel(name)


def is_replaced_by(pins: Pins, name: str) -> bool:
    """A member's sibling wheels move with it."""
    members = shipped_members()
    siblings = (glob for each in pins.names if each in members for glob in members[each].siblings)
    return name in pins.names or any(fnmatchcase(name, glob) for glob in siblings)


def exactly(name: str, version: Version, *extras: str) -> Need:
    return Need(name, SpecifierSet(f"=={version}"), extras=frozenset(extras))


def any_release(name: str) -> Need:
    return Need(name, SpecifierSet())


def _holds(marker: Marker | None, platform: Platform) -> bool:
    try:
        return marker is None or marker.evaluate(dict(platform.markers))
    except (ValueError, KeyError):
        return True


def parse_needs(lines: Iterable[str], origin: str, platform: Platform) -> list[Need]:
    needs = []
    for line in lines:
        try:
            requirement = Requirement(line.strip())
        except InvalidRequirement:
            # Past the first line, the parser's message would show a URL's credentials.
            raise InputError(
                f"{origin}: {line.rpartition('@')[2]!r} is not a requirement; write one such as"
                " 'name==1.0', and give folders of wheels to --find-links"
            ) from None
        if _holds(requirement.marker, platform):
            needs.append(need_of(requirement, origin))
    return needs


@dataclass(frozen=True)
class Demands:
    """The needs, limits and overrides of one install."""

    cuda: str
    # Where the needs below come from, for what it tells the installer about metadata.
    install: Install | None = None
    requirements: Sequence[Need] = ()
    constraints: Sequence[Need] = ()
    overrides: Sequence[Need] = ()
    # From --with: unlike the repository's own requirements, these are installed to try a pair.
    added: Sequence[Need] = ()
    # Excluded by the repository, or supplied by the base interpreter.
    skipped: frozenset[str] = frozenset()
    # The latter alone. They stay skipped whatever is pinned.
    provided: frozenset[str] = frozenset()
    # Kept wherever they still fit, as an installer that reads the lock would do.
    locked: Mapping[str, Version] = field(default_factory=dict)

    def of_install(self, install: Install, platform: Platform) -> "Demands":
        declarations = [each for each in install.declarations if not each.scope]
        declarations += [each._replace(role="override") for each in declarations if each.no_deps]
        holding = [each for each in declarations if _holds(each.marker, platform)]
        # In uv, an override whose marker fails removes the package.
        overridden = {each.name for each in declarations if each.role == "override"}
        removed = overridden - {each.name for each in holding if each.role == "override"}

        def needs(*roles: str) -> list[Need]:
            return [
                Need(each.name, each.specifier, str(each.location), each.extras, bool(each.url))
                for each in holding
                if each.role in roles
            ]

        return replace(
            self,
            install=install,
            locked=dict(install.locked),
            # A lock or a Dockerfile leads only where no manifest names the pair.
            requirements=needs("requirement", "lock", "copy"),
            constraints=needs("constraint"),
            overrides=needs("override"),
            skipped=self.skipped | removed | install.exclusions,
        )

    def on(self, name: str) -> list[Need]:
        """The repository's own limits on a package."""
        overrides = [need for need in self.overrides if need.name == name]
        limits = (*self.requirements, *self.constraints, *self.added)
        return overrides or [need for need in limits if need.name == name]

    def with_added_pins(self, members: Collection[str]) -> "Demands":
        """An exact `--with` of a member takes the place of the repository's own pin."""
        exact = {need.name for need in self.added if is_exact(need.specifier)}
        replaced = exact.intersection(members).difference(PAIR)

        def others(needs: Iterable[Need]) -> list[Need]:
            return [need for need in needs if need.name not in replaced]

        return replace(
            self, requirements=others(self.requirements), constraints=others(self.constraints)
        )

    def moved_to(self, pins: Pins) -> "Demands":
        """These pins take the place of the repository's own."""
        exact = {name: exactly(name, version) for name, version in pins.versions.items()}
        if DSL in exact:
            exact[DSL] = exactly(DSL, pins.dsl, "cu13" if pins.adds_cu13 else self.cuda)

        def others(needs: Iterable[Need]) -> list[Need]:
            return [need for need in needs if not is_replaced_by(pins, need.name)]

        # An override still silences what other packages need, but now at the pinned version.
        overridden = [exact[need.name] for need in self.overrides if need.name in exact]
        return replace(
            self,
            install=self.install and self.install.with_pins(pins),
            requirements=[*exact.values(), *others(self.requirements)],
            constraints=others(self.constraints),
            overrides=[*overridden, *others(self.overrides)],
            added=[need for need in self.added if need.name in PAIR or need.name not in exact],
            skipped=self.skipped - exact.keys() | self.provided,
        )

    def whole(self, pins: Pins | None) -> Problem:
        """Everything that the repository installs, as it stands or with other pins."""
        demands = self if pins is None else self.moved_to(pins)
        return Problem(
            [*demands.requirements, *demands.added],
            demands.constraints,
            demands.overrides,
            demands.skipped,
            preferred=self.locked,
            first=list(filter(is_kernel_package, self.locked)),
            amend=demands.install.amended if demands.install else None,
            is_dry_run=True,
        )
