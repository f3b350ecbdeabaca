"""Findings about names that code uses and a stack lacks."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import groupby
from typing import NamedTuple

from pinsync.judge.assess import Assessment
from pinsync.judge.missing_names import MissingName, NameJudge, unjudged
from pinsync.model.findings import Finding, Location, Related, Severity
from pinsync.model.stack import Stack
from pinsync.model.text import counted
from pinsync.repository.code.scan import Code
from pinsync.rules.analysis import Analysis

_RULE = "missing-name"
_MOST_SHOWN = 5


class _Gravity(NamedTuple):
    severity: Severity
    reason: str
    # Whether a change, to the pins or to the code, is what breaks the use.
    is_caused: bool = False


def names_of(analysis: Analysis) -> Iterator[Finding]:
    """Each use is reported once, with the first stack in which it is gravest."""
    assessed, names, found = analysis.assessed, analysis.judge.names, dict[object, Finding]()
    for install in assessed.code_owners.packages:
        assessments = assessed.of(install).assessments
        top = max(assessments, key=lambda each: each.stack.core, default=None)
        for assessment in assessments:
            ceiling = top if top and analysis.settings.policy == "range" else assessment
            for about, finding in _findings(assessment, ceiling, names):
                if about not in found or finding.severity < found[about].severity:
                    found[about] = finding
    yield from _folded(found.values(), names)
    if assessed.leading:
        yield from unread_code(analysis.project.code)


def _findings(
    assessment: Assessment, ceiling: Assessment, names: NameJudge
) -> Iterator[tuple[object, Finding]]:
    """`ceiling` is the top of a library's range; for pins it is the stack itself."""
    stack, code = assessment.stack, names.code
    lost, at_top = set(assessment.blocking_names), {each.key for each in ceiling.missing}
    for each in (each for each in assessment.missing if each.location):
        is_at_top = each.key in at_top
        gravity = _gravity(each, each in lost or (is_at_top and names.is_new(each)), is_at_top)
        yield each.key, _in_repository(each, stack.packages, code, gravity)
    # The repository cannot repair a member, so only a change gets a warning for a part of one.
    for uses in partly_broken(assessment, assessment.lost_names):
        finding = _in_member(uses, stack, code)
        yield finding.message, finding
    for package in unjudged(stack.packages, code):
        release = f"{package} {stack.packages[package]}"
        message = f"the names that the code uses were not judged: there is no table of {release}"
        remedy = "run `pinsync verify`, which makes the table and keeps it in the cache"
        yield release, Finding(_RULE, "warning", _place(stack, package), message, remedy)


def partly_broken(
    assessment: Assessment, missing: Sequence[MissingName]
) -> list[list[MissingName]]:
    """The uses of each member that still imports. A stack that has to go anyway has none."""
    uses = (each for each in missing if each.member and not assessment.blocking)
    groups = (list(group) for _, group in groupby(uses, lambda each: each.member))
    return [group for group in groups if not group[0].at_import]


def broken_members(assessment: Assessment, code: Code) -> Iterator[Finding]:
    fatal = (each for each in assessment.blocking_names if each.member)
    for _, uses in groupby(fatal, lambda each: each.member):
        yield _in_member(list(uses), assessment.stack, code)


def lost_names(assessment: Assessment, names: NameJudge) -> Iterator[Finding]:
    packages = assessment.stack.packages
    lost = (each for each in assessment.blocking_names if each.location)
    found = (_in_repository(e, packages, names.code, _gravity(e, True, True)) for e in lost)
    return _folded(found, names)


def _folded(findings: Iterable[Finding], names: NameJudge) -> Iterator[Finding]:
    """Many uses of one name make one finding. An ignored one stays apart, for its ignore."""
    groups: dict[object, list[Finding]] = {}
    for each in findings:
        apart = each.location if names.is_ignored(each.location) else None
        key = each.message, each.severity, each.is_new, apart
        groups.setdefault(key, []).append(each)
    for first, *others in groups.values():
        places = [each.location for each in others if each.location]
        if len(places) < _MOST_SHOWN:
            yield from (first, *others)
            continue
        files = counted(len({place.path for place in places}), "file")
        yield first._replace(
            related=tuple(Related(place, "and here") for place in places),
            notes=(*first.notes, f"there are {len(places)} more uses, in {files}"),
        )


def unread_code(code: Code, *, thorough: bool = False) -> Iterator[Finding]:
    for location, problem in code.unread(thorough=thorough):
        message = f"the names in this file were not judged: {problem}"
        remedy = "repair it, run pinsync with a Python that can parse it, or add it to `exclude`"
        yield Finding("unreadable", "warning", location, message, remedy)


def _describe(missing: MissingName, packages: Mapping[str, str]) -> str:
    release = f"{missing.package} {packages[missing.package]}"
    if missing.objection:
        return f"in {release}, `{missing.name}` {missing.objection}"
    return f"{release} has no `{missing.name}`"


def _gravity(missing: MissingName, is_caused: bool, is_missing_at_top: bool) -> _Gravity:
    if is_caused:
        return _Gravity("error", f"this change is what breaks {missing.location}", is_caused=True)
    # A library may keep a module for newer releases, and import it only where it finds one.
    if not is_missing_at_top:
        reason = "the top of the range has it, so this code needs more than the floor"
        return _Gravity("warning", reason)
    if missing.at_import:
        return _Gravity("error", "this line runs whenever the file is imported")
    return _Gravity("warning", "it fails only if this line is reached")


def _in_repository(
    missing: MissingName, packages: Mapping[str, str], code: Code, gravity: _Gravity
) -> Finding:
    if missing.objection:
        remedy = "change the call"
    elif missing.replacement:
        remedy = f"use `{missing.replacement}`, its likely replacement"
    else:
        remedy = "guard it with `hasattr`"
    return Finding(
        _RULE,
        gravity.severity,
        missing.location,
        _describe(missing, packages),
        f"{remedy}, or pin a release in which it works",
        notes=(_where_it_works(missing, code), gravity.reason),
        is_new=gravity.is_caused or None,
    )


def _in_member(uses: Sequence[MissingName], stack: Stack, code: Code) -> Finding:
    first, member = uses[0], uses[0].member or ""
    notes = [
        f"{each.member_file} uses `{each.name}`; {_where_it_works(each, code)}"
        for each in uses[:_MOST_SHOWN]
    ]
    remedy = f"move {member} and {first.package} to releases that suit each other"
    return Finding(
        _RULE,
        "error" if first.at_import else "warning",
        _place(stack, member),
        summarize(uses, stack.packages),
        remedy if first.at_import else f"nothing, if that code is not used here; else {remedy}",
        notes=tuple(notes),
    )


def summarize(uses: Sequence[MissingName], packages: Mapping[str, str]) -> str:
    """One line about the first of some uses, and how many others there are."""
    first, others = uses[0], len({each.name for each in uses}) - 1
    release = first.member and f"{first.member} {packages[first.member]}"
    effect = f"{release} does not import" if first.at_import else f"a part of {release} cannot run"
    more = f" (and {counted(others, 'more name')})" if others else ""
    return f"{first.location or effect}: {_describe(first, packages)}{more}"


def _place(stack: Stack, member: str) -> Location | None:
    return stack.origins[member].location if member in stack.origins else None


def _where_it_works(missing: MissingName, code: Code) -> str:
    """Such as "4.4.0 to 4.5.3 and 4.9.0"."""
    known = code.tables.releases(missing.name.partition(".")[0])
    runs = [list(run) for works, run in groupby(known, missing.having.__contains__) if works]
    spans = " and ".join(run[0] + (f" to {run[-1]}" if run[1:] else "") for run in runs)
    return f"it works in {missing.package} {spans}"
