"""What an installer picks for an install, and the requirements that lead it there."""

from collections.abc import Mapping
from types import MappingProxyType
from typing import NamedTuple


class Link(NamedTuple):
    """One release's requirement on another package."""

    package: str
    version: str
    needed: str
    specifier: str
    extras: frozenset[str]

    def __str__(self) -> str:
        return f"{self.package} {self.version} needs {self.needed}{self.specifier}"


class Picks(NamedTuple):
    """The versions that an installer has picked, and the requirements that they state."""

    versions: Mapping[str, str]
    links: tuple[Link, ...]

    def limits(self, name: str) -> list[str]:
        return [link.specifier for link in self.links if link.needed == name]

    def chain(self, name: str) -> list[Link]:
        """How the first dependency that needs a package came to bring it."""
        link = next((each for each in self.links if each.needed == name), None)
        earlier = self._replace(links=self.links[: self.links.index(link)]) if link else self
        return [*earlier.chain(link.package), link] if link else []


class Resolution(NamedTuple):
    """What an index gives for an install, with every dependency."""

    # None where the requirements cannot all be met. `conflict` then says why.
    picks: Picks | None
    # The packages whose needs could not be read, such as those from git.
    passed_over: Mapping[str, str] = MappingProxyType({})
    conflict: str = ""
    # Whether all the rest could be installed without the kernel libraries.
    is_stacks_fault: bool = False
