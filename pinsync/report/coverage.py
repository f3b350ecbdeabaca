"""What a check covered: the stacks that it judged, and how far each is proven."""

from collections.abc import Iterator
from typing import Any

from pinsync.evidence.model import BUILT_IN, Record
from pinsync.judge.assess import Assessment
from pinsync.model.text import counted, listed, markdown_block, one_line
from pinsync.report.kernels import count_fields, count_text
from pinsync.repository.installs import Install
from pinsync.repository.manifests.draft import name_of
from pinsync.rules.analysis import Analysis
from pinsync.rules.assessed import AssessedStack
from pinsync.rules.kernels import own_inventory
from pinsync.rules.name_findings import partly_broken, summarize
from pinsync.rules.scripts import unjudged_commands
from pinsync.rules.unreadable import unread_others

_MOST_STACKS = 3
_NOTHING = "Nothing to judge: no manifest installs a kernel compiler, as far as pinsync can tell."


def coverage_fields(analysis: Analysis) -> dict[str, Any]:
    return {
        "stacks": [_fields(analysis, each) for each in _judged(analysis)],
        "unjudged": unjudged(analysis),
        "own_kernels": count_fields(own_inventory(analysis)),
    }


def coverage(analysis: Analysis, format: str) -> str:
    """The last lines of a report for people."""
    lines = list(_lines(analysis))
    if format == "markdown":
        return markdown_block("\n".join(map(one_line, lines))) + "\n"
    if format == "github":
        message = "%0A".join(one_line(line).replace("%", "%25") for line in lines)
        return f"::notice title=pinsync::{message}\n"
    return "".join(f"{one_line(line)}\n" for line in lines)


def _judged(analysis: Analysis) -> list[AssessedStack]:
    assessed = analysis.assessed
    stacks = dict.fromkeys([*assessed.shipped, *assessed.stacks])
    return [each for each in stacks if not each.assessment.stack.is_open]


def _lines(analysis: Analysis) -> Iterator[str]:
    judged, gaps, members = (
        _judged(analysis),
        unjudged(analysis),
        analysis.project.knowledge.members,
    )
    for install, assessment in judged[:_MOST_STACKS]:
        stack = assessment.stack
        pair = " + ".join(f"{members[n].title} {v}" for n, v in stack.core.packages.items())
        details = f"{stack.details(members)}; {stack.certainty}"
        yield f"Judged {pair} ({details}) in {install.path}"
        yield from (f"  {line}" for line in _standing(analysis, install, assessment))
        if untried := assessment.untried:
            yield f"  not tried in this stack: {', '.join(members[n].title for n in untried)}"
        broken = partly_broken(assessment, assessment.missing)
        if broken[1:]:
            names = ", ".join(members[str(uses[0].member)].title for uses in broken)
            yield f"  parts of {names} use names that this stack lacks; --format json lists them"
        elif broken:
            yield f"  {summarize(broken[0], stack.packages)}"
    if more := len(judged[_MOST_STACKS:]):
        yield f"Judged {counted(more, 'more stack')}; --format json lists them all"
    if kernels := own_inventory(analysis):
        yield f"Own kernels: {count_text(kernels)} proven; `pinsync kernels` lists them"
    if gaps:
        rest = f"; and {len(gaps) - 2} more" if gaps[2:] else ""
        yield f"Not judged: {'; '.join(gaps[:2])}{rest}"
    elif not judged:
        yield _NOTHING
        if not analysis.settings.online and _has_unfollowed_dependencies(analysis):
            yield "  other dependencies may bring one; `pinsync check --online` follows them all"


def _has_unfollowed_dependencies(analysis: Analysis) -> bool:
    followed = analysis.project.knowledge.followed
    for manifest in analysis.manifests.values():
        for section, lines in manifest.listed.items():
            if section != "build" and any(name_of(line) not in followed for line in lines):
                return True
    return False


def _standing(analysis: Analysis, install: Install, assessment: Assessment) -> Iterator[str]:
    """How far a stack is proven. Of one that may not be installed at all, only faults are said."""
    doubt, members = assessment.stack.doubt, analysis.project.knowledge.members
    if doubt is None:
        yield _levels(analysis, assessment)
        return
    present = {*assessment.stack.packages, *assessment.stack.unread}
    changed = listed(members[name].title for name in doubt.members if name in present)
    added = listed(members[name].title for name in doubt.members if name not in present)
    effects = filter(None, [changed and f"change {changed}", added and f"add {added}"])
    on_the_index = set(doubt.unseen).difference(install.beyond_lists, assessment.stack.unread)
    can_be_resolved = on_the_index and not analysis.settings.online
    advice = "; `pinsync check --online` can tell" if can_be_resolved else ""
    yield f"{listed(doubt.unseen, 2)} could {' or '.join(effects)}{advice}"
    if not assessment.is_sound or not assessment.stack.may_have_another_core:
        yield f"if the forecast holds: {_levels(analysis, assessment)}"


def _levels(analysis: Analysis, assessment: Assessment) -> str:
    """Such as "ran on sm_90; compiled for sm_100 (shipped evidence: x86_64, torch 2.11.0)"."""
    by_verdict: dict[str, list[str]] = {}
    for target in analysis.judge.targets:
        by_verdict.setdefault(assessment.verdict(target), []).append(target)
    words = {
        "ran": "ran on",
        "compiled": "compiled for",
        "failed": "a known defect on" if assessment.is_sound else "failed on",
        "unknown": "no evidence for",
    }
    levels = (f"{words[v]} {', '.join(by_verdict[v])}" for v in words if v in by_verdict)
    records = [] if assessment.blocking else assessment.proofs[BUILT_IN].records.values()
    sources = dict.fromkeys(_source(analysis, assessment, record) for record in records)
    return "; ".join(levels) + (f" ({'; '.join(sources)})" if sources else "")


def _source(analysis: Analysis, assessment: Assessment, record: Record) -> str:
    conditions, stack = record.conditions, assessment.stack
    members = analysis.project.knowledge.members
    whose = "this repository's" if analysis.project.evidence.is_own(record) else "pinsync's"
    others = [
        f"{members[name].title} {version}"
        for name, version in conditions.packages
        if stack.packages.get(name, version) != version and members[name].cases
    ]
    where = [conditions.machine or "an unrecorded machine", f"torch {conditions.torch}"]
    return f"{whose} evidence: {', '.join([*where, *others])}"


def unjudged(analysis: Analysis) -> list[str]:
    """What was seen and could not be judged, each with its reason."""
    gaps = [
        f"{name} in {install.path}, as {why}"
        for install, assessment in analysis.assessed.stacks
        for name, why in assessment.stack.unread.items()
    ]
    for install, _, clash in analysis.assessed.installs:
        if clash and not install.is_optional:
            gaps.append(f"{install.path}, which cannot be installed")
        elif clash and (added := install.declarations[-1]).role == "override":
            gaps.append(f"{added} in {added.location}, which would move the root's pins")
        if conflict := analysis.assessed.forecast(install).unresolved:
            gaps.append(f"all the dependencies of {_place(install)}, as {conflict}")
    for _, step in unjudged_commands(analysis):
        gaps.append(f"{step.location}, as pinsync does not know what {step.unknown_option} does")
    gaps += (f"{each.location}, as {each.message}" for each in unread_others(analysis))
    return list(dict.fromkeys(gaps))


def _place(install: Install) -> str:
    return f"{install.path} ({install.section})" if install.section else install.path


def _fields(analysis: Analysis, judged: AssessedStack) -> dict[str, Any]:
    install, assessment = judged
    stack, evidence = assessment.stack, analysis.project.evidence
    return {
        "packages": dict(stack.packages),
        "cuda": stack.cuda,
        "machine": stack.machine,
        "targets": {target: assessment.verdict(target) for target in analysis.judge.targets},
        "path": install.path,
        "section": install.section,
        "certainty": stack.certainty,
        "unseen": list(stack.doubt.unseen) if stack.doubt else [],
        "origins": {name: origin.how for name, origin in stack.origins.items()},
        "sound": assessment.is_sound and not any(each.at_import for each in assessment.missing),
        "proven": assessment.is_proven and not stack.doubt,
        "untried": assessment.untried,
        "missing_in_members": [
            {"package": each.member, "path": each.member_file, "name": each.name}
            for each in assessment.missing
            if each.member
        ],
        "evidence": {
            target: {
                "own": evidence.is_own(record),
                "machine": record.conditions.machine or None,
                "torch": record.conditions.torch,
            }
            for target, record in assessment.proofs[BUILT_IN].records.items()
        },
    }
