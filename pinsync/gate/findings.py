"""The gate: all of `check`'s findings, with those about the change."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from pinsync.gate.base import Base
from pinsync.gate.bumps import pin_findings
from pinsync.gate.floor import Floor, Weakening
from pinsync.gate.stacks import StackChange
from pinsync.model.findings import Finding, Location, Severity
from pinsync.repository.project import Project
from pinsync.repository.settings.load import OWN_FILE, PYPROJECT
from pinsync.rules.analysis import Analysis
from pinsync.rules.catalogue import LACK_OF_PROOF
from pinsync.rules.run import findings_of

if TYPE_CHECKING:
    from pinsync.gate.change import Change

_AGAINST_A_STACK = ("known-bad", "failed-pair")


def on_the_floor(project: Project, base: Base) -> tuple[Project, list[Weakening]]:
    """A change that both moves the stack and weakens the settings is judged by the base's."""
    floor = Floor(project, base)
    weakenings = floor.weakenings()
    if not weakenings:
        return project, []
    from pinsync.edits.pin import reread

    strict = reread(project._replace(settings=floor.settings()))._replace(evidence=project.evidence)
    if StackChange(strict, base).moves:
        return strict, weakenings
    return project, [each for each in weakenings if not each.was_a_default]


def gate_findings(stacks: StackChange, change: "Change | None") -> list[Finding]:
    """`change` is needed where the repository has probes. What it alone can tell is marked new."""
    about_change = [*pin_findings(stacks), *stacks.findings()]
    if change:
        about_change += _about_cases(change)
    marked = [each._replace(is_new=True) for each in about_change]
    findings = findings_of(stacks.after, marked)
    if change:
        from pinsync.gate.settled import without_settled

        findings = without_settled(findings, change.of_own_probes)
    findings = _without_repeats(findings)
    if stacks.brings_a_broken_stack:
        return [_as_new(each) if _is_against_a_stack(each) else each for each in findings]
    return findings


def weakened_proof(
    stacks: StackChange, weakenings: Sequence[Weakening], *, is_blocked: bool
) -> Iterator[Finding]:
    """`is_blocked` says whether the change has an error by what the base demanded."""
    analysis = stacks.after
    for weakening in weakenings:
        if not stacks.moves:
            message, is_error = f"this change {weakening.deed}", False
            remedy = "nothing, if that is meant"
        else:
            message = f"this change moves the stack and also {weakening.deed}"
            is_error = is_blocked or not weakening.can_be_undone
            remedy = "it is judged by what the base demanded; weaken that in a change of its own"
        location = weakening.location or _settings_file(analysis)
        severity: Severity = "error" if is_error else "warning"
        finding = Finding("weakened-proof", severity, location, message, remedy, is_new=True)
        # A new ignore must not hide itself.
        if weakening.is_an_ignore or not analysis.ignores.cover(finding):
            yield finding


def _about_cases(change: "Change") -> Iterator[Finding]:
    from pinsync.gate.cases import setback_findings
    from pinsync.gate.kernels import kernel_findings

    project = change.analysis.project
    for comparison in change.of_own_probes:
        yield from setback_findings(project, comparison)
        yield from kernel_findings(project.code, comparison, change.subject.edited)


def _without_repeats(findings: Sequence[Finding]) -> list[Finding]:
    """An unproven bump says all that the finding beneath it does, unless that is graver."""
    said = {(each.location, each.severity) for each in findings if each.rule == "unproven-bump"}
    return [
        each
        for each in findings
        if each.rule not in LACK_OF_PROOF
        or said.isdisjoint([(each.location, "error"), (each.location, each.severity)])
    ]


def _is_against_a_stack(finding: Finding) -> bool:
    return finding.rule in _AGAINST_A_STACK and finding.is_new is None


def _as_new(finding: Finding) -> Finding:
    return finding._replace(is_new=True)


def _settings_file(analysis: Analysis) -> Location | None:
    present = (name for name in (OWN_FILE, PYPROJECT) if (analysis.project.root / name).is_file())
    return next((Location(name, 1) for name in present), None)
