"""Findings that the repository has chosen to live with, inline or in its settings."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from pinsync.model.findings import Finding, Location
from pinsync.repository.manifests.globs import Globs
from pinsync.repository.project import Project
from pinsync.rules.catalogue import BASE_RULES, RULES

_EXAMPLE = "# pinsync: ignore[drift] REASON"


class _Ignore(NamedTuple):
    # Empty means every rule.
    rules: tuple[str, ...]
    reason: str
    location: Location
    # An inline ignore has lines. A configured one has paths, or neither to match everywhere.
    lines: range | None = None
    paths: Globs | None = None

    @property
    def fault(self) -> str | None:
        for rule in self.rules:
            if rule not in RULES:
                from difflib import get_close_matches

                nearest = get_close_matches(rule, list(RULES), n=1, cutoff=0)[0]
                return f"there is no rule {rule!r}; did you mean {nearest!r}?"
        return None if self.reason else "this ignore gives no reason"

    def matches(self, rule: str, location: Location | None) -> bool:
        if self.rules and rule not in self.rules:
            return False
        if self.lines is not None:
            return location is not None and location.line in self.lines
        return self.paths is None or (location is not None and location.path in self.paths)


class Ignores:
    """All the ignores of a repository."""

    def __init__(self, project: Project) -> None:
        configured = [
            _Ignore(
                (rule,) if rule else (), reason, location, paths=Globs([path]) if path else None
            )
            for rule, path, reason, location in project.settings.ignores
        ]
        inline = [
            _Ignore(*ignore)
            for manifest in project.repository.manifests.values()
            for ignore in manifest.ignores
        ]
        inline += (_Ignore(*ignore) for ignore in project.code.ignores)
        inline = [each for each in inline if each.location not in project.settings.void_ignores]
        # A setup.py can be both a manifest and code.
        self._all = list(dict.fromkeys(configured + inline))
        # Configured ones are under None.
        self._by_path: dict[str | None, list[_Ignore]] = {}
        for ignore in self._all:
            if not ignore.fault:
                path = None if ignore.lines is None else ignore.location.path
                self._by_path.setdefault(path, []).append(ignore)

    def cover(self, finding: Finding) -> bool:
        return self.silence(finding.rule, finding.location)

    def silence(self, rule: str, location: Location | None) -> bool:
        return bool(self._matching(rule, location))

    def apply(self, findings: Iterable[Finding]) -> Iterator[Finding]:
        """The findings that no ignore covers, and those about the ignores themselves."""
        used: set[_Ignore] = set()
        for finding in findings:
            matching = self._matching(finding.rule, finding.location)
            used.update(matching)
            if not matching:
                yield finding
        for ignore in self._all:
            if fault := ignore.fault:
                remedy = f"write it like `{_EXAMPLE}`; until then it has no effect"
                yield Finding("bad-ignore", "error", ignore.location, fault, remedy)
            elif ignore not in used and BASE_RULES.keys().isdisjoint(ignore.rules):
                message = "this ignore matches no finding"
                yield Finding("unused-ignore", "warning", ignore.location, message, "remove it")

    def _matching(self, rule: str, location: Location | None) -> list[_Ignore]:
        inline = self._by_path.get(location.path, []) if location else []
        return [i for i in (*self._by_path.get(None, ()), *inline) if i.matches(rule, location)]
