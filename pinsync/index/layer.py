"""The index settings from one place, in terms that pip's, uv's and our own share."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from pinsync.index.urls import as_url

_ETC = Path("/etc")
_TRUE = ("1", "true", "yes", "on", "y", "t")


class Index(NamedTuple):
    """An index as it is configured. Only uv's kind has more than a URL."""

    # With any credentials. Empty where it only refers, by name, to a weaker layer's.
    url: str
    name: str = ""
    is_default: bool = False
    # It serves only the packages that are assigned to it.
    is_explicit: bool = False
    # One page or folder lists all its wheels.
    is_flat: bool = False
    exclude_newer: str | None = None
    # The statuses that mean only that it lacks a package.
    absent_statuses: tuple[int, ...] = ()


class Assignment(NamedTuple):
    """A package that comes from one index alone, where the marker holds."""

    package: str
    source: Index
    marker: str
    # The file that says so.
    origin: str


@dataclass(frozen=True)
class Layer:
    """None and empty mean that the place does not say."""

    index: str | None = None
    extra_indexes: tuple[str, ...] = ()
    # In uv's order. Unless the strategy is unsafe, each hides later indexes for what it has.
    uv_indexes: tuple[Index, ...] = ()
    assignments: tuple[Assignment, ...] = ()
    find_links: tuple[str, ...] = ()
    no_index: bool | None = None
    strategy: str | None = None
    offline: bool | None = None
    exclude_newer: str | None = None
    exclude_newer_packages: Mapping[str, str] = field(default_factory=dict)
    trusted_hosts: tuple[str, ...] = ()
    cert: str | None = None
    client_cert: str | None = None
    proxy: str | None = None
    timeout: str | None = None
    retries: str | None = None
    # The manifest that says it; empty for an installer's settings and ours.
    manifest: str = ""
    # Also true for a uv.toml of the repository's.
    is_in_repository: bool = False


def urls(locations: Iterable[str], base: Path) -> tuple[str, ...]:
    return tuple(as_url(location, base) for location in locations if location.strip())


def flag(text: str | None) -> bool | None:
    return text.strip().lower() in _TRUE if text else None


def user_folder() -> Path:
    return Path(os.getenv("XDG_CONFIG_HOME") or Path.home() / ".config")


def system_files(in_folder: str, in_etc: str) -> list[Path]:
    folders = (os.getenv("XDG_CONFIG_DIRS") or "/etc/xdg").split(":")
    return [*(Path(folder, in_folder) for folder in folders), _ETC / in_etc]
