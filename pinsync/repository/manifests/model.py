"""What the readers find: declarations, with exact positions."""

import re
from collections.abc import Mapping, Sequence
from functools import lru_cache
from pathlib import Path
from types import MappingProxyType
from typing import Literal, NamedTuple, TypeAlias

from packaging.markers import Marker
from packaging.specifiers import SpecifierSet
from packaging.version import Version

from pinsync.model.findings import Location
from pinsync.repository.manifests.indexes import NamedIndex

Role: TypeAlias = Literal[
    "requirement",  # installs the package
    "constraint",  # limits it, if something else installs it
    "override",  # replaces what every other declaration and all metadata say
    "lock",  # generated: judged, never edited
    "copy",  # in a Dockerfile, script or workflow
    "mention",  # in a comment or a doc
]
Kind: TypeAlias = Literal[
    "pyproject",
    "requirements",
    "setup.cfg",
    "setup.py",
    "conda",
    "lock",
    "script",
    "doc",
    "text",  # any other file, which only the net sees
]
# A project's name and one of its sections: something that a user can choose to install.
Choice: TypeAlias = tuple[str, str]

MAIN = ""


# Poetry's `name = "1.0"` and `"name" = "1.0"` are no such thing.
_NAME_BEFORE_EXTRAS = r"""[\w.-]++(?!["']?\s*=[^=])"""


class Slot(NamedTuple):
    """The text that a fix replaces. It is empty where a requirement names no version."""

    path: str
    # Offsets into the file's bytes decoded as "utf-8-sig", with line ends as they are.
    start: int
    end: int
    # "specifier" takes `==4.6.2`; "version" takes `4.6.2`, as after `==`, in an ARG or in Poetry.
    style: Literal["specifier", "version"]
    # What stood between the operator and the version.
    spacing: str = ""

    def text(self, version: Version) -> str:
        return f"=={self.spacing}{version}" if self.style == "specifier" else str(version)


class Step(NamedTuple):
    """One install command of a script."""

    # A later command has a higher one.
    position: int
    # The same for the commands of one stage, job or virtual environment.
    environment: int
    # The package's name in the command, wherever its version is written.
    location: Location
    # The repository's manifests that earlier commands, or this one, have installed by then.
    after_manifests: tuple[str, ...] = ()
    with_manifests: tuple[str, ...] = ()
    # The files that it names with -c or --override, each with its role.
    limits: tuple[tuple[str, Role], ...] = ()
    # Dependencies that are installed and fit stay, unless the command upgrades all or these.
    upgrades_dependencies: bool = False
    upgraded_packages: frozenset[str] = frozenset()
    # An option whose effect is not known. What such a command installs is not judged.
    unknown_option: str = ""


class Declaration(NamedTuple):
    """One requirement on a package, where it is written."""

    # Normalised.
    name: str
    specifier: SpecifierSet
    location: Location
    role: Role = "requirement"
    extras: frozenset[str] = frozenset()
    marker: Marker | None = None
    url: str | None = None
    # "" for the main list, else "extra:NAME", "group:NAME", "build" or a lock's "fork:NAME".
    section: str = MAIN
    # None where the text cannot be edited.
    slot: Slot | None = None
    # Installed with --no-deps: its own needs are not followed, and nobody's needs limit it.
    no_deps: bool = False
    # Installed with --upgrade or --force-reinstall: what is there already does not stay.
    is_upgrade: bool = False
    # The files that a script's command names with -c or --override, each with its role.
    limits: tuple[tuple[str, Role], ...] = ()
    # For an override that holds only in one package's metadata: that package, and its releases.
    scope: tuple[str, SpecifierSet] | None = None
    # For a script's declaration: the command that installs it.
    step: Step | None = None

    @property
    def extras_column(self) -> int | None:
        """Where its extras begin or would begin, from 0. None unless it is written as PEP 508."""
        start = self.location.column - 1
        written = re.match(_NAME_BEFORE_EXTRAS, self.location.excerpt[start:])
        is_its_name = written and re.sub(r"[-_.]+", "-", written[0]).lower() == self.name
        return start + written.end() if written and is_its_name and self.slot else None

    @property
    def exact(self) -> Version | None:
        """The one release that this admits, without a local label such as `+cu130`."""
        return _pinned(str(self.specifier))[0]

    @property
    def releases(self) -> SpecifierSet:
        """The specifier, blind to local labels, which name a build and not a release."""
        return _pinned(str(self.specifier))[1]

    def __str__(self) -> str:
        return f"{self.name}{self.specifier}"


@lru_cache(maxsize=1024)
def _pinned(text: str) -> tuple[Version | None, SpecifierSet]:
    specifier = SpecifierSet(text)
    for clause in specifier:
        if clause.operator in ("==", "===") and not clause.version.endswith("*"):
            version = Version(clause.version.partition("+")[0])
            return version, SpecifierSet(f"=={version}")
    return None, specifier


class Include(NamedTuple):
    """A file, or sections of one, that is installed along with a section of this one."""

    path: str
    location: Location
    section: str = MAIN
    takes: tuple[str, ...] = (MAIN,)
    # "project" is a local project, which may be absent, as in a submodule.
    how: Literal["requirement", "constraint", "project"] = "requirement"


class Amendment(NamedTuple):
    """What uv is told about one package's metadata."""

    package: str
    releases: SpecifierSet
    # From `dependency-metadata`: these take the place of all that it needs.
    requires: tuple[str, ...] | None = None
    # From a scoped entry of `exclude-dependencies`.
    without: frozenset[str] = frozenset()


class Unread(NamedTuple):
    """Something that may hold a pin and could not be read."""

    location: Location
    message: str
    remedy: str
    # Where it concerns one package only.
    package: str | None = None
    # The file names none of our packages.
    is_foreign: bool = False


class Sighting(NamedTuple):
    """A package beside a version, or a git reference, in text that no reader understood."""

    name: str
    location: Location
    releases: SpecifierSet = SpecifierSet()
    reference: str = ""
    # In a comment or a doc.
    is_prose: bool = False

    def __str__(self) -> str:
        return (
            f"{self.name} at {self.reference}" if self.reference else f"{self.name}{self.releases}"
        )


class InlineIgnore(NamedTuple):
    """A comment that silences findings on some lines."""

    # Empty means every rule.
    rules: tuple[str, ...]
    reason: str
    location: Location
    # The lines that it covers.
    lines: range


class Manifest(NamedTuple):
    """All that one file says."""

    path: str
    kind: Kind
    declarations: tuple[Declaration, ...] = ()
    includes: tuple[Include, ...] = ()
    indexes: tuple[NamedIndex, ...] = ()
    unread: tuple[Unread, ...] = ()
    ignores: tuple[InlineIgnore, ...] = ()
    sightings: tuple[Sighting, ...] = ()
    # Of the project that it describes, normalised.
    name: str = ""
    requires_python: SpecifierSet | None = None
    # Where it says that its dependencies are worked out at build time.
    computed: Location | None = None
    # uv's `exclude-dependencies`, `conflicts`, and workspace `members` and `exclude` (with `!`).
    exclusions: frozenset[str] = frozenset()
    amendments: tuple[Amendment, ...] = ()
    conflicts: tuple[frozenset[Choice], ...] = ()
    members: tuple[str, ...] = ()
    # For a lock: the paths that it may have been made from, and how to make it again.
    inputs: tuple[str, ...] = ()
    regenerate: str = ""
    # By section, the text of every requirement, also of those that are not among `declarations`.
    listed: Mapping[str, Sequence[str]] = MappingProxyType({})
    # uv's `exclude-newer`, by package; "" stands for all packages.
    cutoffs: tuple[tuple[str, str], ...] = ()
    # A script's commands that may move a member without naming it as a requirement.
    steps: tuple[Step, ...] = ()

    @property
    def sections(self) -> list[str]:
        named = [d.section for d in self.declarations] + [i.section for i in self.includes]
        return list(dict.fromkeys((MAIN, *named)))


class Repository(NamedTuple):
    """The manifests of a folder, by path."""

    root: Path
    # Scripts, docs and other text are here only if they have something to say.
    manifests: dict[str, Manifest]
    # Files that could hold a pin, and that a sparse checkout leaves out.
    absent: tuple[str, ...] = ()

    @property
    def declarations(self) -> tuple[Declaration, ...]:
        return tuple(each for file in self.manifests.values() for each in file.declarations)

    @property
    def files(self) -> tuple[str, ...]:
        return tuple(self.manifests)
