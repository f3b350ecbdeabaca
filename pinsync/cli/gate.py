"""`pinsync check --base`. Most changes compile nothing, so each step imports what it needs."""

from argparse import Namespace
from collections.abc import Sequence
from contextlib import suppress
from typing import TYPE_CHECKING

from pinsync.gate.base import Base, with_shared_evidence
from pinsync.gate.findings import gate_findings, on_the_floor, weakened_proof
from pinsync.gate.floor import Weakening
from pinsync.gate.novelty import with_novelty
from pinsync.gate.stacks import StackChange
from pinsync.model.errors import InputError
from pinsync.model.findings import Finding
from pinsync.report.check import Extras
from pinsync.repository.project import Project
from pinsync.rules.analysis import Analysis

if TYPE_CHECKING:
    from pinsync.gate.change import Change
    from pinsync.verify.results import Result


def judge_change(
    arguments: Namespace, project: Project, base: Base, extras: Extras
) -> tuple[Analysis, list[Finding]]:
    if not (arguments.verify or arguments.evidence):
        project = with_shared_evidence(project)
    project, weakenings = on_the_floor(project, base)
    stacks = StackChange(project, base)
    change: Change | None = None
    results: Sequence[Result] = ()
    if arguments.verify:
        from pinsync.cli.gate_verify import verify_change

        stacks, change, results = verify_change(arguments, stacks, base, extras)
    elif _has_something_to_compare(arguments, stacks, base):
        from pinsync.gate import change as changes

        change = changes.Change(stacks, base)
    findings = _with_novelty(arguments, gate_findings(stacks, change), base)
    if change:
        weakenings += _removed_cases(change)
        _report_change(arguments, change, results, extras)
    counted = [each for each in findings if each.is_new or not arguments.only_new]
    is_blocked = extras.exit_code == 1 or any(each.severity == "error" for each in counted)
    return stacks.after, [*weakened_proof(stacks, weakenings, is_blocked=is_blocked), *findings]


def _has_something_to_compare(arguments: Namespace, stacks: StackChange, base: Base) -> bool:
    is_shown_whole = arguments.format in ("markdown", "json") or arguments.summary
    has_changed_code = any(path.endswith(".py") for path in base.files.paths)
    return bool(stacks.after.settings.probes or has_changed_code or is_shown_whole)


def _with_novelty(arguments: Namespace, findings: list[Finding], base: Base) -> list[Finding]:
    """It takes all of the base's files, which a clone may lack. Only `--only-new` insists."""
    if arguments.only_new:
        return with_novelty(findings, base)
    if arguments.format == "json":
        with suppress(InputError):
            return with_novelty(findings, base)
    return findings


def _removed_cases(change: "Change") -> list[Weakening]:
    from pinsync.gate.removed_cases import removed_cases

    return list(removed_cases(change.analysis.settings, change.base, change.of_own_probes))


def _report_change(
    arguments: Namespace, change: "Change", results: "Sequence[Result]", extras: Extras
) -> None:
    from pinsync.report.gate import change_markdown, change_text
    from pinsync.report.kernel_changes import kernel_fields

    def render(format: str) -> str:
        write = change_markdown if format == "markdown" else change_text
        return write(change.subject, change.of_own_probes, results)

    extras.change = render
    if arguments.format == "json":
        extras.fields |= kernel_fields(change.subject)
