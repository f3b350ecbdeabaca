"""The versions that a script's variables hold, and whether anything but a pin uses them."""

import re
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from typing import NamedTuple

from pinsync.repository.manifests.files import Files
from pinsync.repository.manifests.package_names import PackageNames
from pinsync.repository.manifests.scripts.commands import command_at
from pinsync.repository.manifests.scripts.layout import Layout
from pinsync.repository.manifests.scripts.scope import (
    END,
    EVERYWHERE,
    NOWHERE,
    Assignment,
    CrowdedError,
)
from pinsync.repository.manifests.text import Text

_NAME = r"[A-Za-z_]\w*"
_VERSION = re.compile(r"\d+\.[\w.]*\w(?![\w.*$-])")
# An expansion that gives a variable's value unchanged.
_EXPANSION = re.compile(
    rf"\$(?:\{{\{{[ ]*(?:env\.|(?:github\.event\.)?(?=inputs\.))(?P<expression>[\w.-]+)[ ]*\}}\}}"
    rf"|\{{(?P<braced>{_NAME})(?::?[-=][\"']?(?P<default>(?:[^{{}}]|\{{[^{{}}]*\}})*)|:?\?[^}}]*)?\}}"
    rf"|\((?P<make>{_NAME})\)|(?P<bare>{_NAME}+))(?![\w.$*-])"
)
_USE = re.compile(
    rf"\$[{{(]?[#!]?(?P<shell>{_NAME})|\benv\.(?P<expression>{_NAME})|\b(?P<input>inputs\.[\w-]+)"
    rf"""|(?:(?:environ|env)\W{{1,2}}(?:get\()?["']|--build-arg[ =]|--env[ =]|-e[ ])"""
    rf"(?P<passed>{_NAME}+)(?!=)"
)
_AFTER_PACKAGE = re.compile(
    r"""([A-Za-z][\w.-]*)[ ]?(?:\[[^\]]*\])?["')\\ ]*[=~<>]=[ "'\\]*$""",
)
_ONLY_TESTED = re.compile(r"""(?:\s-[zn]|^\s*:)\s+["']?$""")
_RUNS_A_SCRIPT = re.compile(
    r"\w\.(?:sh|bash)\b|\|\s*(?:ba)?sh\b|(?:^|[\s;&(])(?:source|\.|make|eval|envsubst)\s|\$\{!"
)
_EXPORTS = re.compile(r"\bexport\s|\bset -\w*a|(?:^|[\s;&(])(?:source|\.|eval)\s|\$\{!")
_LONGEST_CHAIN = 10


class Value(NamedTuple):
    """A version as it is written, and the assignments that it passes through."""

    text: Text
    start: int
    end: int
    route: tuple[Assignment, ...] = ()

    def __str__(self) -> str:
        return self.text.content[self.start : self.end]


class _Use(NamedTuple):
    name: str
    at: int
    # False for `${{ env.V }}`, which is filled in before the shell starts.
    in_shell: bool = True


class Variables:
    """The variables of one script, and of the files that it sources."""

    def __init__(self, text: Text, files: Files, watched: PackageNames, depth: int = 0) -> None:
        self._text = text
        self._files = files
        self._watched = watched
        self._depth = depth
        self._sourced: dict[str, Variables] = {}
        self._users: dict[str, dict[tuple[str, int], list[_Use]] | None] = {}
        self._shared: dict[object, bool] = {}
        self._values: dict[tuple[str, int], list[Value | None]] = {}

    def values_at(self, offset: int) -> list[Value | None]:
        """What the text at an offset may stand for. None is a value that is not written out."""
        try:
            return self._expand(offset, 0)
        except CrowdedError:
            return []

    def filled_in(self, start: int, end: int) -> str:
        """A stretch of the text, with the likeliest value in place of each variable."""

        def value(use: re.Match[str]) -> str:
            with suppress(CrowdedError):
                for each in self._reaching(_Use(use[1], start + use.start()))[:1]:
                    return each.text.content[each.start : each.end].strip("\"'")
            return use[2] or ""

        return re.sub(r"\$\{?(\w+)(?::?-(\w+))?\}?", value, self._text.content[start:end])

    def is_run(self, offset: int) -> bool:
        """Whether a shell runs this text, where the rest of a YAML file is data."""
        return self._layout.scope_at(offset).is_shell

    def is_shared(self, value: Value, package: str) -> bool:
        """Whether changing a value could change anything but a package's version."""
        family = self._watched.family(package)
        return any(
            self._is_shared(each, family) or self._may_leak(each, package) for each in value.route
        )

    @cached_property
    def _layout(self) -> Layout:
        return Layout(self._text, self._source)

    def _source(self, written: str) -> Iterator[Assignment]:
        path = self._files.locate(written, self._text) if self._depth < 2 else None
        text = path and path != self._text.path and self._files.text(path)
        if not text:
            return
        if text.path not in self._sourced:
            self._sourced[text.path] = Variables(text, self._files, self._watched, self._depth + 1)
        other = self._sourced[text.path]
        scope = other._layout.scope_at(len(text.content))
        self._sourced |= other._sourced
        for name in scope.assignments:
            found, is_settled = scope.own(name, END - 1)
            for each in reversed(found):
                yield each._replace(
                    certain=EVERYWHERE if is_settled and each is found[-1] else NOWHERE
                )

    def _reaching(self, use: _Use) -> list[Assignment]:
        return self._layout.scope_at(use.at).reaching(use.name, use.at, in_shell=use.in_shell)

    def _expand(self, start: int, depth: int) -> list[Value | None]:
        content = self._text.content
        start += content.startswith(('"', "'"), start)
        if version := _VERSION.match(content, start):
            return [Value(self._text, *version.span())]
        expansion = _EXPANSION.match(content, start)
        if not expansion or depth > _LONGEST_CHAIN:
            return [None]
        name = next(filter(None, expansion.group("expression", "braced", "make", "bare")))
        values: list[Value | None] = []
        for each in self._reaching(_Use(name, start, not expansion["expression"])):
            values += self._assigned(each, depth)
        if expansion["default"]:
            # `${V:=1}` assigns too, so it is judged along with every other use of the name.
            assigns = "=" in content[expansion.end("braced") : expansion.start("default")]
            route = (Assignment(name, self._text, -1, -1, -1),) if assigns else ()
            defaults = self._expand(expansion.start("default"), depth + 1)
            values += (each and each._replace(route=each.route + route) for each in defaults)
        return list({each and each[:3]: each for each in values}.values())

    def _assigned(self, assignment: Assignment, depth: int) -> list[Value | None]:
        if assignment.key not in self._values:
            self._values[assignment.key] = []  # Ends a cycle.
            owner = self._sourced.get(assignment.text.path, self)
            self._values[assignment.key] = [
                each and each._replace(route=(*each.route, assignment))
                for each in owner._expand(assignment.start, depth + 1)
            ]
        return self._values[assignment.key]

    @cached_property
    def _uses(self) -> dict[str, list[_Use]]:
        uses: dict[str, list[_Use]] = {}
        for match in _USE.finditer(self._text.content):
            if not self._text.is_comment(match.start()):
                in_shell = match.lastgroup in ("shell", "passed")
                opening = self._text.content.rfind("${{", max(match.start() - 20, 0), match.start())
                at = match.start() if in_shell or opening < 0 else opening
                name = match[match.lastindex or 0]
                uses.setdefault(name, []).append(_Use(name, at, in_shell))
        return uses

    def _is_shared(self, assignment: Assignment, family: str, depth: int = 0) -> bool:
        key = assignment.key, assignment.name, family
        if key not in self._shared:
            self._shared[key] = False  # Ends a cycle.
            self._shared[key] = (
                depth > _LONGEST_CHAIN
                or any(self._is_foreign(use, family, depth) for use in self._uses_of(assignment))
                or self._is_used_elsewhere(assignment, family)
            )
        return self._shared[key]

    def _uses_of(self, assignment: Assignment) -> list[_Use]:
        uses = self._uses.get(assignment.name, [])
        if assignment.name not in self._users:
            self._users[assignment.name] = self._by_assignment(uses)
        users = self._users[assignment.name]
        return uses if users is None or assignment.start < 0 else users.get(assignment.key, [])

    def _by_assignment(self, uses: list[_Use]) -> dict[tuple[str, int], list[_Use]] | None:
        """None where any use may see any assignment."""
        users: dict[tuple[str, int], list[_Use]] = {}
        try:
            for use in uses:
                for each in self._reaching(use):
                    users.setdefault(each.key, []).append(use)
        except CrowdedError:
            return None
        return users if self._layout.is_understood else None

    def _is_foreign(self, use: _Use, family: str, depth: int) -> bool:
        if copy := self._copies.get(use.at):
            return self._is_shared(copy, family, depth + 1)
        command = command_at(self._text, use.at)
        package = _AFTER_PACKAGE.search(command.before[-120:])
        names = self._watched.find(package[1]) if package else ()
        if any(self._watched.family(each.name) == family for each in names):
            return False
        is_logged = command.is_prose and not re.search(r"\$\(|`", command.before)
        return not (is_logged or _ONLY_TESTED.search(command.before))

    @cached_property
    def _copies(self) -> dict[int, Assignment]:
        """The assignments that only pass another variable on, by the offset of that variable."""
        copies = {}
        for each in self._layout.assignments():
            start = each.start + self._text.content.startswith(('"', "'"), each.start)
            while each.text is self._text and (found := _EXPANSION.match(each.text.content, start)):
                copies[start] = each
                start = found.start("default") if found["default"] else END
        return copies

    def _is_used_elsewhere(self, assignment: Assignment, family: str) -> bool:
        """In the file that it is sourced from, or in another script that sources that file."""
        path = assignment.text.path
        if self._depth or (path == self._text.path and not self._layout.is_one_shell):
            return False
        for other in {path, *self._files.sourcing(path)} - {self._text.path}:
            text = self._files.text(other)
            if text and assignment.name in text.content:
                variables = Variables(text, self._files, self._watched, depth=2)
                if variables._is_shared(assignment._replace(start=-1), family):
                    return True
        return False

    def _may_leak(self, assignment: Assignment, package: str) -> bool:
        """Another script may read a variable such as VERSION from the environment."""
        words = {*package.split("-"), "cute"} - {"python", "nvidia", "kernels"}
        return self._hands_on and not any(word in assignment.name.lower() for word in words)

    @cached_property
    def _hands_on(self) -> bool:
        code = re.sub(r"(?m)^[ \t]*#.*", "", self._text.content)
        exports = not self._layout.is_one_shell or _EXPORTS.search(code)
        return bool(exports and _RUNS_A_SCRIPT.search(code))
