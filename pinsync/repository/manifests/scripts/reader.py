"""Copies of pins in Dockerfiles, shell scripts and workflow YAML."""

import re
from collections.abc import Iterator
from functools import cached_property
from typing import TYPE_CHECKING

from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name
from packaging.version import InvalidVersion, Version

from pinsync.model.findings import Location
from pinsync.model.members import frameworks
from pinsync.repository.manifests.draft import Draft
from pinsync.repository.manifests.kinds import is_data
from pinsync.repository.manifests.model import Declaration, Manifest, Slot, Step
from pinsync.repository.manifests.package_names import Occurrence
from pinsync.repository.manifests.requirements import package_at
from pinsync.repository.manifests.scripts.commands import Command, command_at
from pinsync.repository.manifests.scripts.installed import ProjectInstalls, limiting_files

if TYPE_CHECKING:
    from pinsync.repository.manifests.scripts.variables import Value, Variables

_AFTER_NAME = re.compile(
    r"""(?:[ ]?\[(?P<extras>[^\]\r\n]*)\])?
    (?:[ ]?@[ ]?(?P<url>(?:git\+|https?:|file:)[^\s"']*)
      |(?P<quoting>["']?\\?|[ ]+(?![<>][^=]))(?P<operator>[=!~]=|[<>]=?)[ ]*(?P<quote>["']?)
        (?P<value>(?P<number>\d[\w.]*+(?!\$))|[\w.]*\$[{(]*[ ]*(?:env\.|inputs\.)?(?P<variable>\w*))
      |(?P<bare>(?=[\s"';&|)]|$)))""",
    re.VERBOSE,
)
_ADDRESS = re.compile(r"""git\+[^\s"']+|https?://[^\s"']+\.whl""")
_UPGRADES_ONE = re.compile(r"""(?:--(?:upgrade|reinstall)-package|\s-P)[ =]+["']?(?P<name>\w)""")
_READS_A_FILE = re.compile(r"(?:\bcat\s+|<\s*)(?P<file>[^\s|;&)`]+)")
_ONLY_A_VERSION = re.compile(r"\s*+(?:#.*+\s*+)*+(?P<version>\d[\w.]*)\s*+(?:#.*+\s*+)*+")
_NAMES_MANIFEST = re.compile(
    r"pyproject\.toml|requirements|pins?/\S+\.txt|importlib\.metadata|pip show"
)


def read_script(draft: Draft) -> Manifest:
    return _Script(draft).read()


class _Script:
    def __init__(self, draft: Draft) -> None:
        self._draft = draft
        self._text = draft.text
        self._reported: set[str] = set()

    def read(self) -> Manifest:
        content, declarations = self._text.content, self._draft.declarations
        for word in self._draft.kept.find(content):
            after = _AFTER_NAME.match(content, word.end)
            is_part_of_word = content.endswith(("/", "$", "{", "^", "egg="), 0, word.start)
            if after and not is_part_of_word and not self._text.is_comment(word.start):
                known, command = len(declarations), command_at(self._text, word.start)
                self._read_use(word, after, command)
                found = declarations[known:]
                declarations[known:] = self._as_run(found, word, command) if found else []
        self._read_addresses()
        return self._draft.finish("script")._replace(steps=tuple(self._other_steps()))

    def _as_run(
        self, declarations: list[Declaration], word: Occurrence, command: Command
    ) -> list[Declaration]:
        """With what the command's options do to them."""
        options = command.options
        if "--dry-run" in options:
            return []
        step = self._step(command, self._text.location(word.start, word.end))
        return [
            each._replace(
                no_deps=command.skips_dependencies,
                is_upgrade=options.upgrades_named or each.name in step.upgraded_packages,
                limits=step.limits,
                step=step if each.role == "copy" else None,
            )
            for each in declarations
        ]

    def _step(self, command: Command, location: Location) -> Step:
        options, installed = command.options, self._project_installs.until(command.position)
        return Step(
            command.position,
            self._project_installs.environment(command.position),
            location,
            tuple(path for at, path in installed if at < command.position),
            tuple(path for at, path in installed if at == command.position),
            tuple(limiting_files(command, self._text, self._draft.files)),
            options.upgrades_dependencies,
            options.upgraded_packages,
            options.unknown,
        )

    def _other_steps(self) -> Iterator[Step]:
        """The commands that install a manifest, or that name a package only to upgrade it."""
        upgrades = (each.start("name") for each in _UPGRADES_ONE.finditer(self._text.content))
        for offset in (*self._project_installs.offsets, *upgrades):
            command = command_at(self._text, offset)
            is_run = not self._text.is_comment(offset) and "--dry-run" not in command.options
            if is_run and command.installs and not command.skips_dependencies:
                yield self._step(command, self._text.location(offset))

    @cached_property
    def _project_installs(self) -> ProjectInstalls:
        return ProjectInstalls(self._text, self._draft.files)

    def _adds_a_framework(self, word: Occurrence, command: Command) -> bool:
        """Even with no version, a framework can replace the pins that a manifest has installed."""
        is_framework = word.name in frameworks() and command.installs
        return is_framework and bool(self._project_installs.until(command.position))

    def _read_use(self, word: Occurrence, after: re.Match[str], command: Command) -> None:
        is_mention = command.is_prose or not self._is_code(word.start, command)
        is_pinned = command.installs and after["operator"] and not is_mention
        is_read = is_pinned or word.name in self._draft.watched
        if command.only_reads or not (is_read or self._adds_a_framework(word, command)):
            return
        is_whole = not (after["quoting"] or "").strip() and "$" not in (after["extras"] or "")
        if after["number"] and is_whole and not after["quote"]:
            self._draft.declare_written(word.start, "mention" if is_mention else "copy")
        elif is_mention:
            return
        elif after["operator"]:
            self._read_apart(word, after)
        elif after["url"]:
            self._declare_url(word, after["url"], command)
        elif command.installs and command.is_at_argument and is_whole:
            self._draft.declare_written(word.start, "copy")

    def _is_code(self, offset: int, command: Command) -> bool:
        """In YAML that no CI runs, only the install commands of a job count."""
        return not is_data(self._text.path) or (command.installs and self._variables.is_run(offset))

    def _read_addresses(self) -> None:
        """Installs from git, or of a wheel, that give no name before the URL."""
        for url in _ADDRESS.finditer(self._text.content):
            name = package_at(self._draft, url[0])
            # The net holds a watched package's wheel to the pins, by the version in its name.
            is_netted = url[0].endswith(".whl") and (name or "") in self._draft.watched
            if not name or is_netted or self._text.is_comment(url.start()):
                continue
            command = command_at(self._text, url.start())
            is_idle = (
                command.before.rstrip().endswith("@") or command.is_prose or command.only_reads
            )
            if command.installs and not is_idle and self._is_code(url.start(), command):
                self._declare_url(Occurrence(*url.span(), name), url[0], command)

    def _declare_url(self, word: Occurrence, url: str, command: Command) -> None:
        location = self._text.location(word.start, word.end)
        declaration = Declaration(word.name, SpecifierSet(), location, "copy", url=url)
        self._draft.declarations.append(declaration._replace(no_deps=command.skips_dependencies))

    @cached_property
    def _variables(self) -> "Variables":
        from pinsync.repository.manifests.scripts.variables import Variables

        return Variables(self._text, self._draft.files, self._draft.watched)

    def _read_apart(self, word: Occurrence, after: re.Match[str]) -> None:
        """A version that stands apart from its name: behind quotes, or where a variable is set."""
        candidates = self._variables.values_at(after.start("value"))
        values = [each for each in candidates if each and _is_version(str(each))]
        values = values or list(self._in_version_file(word.name))
        for value in values:
            is_shared = self._variables.is_shared(value, word.name)
            if is_shared and len(candidates) > 1:
                line = value.text.location(value.start)
                self._report(word, after, f"its variable may hold {value}, set for more at {line}")
            else:
                self._declare(word, after, value, is_editable=not is_shared)
        if not values and not self._is_derived(after["variable"], is_set=bool(candidates)):
            self._report(word, after, "its variable has no plain value here")

    def _in_version_file(self, package: str) -> Iterator["Value"]:
        """The version in a file that this script names, and that is named after the package."""
        from pinsync.repository.manifests.scripts.variables import Value

        for written in self._version_files.get(package, ()):
            path = self._draft.files.locate(written, self._text)
            text = self._draft.files.text(path) if path else None
            lines = _ONLY_A_VERSION.fullmatch(text.content) if text else None
            if text and lines and _is_version(lines["version"]):
                yield Value(text, *lines.span("version"))

    @cached_property
    def _version_files(self) -> dict[str, set[str]]:
        named: dict[str, set[str]] = {}
        for read in _READS_A_FILE.finditer(self._text.content):
            package = self._draft.watched.named_by_file(read["file"].strip("\"'"))
            if package and not self._text.is_comment(read.start()):
                named.setdefault(package, set()).add(read["file"])
        return named

    def _declare(
        self, word: Occurrence, after: re.Match[str], value: "Value", *, is_editable: bool
    ) -> None:
        if value.text is not self._text:
            self._draft.files.sourced[value.text.path] = value.text
        # The operator is elsewhere, so only an exact pin can be moved from here.
        is_editable &= after["operator"] == "=="
        self._draft.declarations.append(
            Declaration(
                word.name,
                SpecifierSet(f"{after['operator']}{value}"),
                value.text.location(value.start, value.end),
                "copy",
                self._extras(after),
                slot=Slot(value.text.path, value.start, value.end, "version")
                if is_editable
                else None,
            )
        )

    def _extras(self, after: re.Match[str]) -> frozenset[str]:
        written = after["extras"] or ""
        if "$" in written:
            written = self._variables.filled_in(*after.span("extras"))
        return frozenset(map(canonicalize_name, re.findall(r"[\w.-]+", written)))

    def _is_derived(self, variable: str | None, *, is_set: bool) -> bool:
        """A script that works the version out from a manifest cannot drift from it."""
        if is_set:
            return bool(self._lines_on_manifests)
        return bool(variable) and str(variable) in self._lines_on_manifests

    @cached_property
    def _lines_on_manifests(self) -> str:
        return "\n".join(filter(_NAMES_MANIFEST.search, self._text.content.splitlines()))

    def _report(self, word: Occurrence, after: re.Match[str], why: str) -> None:
        """Once for a package and its sibling wheels."""
        if not word.name.startswith(tuple(self._reported)):
            self._reported.add(word.name)
            self._draft.cannot_read(self._text.location(word.start, after.end()), word.name, why)


def _is_version(text: str) -> bool:
    try:
        return bool(Version(text))
    except InvalidVersion:
        return False
