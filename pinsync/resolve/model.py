"""What goes into the resolver, and what comes out."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from packaging.tags import Tag

from pinsync.pair import Pair


@dataclass(frozen=True)
class Platform:
    """The Python and machine that wheels must fit."""

    markers: Mapping[str, str]
    # Best first.
    tags: tuple[Tag, ...]

    @property
    def python(self) -> str:
        return self.markers["python_version"]


@dataclass(frozen=True)
class Interpreter:
    executable: Path
    platform: Platform
    # Normalised name -> version.
    installed: Mapping[str, str]
    # Where its packages lie, in import order.
    site_directories: tuple[str, ...]


@dataclass(frozen=True)
class Wheel:
    name: str
    version: str
    filename: str
    # Never holds credentials.
    url: str
    # None where the source states no hash.
    sha256: str | None


@dataclass(frozen=True)
class Candidate:
    """A pair, with every wheel that goes on top of the base interpreter to try it."""

    pair: Pair
    cuda: str
    wheels: tuple[Wheel, ...]
