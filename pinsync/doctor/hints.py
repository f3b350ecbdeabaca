"""What a traceback says about a version that the report leaves to be guessed."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.version import Version

from pinsync.knowledge.names import PACKAGE_OF, NameTables
from pinsync.knowledge.shipped import Knowledge, KnownBad
from pinsync.model.findings import Location
from pinsync.model.pair import FA4
from pinsync.model.stack import Stack
from pinsync.stacks.paste_text import Paste

PACKAGE_OF_USER = {**PACKAGE_OF, "flash_attn": FA4, "flashinfer": "flashinfer-python"}


class Hint(NamedTuple):
    """A release that explains an error, where the one that an installer gives today does not."""

    name: str
    version: str
    location: Location


def hints_from(paste: Paste, stack: Stack, knowledge: Knowledge) -> list[Hint]:
    """For each package, the newest such release that the certain packages admit."""
    guesses = _Guesses(paste, stack, knowledge)
    hints: dict[str, Hint] = {}
    for hint in (*guesses.by_symptoms(), *guesses.by_missing_names()):
        hints.setdefault(hint.name, hint)
    return list(hints.values())


def may_be_the_cause(entry: KnownBad, paste: Paste, line: int) -> bool:
    """By all but versions. Another package's code can miss the same name."""
    users = (each.user for each in paste.missing if each.location.line == line and each.user)
    is_its_code = all(PACKAGE_OF_USER.get(user) in entry.packages for user in users)
    return is_its_code and (not paste.targets or entry.holds_on(paste.targets))


class _Guesses:
    def __init__(self, paste: Paste, stack: Stack, knowledge: Knowledge) -> None:
        self._paste = paste
        self._stack = stack
        self._knowledge = knowledge
        self._guessed = {name for name, each in stack.origins.items() if each.how == "forecast"}

    def by_symptoms(self) -> Iterator[Hint]:
        entries = [entry for entry in self._knowledge.entries if entry.symptom and entry.measured]
        explained = {entry.symptom for entry in entries if not self._misfits(entry)}
        for entry in entries:
            location, misfits = self._paste.find(entry.symptom), self._misfits(entry)
            is_open = entry.symptom not in explained and misfits.keys() <= self._guessed
            if location and is_open and may_be_the_cause(entry, self._paste, location.line):
                found = {n: list(limit.filter(self._admitted(n))) for n, limit in misfits.items()}
                if all(found.values()):
                    yield from (Hint(name, each[-1], location) for name, each in found.items())
                    return

    def by_missing_names(self) -> Iterator[Hint]:
        tables = NameTables()
        for missing in self._paste.missing:
            root = missing.name.partition(".")[0]
            name = PACKAGE_OF.get(root, "")
            release = tables.release(root, self._stack.packages) if name in self._guessed else None
            if release and release.has(missing.name):
                for version in reversed(self._admitted(name)):
                    other = tables.release(root, {name: version})
                    if other and other.has(missing.name) is False:
                        yield Hint(name, version, missing.location)
                        break

    def _misfits(self, entry: KnownBad) -> Mapping[str, SpecifierSet]:
        versions = self._stack.packages
        return {
            n: s for n, s in entry.packages.items() if n not in versions or versions[n] not in s
        }

    def _admitted(self, name: str) -> list[str]:
        """Oldest first, the releases that go with every version that is no guess."""
        certain = {n: v for n, v in self._stack.packages.items() if n not in self._guessed}
        certain |= {each.name: each.release for each in self._paste.listed if each.release}
        asked = [need for other in certain.items() for need in self._needs(*other)]
        admitted = []
        for version in map(str, self._knowledge.versions(name)):
            versions = certain | {name: version}
            needs = (*(need for need in asked if need.name == name), *self._needs(name, version))
            if all(_is_met(need, versions) for need in needs):
                admitted.append(version)
        return admitted

    def _needs(self, name: str, version: str) -> list[Requirement]:
        needs = map(Requirement, self._knowledge.releases(name).get(version, ()))
        return [need for need in needs if not need.marker]


def _is_met(need: Requirement, versions: Mapping[str, str]) -> bool:
    version = versions.get(need.name)
    return version is None or need.specifier.contains(Version(version), prereleases=True)
