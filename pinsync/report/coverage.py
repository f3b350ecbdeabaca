"""What a check covered: the stacks that it judged, and how far each is proven."""

from collections.abc import Iterator, Sequence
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

_MOST_NAMED = 2
_NOTHING = "Nothing to judge: no manifest installs a kernel compiler, as far as pinsync can tell."


def coverage_fields(analysis: Analysis) -> dict[str, Any]:
    return {
        "stacks": [_fields(analysis, each) for each in _judged(analysis)],
        "unjudged": unjudged(analysis),
        "own_kernels": count_fields(own_inventory(analysis)),
    }


def coverage(analysis: Analysis, format: str, verbose: bool = False) -> str:
    """The last lines of a report for people: at most four, unless it is `verbose`."""
    lines = list(_in_full(analysis) if verbose else _in_brief(analysis))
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


def _in_brief(analysis: Analysis) -> Iterator[str]:
    judged, gaps = _judged(analysis), unjudged(analysis)
    last_line = []
    if gaps:
        rest = f"; and {len(gaps) - _MOST_NAMED} more" if gaps[_MOST_NAMED:] else ""
        last_line.append(f"Not judged: {'; '.join(gaps[:_MOST_NAMED])}{rest}")
    if judged:
        install, assessment = judged[0]
        yield _heading(analysis, judged[0], assessment.stack.flavour)
        yield f"  {_standing(analysis, install, assessment)}"
        if details := _details_held_back(analysis, judged):
            last_line.append(f"--verbose shows {'; '.join(details)}")
    yield from _own_kernels(analysis)
    if last_line:
        yield ". ".join(last_line)
    elif not judged:
        yield from _nothing_to_judge(analysis)


def _in_full(analysis: Analysis) -> Iterator[str]:
    judged, gaps = _judged(analysis), unjudged(analysis)
    members = analysis.project.knowledge.members
    for each in judged:
        install, assessment = each
        stack = assessment.stack
        yield _heading(analysis, each, stack.details(members))
        if stack.doubt:
            yield f"  {_doubt(analysis, install, assessment, most=None)}"
        if not _has_nothing_to_show(assessment):
            condition = "if the forecast holds: " if stack.doubt else ""
            yield f"  {condition}{_levels(analysis, assessment)}"
            yield from (f"  {source}" for source in _sources(analysis, assessment))
        if untried := assessment.untried:
            yield f"  not tried in this stack: {listed(members[name].title for name in untried)}"
        for uses in partly_broken(assessment, assessment.missing):
            yield f"  {summarize(uses, stack.packages)}"
    yield from _own_kernels(analysis)
    yield from (f"Not judged: {gap}" for gap in gaps)
    if not (judged or gaps):
        yield from _nothing_to_judge(analysis)


def _heading(analysis: Analysis, judged: AssessedStack, details: str) -> str:
    members, stack = analysis.project.knowledge.members, judged.assessment.stack
    core = " + ".join(f"{members[name].title} {v}" for name, v in stack.core.packages.items())
    about = "; ".join(filter(None, [details, stack.certainty]))
    return f"Judged {core} ({about}) in {judged.install.path}"


def _details_held_back(analysis: Analysis, judged: Sequence[AssessedStack]) -> list[str]:
    """Names what the brief report leaves out and a reader might want."""
    members, assessment = analysis.project.knowledge.members, judged[0].assessment
    details = []
    if others := judged[1:]:
        paths = listed(dict.fromkeys(each.install.path for each in others), _MOST_NAMED)
        details.append(f"{counted(len(others), 'more stack')}, in {paths}")
    if broken := partly_broken(assessment, assessment.missing):
        titles = listed(members[str(uses[0].member)].title for uses in broken)
        details.append(f"broken parts of {titles}")
    if untried := assessment.untried:
        details.append(counted(len(untried), "untried package"))
    return details


def _own_kernels(analysis: Analysis) -> Iterator[str]:
    if kernels := own_inventory(analysis):
        yield f"Own kernels: {count_text(kernels)} proven; `pinsync kernels` lists them"


def _nothing_to_judge(analysis: Analysis) -> Iterator[str]:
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


def _standing(analysis: Analysis, install: Install, assessment: Assessment) -> str:
    """How far a stack is proven, in one line."""
    if _has_nothing_to_show(assessment):
        return _doubt(analysis, install, assessment, _MOST_NAMED)
    levels = _levels(analysis, assessment)
    if assessment.is_sound and "unknown" in map(assessment.verdict, analysis.judge.targets):
        return f"{levels}; run `pinsync verify`"
    if _index_can_tell(analysis, install, assessment):
        return f"{levels}; `pinsync check --online` tests the forecast"
    return f"{levels}, if the forecast holds" if assessment.stack.doubt else levels


def _has_nothing_to_show(assessment: Assessment) -> bool:
    """Of a stack that may not be installed at all, only faults are said."""
    return assessment.is_sound and assessment.stack.may_have_another_core


def _index_can_tell(analysis: Analysis, install: Install, assessment: Assessment) -> bool:
    stack = assessment.stack
    if stack.doubt is None or analysis.settings.online:
        return False
    return bool(set(stack.doubt.unseen).difference(install.beyond_lists, stack.unread))


def _doubt(analysis: Analysis, install: Install, assessment: Assessment, most: int | None) -> str:
    """Such as "transformers could change DSL"."""
    doubt, members = assessment.stack.doubt, analysis.project.knowledge.members
    assert doubt
    present = {*assessment.stack.packages, *assessment.stack.unread}
    changed = listed((members[name].title for name in doubt.members if name in present), most)
    added = listed((members[name].title for name in doubt.members if name not in present), most)
    effects = filter(None, [changed and f"change {changed}", added and f"add {added}"])
    said = f"{listed(doubt.unseen, most)} could {' or '.join(effects)}"
    if _index_can_tell(analysis, install, assessment):
        return f"{said}; `pinsync check --online` can tell"
    return said


def _levels(analysis: Analysis, assessment: Assessment) -> str:
    """Such as "ran on sm_90; compiled for sm_100"."""
    by_verdict: dict[str, list[str]] = {}
    for target in analysis.judge.targets:
        by_verdict.setdefault(assessment.verdict(target), []).append(target)
    words = {
        "ran": "ran on",
        "compiled": "compiled for",
        "failed": "a known defect on" if assessment.is_sound else "failed on",
        "unknown": "no evidence for",
    }
    return "; ".join(f"{words[v]} {', '.join(by_verdict[v])}" for v in words if v in by_verdict)


def _sources(analysis: Analysis, assessment: Assessment) -> list[str]:
    records = [] if assessment.blocking else assessment.proofs[BUILT_IN].records.values()
    return list(dict.fromkeys(_source(analysis, assessment, record) for record in records))


def _source(analysis: Analysis, assessment: Assessment, record: Record) -> str:
    conditions, stack = record.conditions, assessment.stack
    members = analysis.project.knowledge.members
    whose = "this repository's" if analysis.project.evidence.is_own(record) else "pinsync's"
    others = [
        f"{members[name].title} {version}"
        for name, version in conditions.packages
        if stack.packages.get(name, version) != version and members[name].cases
    ]
    machine = f" on {conditions.machine}" if conditions.machine else ""
    return f"{whose} evidence, made{machine} with {listed([f'torch {conditions.torch}', *others])}"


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
