"""The settings of one repository, validated and with their defaults."""

from collections.abc import Mapping
from types import MappingProxyType
from typing import Literal, NamedTuple, TypeAlias

from pinsync.findings import Location
from pinsync.targets import TARGETS

Level: TypeAlias = Literal["compiled", "ran"]


class Group(NamedTuple):
    """Packages that must all be at one version."""

    name: str
    # Normalised names or globs. The first member leads: a fix moves the others to its version.
    members: tuple[str, ...]


class Ignore(NamedTuple):
    # A rule's name and a glob of paths; None matches all.
    rule: str | None
    path: str | None
    reason: str
    location: Location


class ProjectProbe(NamedTuple):
    """A probe in the user's repository: a function or a pytest selection."""

    name: str
    # "path/to/file.py:function"
    function: str | None = None
    pytest: tuple[str, ...] = ()
    requires: tuple[str, ...] = ()
    # Installed without their own dependencies, for a large wheel of which only kernels are used.
    requires_no_deps: tuple[str, ...] = ()
    # Globs of the files whose change makes the probe's evidence stale.
    sources: tuple[str, ...] = ()
    # Folders to import from, beside the repository's top.
    python_path: tuple[str, ...] = ()
    # Empty means every target.
    targets: tuple[str, ...] = ()
    location: Location | None = None


class Settings(NamedTuple):
    policy: Literal["exact", "range"] = "exact"
    # The manifest whose pair the others follow; found by itself when None.
    root: str | None = None
    exclude: tuple[str, ...] = ()
    ignores: tuple[Ignore, ...] = ()
    groups: tuple[Group, ...] = ()
    targets: tuple[str, ...] = TARGETS
    # Those that the repository or the command line names, as against those it has by default.
    named_targets: frozenset[str] = frozenset()
    # Target -> the evidence that it must have.
    require: Mapping[str, Level] = MappingProxyType({})
    cuda: str | None = None
    evidence: str = "constraints/evidence.json"
    constraints_file: str | None = None
    probes: tuple[ProjectProbe, ...] = ()
    with_requirements: tuple[str, ...] = ()
    index_url: str | None = None
    extra_index_urls: tuple[str, ...] = ()
    find_links: tuple[str, ...] = ()
