"""What the readers find: declarations, with exact positions."""

from pathlib import Path
from typing import Literal, NamedTuple, TypeAlias

from packaging.markers import Marker
from packaging.specifiers import SpecifierSet

from pinsync.findings import Location

Role: TypeAlias = Literal[
    "requirement",  # installs the package
    "constraint",  # limits it, if something else installs it
    "override",  # replaces what every other declaration and all metadata say
    "lock",  # generated: judged, never edited
    "copy",  # in a Dockerfile, script or workflow
    "mention",  # in a comment or a doc
]


class Slot(NamedTuple):
    """The text that a fix replaces. It is empty where a requirement names no version."""

    path: str
    # Offsets into the file's bytes decoded as "utf-8-sig", with line ends as they are.
    start: int
    end: int
    # "specifier" takes `==4.6.2`; "version" takes `4.6.2`, as in an ARG or in Poetry.
    style: Literal["specifier", "version"]


class Declaration(NamedTuple):
    # Normalised.
    name: str
    specifier: SpecifierSet
    location: Location
    role: Role = "requirement"
    extras: frozenset[str] = frozenset()
    marker: Marker | None = None
    url: str | None = None
    # "" for the main list, else "extra:NAME", "group:NAME" or "build".
    section: str = ""
    # None where the text cannot be edited.
    slot: Slot | None = None


class Repository(NamedTuple):
    root: Path
    declarations: tuple[Declaration, ...]
