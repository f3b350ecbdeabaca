"""What the evidence proves for one install: a record counts only where its conditions hold."""

from collections.abc import Iterator
from typing import Literal, NamedTuple

from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name
from packaging.version import Version

from pinsync.evidence.lookup import proof_level
from pinsync.evidence.model import BUILT_IN, CaseResult, Record
from pinsync.installs import MEMBERS
from pinsync.manifests.draft import parse_requirement
from pinsync.pair import FA4, Pair
from pinsync.project import Project
from pinsync.rules.offline import Outlook

Level = Literal["unknown", "compiled", "ran"]
LEVELS: tuple[Level, ...] = ("unknown", "compiled", "ran")


class Failure(NamedTuple):
    record: Record
    case: str
    result: CaseResult
    # Why it may not touch this repository; empty where it does.
    doubt: str = ""


class Proof(NamedTuple):
    # By target.
    levels: dict[str, Level]
    failures: list[Failure]
    # By target, why records that come close do not count.
    near_misses: dict[str, list[str]]


def prove(
    project: Project, outlook: Outlook, pair: Pair, suite: str = BUILT_IN, source: str | None = None
) -> Proof:
    """Judge the records of one suite. With `source`, only those of that digest count."""
    proof = Proof({}, [], {})
    wanted = _wanted(project, outlook)
    for record in project.evidence.records(pair):
        conditions = record.conditions
        if conditions.suite != suite or source not in (None, conditions.source):
            continue
        mismatches = dict(_mismatches(record, outlook, wanted))
        failures = list(_failures(project, record, outlook, wanted, mismatches))
        proof.failures.extend(failures)
        level, target = proof_level(record), conditions.target
        if level == "unknown" or any(not failure.doubt for failure in failures):
            continue
        if mismatches:
            proof.near_misses.setdefault(target, []).append(" and ".join(mismatches.values()))
        else:
            proof.levels[target] = max(level, proof.levels.get(target, level), key=LEVELS.index)
    return proof


def _wanted(project: Project, outlook: Outlook) -> dict[str, SpecifierSet]:
    """What the install and `with` say about the packages beside the pair."""
    install = outlook.install
    names = {each.name for each in install.declarations if not each.name.startswith(MEMBERS)}
    wanted = {name: install.specifier(name) for name in names}
    for text in project.settings.with_requirements:
        try:
            requirement = parse_requirement(text)
        except ValueError:
            continue  # The resolver, which installs it, says what is wrong.
        name = canonicalize_name(requirement.name)
        wanted[name] = wanted.get(name, SpecifierSet()) & requirement.specifier
    return wanted


def _uses_fa4(outlook: Outlook, wanted: dict[str, SpecifierSet]) -> bool:
    install = outlook.install
    is_published = not any(each.url for each in install.named(FA4))
    is_from_with = FA4 in wanted and all(each.name != FA4 for each in install.declarations)
    return is_from_with or (is_published and install.asks_for(FA4))


def _mismatches(
    record: Record, outlook: Outlook, wanted: dict[str, SpecifierSet]
) -> Iterator[tuple[str, str]]:
    conditions = record.conditions
    if conditions.cuda != outlook.install.cuda:
        yield "cuda", f"{conditions.cuda} (not {outlook.install.cuda})"
    for name, version in conditions.packages:
        if name in wanted and not wanted[name].contains(version, prereleases=True):
            yield name, f"{name} {version} (not {wanted[name]})"
    lacks_fa4 = conditions.suite == BUILT_IN and FA4 not in conditions.versions
    if lacks_fa4 and _uses_fa4(outlook, wanted):
        yield FA4, f"no {FA4}"


def _failures(
    project: Project,
    record: Record,
    outlook: Outlook,
    wanted: dict[str, SpecifierSet],
    mismatches: dict[str, str],
) -> Iterator[Failure]:
    conditions = record.conditions
    if conditions.target not in targets_of(project) or mismatches.keys() - {FA4}:
        return
    for case, result in record.failures.items():
        needs_fa4 = conditions.suite == BUILT_IN and "fa4" in case.split("/")[:2]
        if not needs_fa4:
            yield Failure(record, case, result)
        elif FA4 not in mismatches:
            yield Failure(record, case, result, _doubt(project, record, outlook, wanted))


def _doubt(
    project: Project, record: Record, outlook: Outlook, wanted: dict[str, SpecifierSet]
) -> str:
    if not _uses_fa4(outlook, wanted):
        return f"it needs {FA4}, which is not declared here"
    tried = Version(record.conditions.versions[FA4])
    likely = outlook.release_beside(FA4, record.conditions.pair)
    is_newer = likely and likely > tried and wanted[FA4].contains(likely, prereleases=True)
    if is_newer and project.settings.policy == "exact":
        return f"it was with {FA4} {tried}, and an installer would pick {likely}"
    return ""


def targets_of(project: Project) -> tuple[str, ...]:
    return tuple(dict.fromkeys((*project.settings.targets, *project.settings.require)))
