"""The settings of one repository, validated and with their defaults."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from types import MappingProxyType
from typing import Literal, NamedTuple, TypeAlias

from pinsync.model.findings import Location
from pinsync.model.members import Member
from pinsync.model.probes import ProjectProbe
from pinsync.model.resolution import Resolution
from pinsync.model.targets import TARGETS, Products

Level: TypeAlias = Literal["compiled", "ran"]


class Group(NamedTuple):
    """Packages that must all be at one version."""

    name: str
    # Normalised names or globs. The first member leads: a fix moves the others to its version.
    members: tuple[str, ...]


class Ignore(NamedTuple):
    """Findings that the settings choose to live with."""

    # A rule's name and a glob of paths; None matches all.
    rule: str | None
    path: str | None
    reason: str
    location: Location


class Settings(NamedTuple):
    """What the repository and the command line have chosen."""

    policy: Literal["exact", "range"] = "exact"
    # The manifest whose pair the others follow; found by itself when None.
    root: str | None = None
    exclude: tuple[str, ...] = ()
    ignores: tuple[Ignore, ...] = ()
    # Inline ignores that have no effect, because they came with a move of the stack.
    void_ignores: frozenset[Location] = frozenset()
    groups: tuple[Group, ...] = ()
    members: tuple[Member, ...] = ()
    targets: tuple[str, ...] = TARGETS
    # Those that the repository or the command line names, as against those it has by default.
    named_targets: frozenset[str] = frozenset()
    # What the repository's own probes are rehearsed as, where a target is named as a product.
    products: Products = ()
    # Target -> the evidence that it must have.
    require: Mapping[str, Level] = MappingProxyType({})
    # Compiler -> the share of the repository's own kernels for it that must be proven.
    require_kernels: Mapping[str, float] = MappingProxyType({})
    # Empty means the flavours and the machines that the manifests give.
    cuda: tuple[str, ...] = ()
    machines: tuple[str, ...] = ()
    # Whether evidence counts only for the type of machine that made it.
    same_machine: bool = False
    evidence: str = "constraints/evidence.json"
    constraints_file: str | None = None
    probes: tuple[ProjectProbe, ...] = ()
    with_requirements: tuple[str, ...] = ()
    index_url: str | None = None
    extra_index_urls: tuple[str, ...] = ()
    find_links: tuple[str, ...] = ()
    # From the command line or uv's variable. It takes the place of a manifest's own date.
    exclude_newer: str | None = None
    # Set by `--online`. It takes a project, an install and the versions to try first.
    online: Callable[..., Resolution] | None = None


class SourceOptions(NamedTuple):
    """What the command line says about where wheels come from."""

    index_url: str | None = None
    extra_index_url: Sequence[str] = ()
    find_links: Sequence[str] = ()
    manifest_indexes: bool = False
    offline: bool = False
    exclude_newer: str | None = None
    cache_dir: Path | None = None
    # Its environment may have a pip.conf.
    python: str | None = None
