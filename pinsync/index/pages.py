"""Turning an index page or a folder into the files on it that fit a platform."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import urljoin

from packaging.tags import parse_tag

from pinsync.model.platform import Platform

ACCEPT = (
    "application/vnd.pypi.simple.v1+json, application/vnd.pypi.simple.v1+html; q=0.1,"
    " text/html; q=0.01"
)
SOURCE_ONLY = 1_000_000

# Neither admits a "/", so a name from a page is safe to use as a file's.
_WHEEL = re.compile(r"([\w.]+)-([\w.!+]+)(?:-(\d[\w.]*))?-([\w.]+-[\w.]+-[\w.]+)\.whl")
_SOURCE = re.compile(r"([\w.-]+)-(\d[\w.!+]*)\.(?:tar\.gz|tar\.bz2|zip)")


class File(NamedTuple):
    """Plain values only, since the cache keeps these, all but a remote URL."""

    project: str
    version: str
    # The place of its best tag among the platform's, or SOURCE_ONLY.
    rank: int
    build: str
    filename: str
    url: str
    sha256: str | None
    requires_python: str
    yanked: bool
    uploaded: str
    has_metadata: bool


class PageReader:
    """Large projects list ten thousand files, so each is judged by name before anything else."""

    def __init__(self, platform: Platform) -> None:
        self._tag_ranks = {tag: rank for rank, tag in reversed(list(enumerate(platform.tags)))}
        self._ranks: dict[str, int | None] = {}
        self._platforms = {tag.platform for tag in platform.tags}
        self._is_for_our_platform = cache(self._names_our_platform)

    def read_json(self, content: bytes, url: str) -> list[File]:
        return _without_spare_source(self._files(json.loads(content)["files"], url))

    def read_html(self, content: bytes, url: str) -> list[File]:
        from pinsync.index.html_page import read_page

        base, entries = read_page(content.decode("utf-8-sig", errors="replace"))
        return list(self._files(entries, _joined(url, base)))

    def read_paths(self, paths: Iterable[Path]) -> list[File]:
        entries = ({"filename": path.name, "url": path.as_uri()} for path in paths)
        return list(self._files(entries, "file:///"))

    def _files(self, entries: Iterable[Mapping[str, Any]], base: str) -> Iterator[File]:
        schemes = ("https:", "http:", "file:") if base.startswith("file:") else ("https:", "http:")
        for entry in entries:
            named = self._parse_name(entry["filename"])
            if named is None:
                continue
            url = entry["url"] if entry["url"].startswith(schemes) else _joined(base, entry["url"])
            if url.startswith(schemes):
                yield File(
                    *named,
                    entry["filename"],
                    url.partition("#")[0],
                    ((entry.get("hashes") or {}).get("sha256") or "").lower() or None,
                    str(entry.get("requires-python") or ""),
                    entry.get("yanked") not in (None, False),
                    str(entry.get("upload-time") or ""),
                    entry.get("core-metadata", entry.get("dist-info-metadata"))
                    not in (None, False),
                )

    def _parse_name(self, filename: str) -> tuple[str, str, int, str] | None:
        # Most are wheels for other platforms, which the end of the name alone shows.
        ending = filename.rpartition("-")[2]
        if ending.endswith(".whl") and not self._is_for_our_platform(ending):
            return None
        if wheel := _WHEEL.fullmatch(filename):
            rank = self._rank(wheel[4])
            return None if rank is None else (wheel[1], wheel[2], rank, wheel[3] or "")
        source = _SOURCE.fullmatch(filename)
        return (source[1], source[2], SOURCE_ONLY, "") if source else None

    def _names_our_platform(self, ending: str) -> bool:
        return not self._platforms.isdisjoint(ending.lower().split("."))

    def _rank(self, tags: str) -> int | None:
        if tags not in self._ranks:
            try:
                ranks = [self._tag_ranks[tag] for tag in parse_tag(tags) if tag in self._tag_ranks]
            except ValueError:
                ranks = []
            self._ranks[tags] = min(ranks, default=None)
        return self._ranks[tags]


def _without_spare_source(files: Iterable[File]) -> list[File]:
    """Source matters only where there is no wheel, and is nearly half of what a page lists."""
    files = list(files)
    built = {file.version for file in files if file.rank != SOURCE_ONLY}
    return [file for file in files if file.rank != SOURCE_ONLY or file.version not in built]


def _joined(base: str, link: str) -> str:
    """A malformed link is kept, to be an error only if its file is wanted, as in uv."""
    try:
        return urljoin(base, link)
    except ValueError:
        return f"https://{link.partition('//')[2]}"
