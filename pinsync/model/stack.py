"""A stack: one thing that gets installed."""

from collections.abc import Mapping
from types import MappingProxyType
from typing import Literal, NamedTuple, TypeAlias

from packaging.specifiers import SpecifierSet

from pinsync.model.findings import Location
from pinsync.model.members import Member
from pinsync.model.pair import DSL, MACHINES, QUACK
from pinsync.model.pins import Pins

# Pins or a lock decide every member; or the index did, with every dependency; or neither.
Certainty: TypeAlias = Literal["exact", "resolved", "forecast"]


class Doubt(NamedTuple):
    """Why a forecast may not be what gets installed."""

    # The dependencies whose needs were not followed, and anything else that has a say.
    unseen: tuple[str, ...]
    # The members that kernels depend on, and that those could move or add.
    members: tuple[str, ...]


class Origin(NamedTuple):
    """Why a member is there, at its version."""

    how: Literal["declared", "locked", "brought", "forecast", "installed"]
    # The line that asks for it, or for the dependency that brings it.
    location: Location | None = None
    # From that line to the member, such as "vllm 0.26.0 needs quack-kernels>=0.4.0".
    chain: tuple[str, ...] = ()


class Stack(NamedTuple):
    """A version of each member that is present, a CUDA flavour and a machine type."""

    # The members that are present, with their versions.
    packages: Mapping[str, str]
    cuda: str
    machine: str = MACHINES[0]
    origins: Mapping[str, Origin] = MappingProxyType({})
    # For what is only forecast: the range in which an unknown dependency could move it.
    ranges: Mapping[str, SpecifierSet] = MappingProxyType({})
    # Wheels that the installer is told to leave out.
    removed: frozenset[str] = frozenset()
    # Packages whose version or needs are not known, each with the reason.
    unread: Mapping[str, str] = MappingProxyType({})
    certainty: Certainty = "exact"
    # A stack with a doubt is never said to be proven.
    doubt: Doubt | None = None

    @property
    def core(self) -> Pins:
        """The members that name it: its pair, or its compilers if it has no DSL."""
        return Pins.core_of(self.packages)

    @property
    def key(self) -> tuple[object, ...]:
        """Equal for stacks that install the same, wherever they are declared."""
        return frozenset((*self.packages.items(), *self.unread.items())), self.cuda, self.machine

    @property
    def is_open(self) -> bool:
        """Whether its core is not known, so that no evidence can speak of it."""
        if DSL in self.packages:
            return QUACK in self.unread
        # What could not be read may yet bring the DSL, as QuACK must.
        return bool(self.unread) or QUACK in self.packages or not self.core.items

    @property
    def may_have_another_core(self) -> bool:
        """Whether something unseen could move one of the members that name it."""
        return self.doubt is not None and not self.core.packages.keys().isdisjoint(
            self.doubt.members
        )

    @property
    def flavour(self) -> str:
        """Empty without the DSL, whose build it is."""
        return self.cuda if DSL in self.packages or self.is_open else ""

    def details(self, members: Mapping[str, Member]) -> str:
        """All but the core, such as "cu13, x86_64, FA4 4.0.0b43"."""
        core = self.core.names
        others = (f"{members[n].title} {v}" for n, v in self.packages.items() if n not in core)
        return ", ".join(filter(None, [self.flavour, self.machine, *others]))

    def covers(self, other: "Stack") -> bool:
        """Whether it is the other stack, perhaps with more members."""
        has_its_flavour = other.flavour in ("", self.flavour)
        is_alike = has_its_flavour and (self.machine, self.unread) == (other.machine, other.unread)
        return is_alike and other.packages.items() <= self.packages.items()
