"""A manifest in the making. Every reader turns requirement strings into declarations here."""

import posixpath
import re
from collections.abc import Iterable
from functools import lru_cache
from typing import Literal

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name

from pinsync.model.errors import InputError
from pinsync.model.findings import Location
from pinsync.model.text import masked
from pinsync.repository.manifests.files import Files
from pinsync.repository.manifests.indexes import NamedIndex
from pinsync.repository.manifests.model import (
    MAIN,
    Declaration,
    Include,
    Kind,
    Manifest,
    Role,
    Slot,
    Unread,
)
from pinsync.repository.manifests.package_names import PackageNames
from pinsync.repository.manifests.text import Text

_GAP = r"(?:[ \t]|\\\r?\n)*+"
_CLAUSE = rf"(?:[=!~]=|===|[<>]=?){_GAP}[vV]?\d(?:[\w.*+!-]*[\w*])?"
_HEAD = re.compile(
    rf"\s*(?P<name>[A-Za-z0-9][\w.-]*)(?:{_GAP}\[[^\]]*\])?"
    rf"(?:{_GAP}\(?{_GAP}(?P<clauses>{_CLAUSE}(?:{_GAP},{_GAP}{_CLAUSE})*))?"
)
_EXACT = re.compile(rf"===?{_GAP}([\w.!-]+)(?:\+[\w.-]+)?")
_NAME = re.compile(r"\s*([A-Za-z0-9][\w.-]*)")


@lru_cache(maxsize=4096)
def name_of(requirement: str) -> str:
    match = _NAME.match(requirement)
    return canonicalize_name(match[1]) if match else ""


def extra_section(name: str) -> str:
    return f"extra:{canonicalize_name(name)}"


def group_section(name: str) -> str:
    return f"group:{canonicalize_name(name)}"


def sections_for(extras: Iterable[str]) -> tuple[str, ...]:
    return (MAIN, *(extra_section(extra.strip()) for extra in extras if extra.strip()))


@lru_cache(maxsize=1024)
def parse_requirement(value: str) -> Requirement:
    # uv accepts `name @ URL; marker`, where the standard wants a space before the semicolon.
    return Requirement(value.strip().replace("; ", " ; ", 1))


class Draft:
    """What has been found in one file so far."""

    def __init__(
        self,
        text: Text,
        files: Files,
        watched: PackageNames,
        kept: PackageNames,
        *,
        everything: bool,
        matters: bool,
    ) -> None:
        self.text = text
        self.files = files
        self.watched = watched
        # These and the followed packages, of which only what is well formed is of interest.
        self.kept = kept
        self.everything = everything
        # Otherwise only what the file includes is of interest.
        self.may_declare = everything or matters
        self.declarations: list[Declaration] = []
        self.includes: list[Include] = []
        self.indexes: list[NamedIndex] = []
        self.unread: list[Unread] = []
        self.listed: dict[str, list[str]] = {}

    def note_listed(self, section: str, requirements: Iterable[str]) -> None:
        """Even one that is not followed may change what gets installed, so its text is kept."""
        self.listed.setdefault(section, []).extend(requirements)

    def wants(self, name: str) -> bool:
        return self.everything or name in self.kept

    def beside(self, *parts: str) -> str:
        """The path of a file that this one names."""
        named = posixpath.join(posixpath.dirname(self.text.path), *parts)
        return posixpath.normpath(named.replace("\\", "/"))

    def declare(
        self,
        start: int,
        value: str,
        role: Role = "requirement",
        section: str = MAIN,
        *,
        editable: bool = True,
    ) -> None:
        """Take in the requirement that is written at `start` and means `value` once unescaped."""
        name = name_of(value)
        if role != "mention":
            self.note_listed(section, [value])
        if not self.wants(name):
            return
        head = _HEAD.match(self.text.content, start)
        location = self.text.location(*((head.start("name"), head.end()) if head else (start,)))
        try:
            requirement = parse_requirement(value)
            declaration = Declaration(
                name,
                requirement.specifier,
                location,
                role,
                frozenset(map(canonicalize_name, requirement.extras)),
                requirement.marker,
                requirement.url,
                section,
            )
            _ = declaration.exact  # `===` takes any text, and the rules need a version.
        except (ValueError, RecursionError) as error:
            self._reject(name, value, location, str(error).partition("\n")[0])
            return
        if head and editable and not declaration.url and canonicalize_name(head["name"]) == name:
            declaration = declaration._replace(slot=self._slot(head, declaration.specifier))
        self.declarations.append(declaration)

    def declare_written(self, start: int, role: Role) -> None:
        """Take in the requirement that begins at `start` in free text, if it is one."""
        head = _HEAD.match(self.text.content, start)
        if head is None:
            return
        value = re.sub(r"\\\r?\n|\(", "", head[0])
        try:
            self.declare(start, value, role, editable=role == "copy")
        except InputError:
            if role != "mention":
                location = self.text.location(start, head.end())
                self.cannot_read(location, name_of(value), "it is not a valid version")

    def cannot_read(self, location: Location, package: str, why: str) -> None:
        if package not in self.kept:
            return
        message = f"the version of {package} could not be read: {why}"
        remedy = "write the version out, or add `# pinsync: ignore[unreadable] REASON`"
        self.unread.append(Unread(location, message, remedy, package))

    def include(
        self,
        path: str,
        location: Location,
        section: str = MAIN,
        takes: tuple[str, ...] = (MAIN,),
        how: Literal["requirement", "constraint", "project"] = "requirement",
    ) -> None:
        if "://" in path or "$" in path:
            message = "this include is not a file of the repository, so it was not read"
            self.unread.append(Unread(location, message, "keep a copy in the repository"))
        else:
            self.includes.append(Include(self.beside(path), location, section, takes, how))

    def finish(self, kind: Kind) -> Manifest:
        return Manifest(
            self.text.path,
            kind,
            tuple(sorted(dict.fromkeys(self.declarations), key=lambda each: each.location)),
            tuple(self.includes),
            tuple(self.indexes),
            tuple(dict.fromkeys(self.unread)),
            listed=self.listed,
        )

    def _reject(self, name: str, value: str, location: Location, reason: str) -> None:
        if re.search(r"[${]|%[s(]", value):
            self.cannot_read(location, name, "it is filled in later")
        elif name in self.watched:
            message = f"{masked(value).strip()[:200]!r} is not a valid requirement: {reason}"
            if "\ufffd" in value:
                message = f"this line about {name} is not UTF-8 text; save the file as UTF-8"
            raise InputError(message, location.path, location.line)
        else:
            self.cannot_read(location, name, "it is not a valid requirement")

    def _slot(self, head: re.Match[str], meant: SpecifierSet) -> Slot | None:
        path, clauses = self.text.path, head["clauses"] or ""
        try:
            written = parse_requirement("x" + re.sub(r"\\\r?\n", "", clauses)).specifier
        except ValueError:
            return None
        if written != meant:
            return None  # Escapes or joined strings: the text is not what it means.
        if not clauses:
            has_brackets = self.text.content[head.end() : head.end() + 80].lstrip(" \t")[:1] == "("
            return None if has_brackets else Slot(path, head.end(), head.end(), "specifier")
        start, end = head.span("clauses")
        if exact := _EXACT.fullmatch(self.text.content, start, end):
            return Slot(path, *exact.span(1), "version")
        operand = clauses.lstrip("=!~<>")
        return Slot(path, start, end, "specifier", operand[: -len(operand.lstrip(" \t"))])
