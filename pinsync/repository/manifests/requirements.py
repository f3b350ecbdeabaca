"""pip's requirements and constraints files."""

import re
from collections.abc import Iterator
from typing import Literal

from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name

from pinsync.model.findings import Location
from pinsync.model.pair import FA4
from pinsync.model.text import masked
from pinsync.repository.manifests.draft import Draft, sections_for
from pinsync.repository.manifests.indexes import NamedIndex
from pinsync.repository.manifests.model import MAIN, Declaration, Manifest, Role
from pinsync.repository.manifests.text import Text

# FA4 is built from this folder of a repository that has another name.
FA4_FOLDER = "flash_attn/cute"

# From its first word on. A backslash continues any line but a comment.
_LOGICAL_LINE = re.compile(r"#[^\r\n]*|[^\s\\\ufffd\x00-\x1f](?:[^\\\r\n]+|\\(?:\r\n?|\n)?)*+")
_COMMENT = re.compile(r"(?:^|\s)#.*")
_OPTION = re.compile(r"(--[a-z-]+|-[a-z])[=\s]*(.*)")
_TRAILING_OPTIONS = re.compile(r"\s--[a-z].*")
_PATH_OR_URL = re.compile(r"[./~]|[\w+.-]+(?::/|/|\.whl\b|\.tar\.gz\b)|file:")
_INDEX_OPTIONS: dict[str, Literal["index-url", "extra-index-url", "find-links"]] = {
    "-i": "index-url",
    "--index-url": "index-url",
    "--extra-index-url": "extra-index-url",
    "-f": "find-links",
    "--find-links": "find-links",
}


def read_requirements(draft: Draft, role: Role = "requirement") -> Manifest:
    for start, line in _logical_lines(draft.text):
        if line:
            read_line(draft, start, line, role)
    return draft.finish("requirements")


def read_line(draft: Draft, start: int, line: str, role: Role = "requirement") -> None:
    """Take in one line, which has no comment, continuation or outer space."""
    if option := _OPTION.match(line):
        _read_option(draft, option[1], option[2].strip("\"'"), draft.text.location(start))
    elif _PATH_OR_URL.match(line):
        _read_direct(draft, line, draft.text.location(start))
    elif draft.may_declare:
        # Another version would not match the hashes.
        draft.declare(start, _TRAILING_OPTIONS.sub("", line), role, editable="--hash" not in line)
    else:
        draft.note_listed(MAIN, [line])


def _logical_lines(text: Text) -> Iterator[tuple[int, str]]:
    for match in _LOGICAL_LINE.finditer(text.content):
        line = re.sub(r"\\(?:\r\n?|\n|\Z)", "", match[0]) if "\\" in match[0] else match[0]
        yield match.start(), (_COMMENT.sub("", line) if "#" in line else line).strip()


def _read_option(draft: Draft, flag: str, value: str, location: Location) -> None:
    if flag in ("-r", "--requirement"):
        draft.include(value, location)
    elif flag in ("-c", "--constraint"):
        draft.include(value, location, how="constraint")
    elif flag in ("-e", "--editable"):
        _read_direct(draft, value, location)
    elif flag in _INDEX_OPTIONS:
        draft.indexes.append(NamedIndex(_INDEX_OPTIONS[flag], value, location))


def _read_direct(draft: Draft, target: str, location: Location) -> None:
    """A URL or a path with no name before it."""
    if name := package_at(draft, target):
        draft.declarations.append(Declaration(name, SpecifierSet(), location, url=target))
    elif local := re.fullmatch(r"([\w./-]+)(?:\[(.*)\])?", target):
        takes = sections_for((local[2] or "").split(","))
        draft.include(f"{local[1]}/pyproject.toml", location, MAIN, takes, "project")
    else:
        draft.note_listed(MAIN, [_last_name_in(target)])


def _last_name_in(url: str) -> str:
    """Such as the repository's name, which is mostly that of its package."""
    path = re.split(r"[?#\s]", masked(url))[0].rstrip("/")
    return path.rpartition("/")[2].partition("@")[0].removesuffix(".git")


def package_at(draft: Draft, target: str) -> str | None:
    """The followed package that a URL or a path holds, as far as its spelling tells."""
    if f"subdirectory={FA4_FOLDER}" in target:
        return FA4
    patterns = (
        r"egg=([\w.-]+)",
        r"^([\w.-]+)(?:\[.*\])?\s*@",
        r"(?:^|/)([\w.-]+?)-\d[^/]*(?:\.whl|\.tar\.gz)",
        r"git\+.*/([\w-]+)(?:\.git)?(?:[@#\s]|$)",
    )
    for pattern in patterns:
        if match := re.search(pattern, target):
            name = canonicalize_name(match[1])
            # QuACK's repository has a shorter name than its package.
            return next((n for n in (name, f"{name}-kernels") if n in draft.kept), None)
    return None
