"""`pinsync check --base --verify`: it runs what the change reaches, and no more."""

import sys
from argparse import Namespace
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace

from pinsync.cli.check_verify import report_results, verify_stacks
from pinsync.cli.proving import open_prover
from pinsync.edits.pin import reread
from pinsync.evidence.model import BUILT_IN, BUILT_IN_PROBES
from pinsync.gate.base import Base
from pinsync.gate.change import Change
from pinsync.gate.rehearsals import Rehearsals
from pinsync.gate.setbacks import setbacks
from pinsync.gate.stacks import StackChange
from pinsync.model.probes import could_match
from pinsync.model.text import one_line
from pinsync.model.verdicts import PASSES
from pinsync.report.check import Extras
from pinsync.report.results import result_fields
from pinsync.rules.evidence import missing_proof
from pinsync.verify.results import Result, TaskReport, Verification


def verify_change(
    arguments: Namespace, stacks: StackChange, base: Base, extras: Extras
) -> tuple[StackChange, Change, list[Result]]:
    """The stacks with the new evidence, and the results of the repository's probes."""
    extras.fields |= {"results": [], "warnings": [], "notes": []}
    proves_stacks = _must_prove_stacks(arguments, stacks)
    verification = verify_stacks(arguments, stacks.after.project) if proves_stacks else None
    if proves_stacks:
        stacks = StackChange(reread(stacks.after.project), base)
    change = Change(stacks, base, arguments.probes)
    for comparison in change.of_own_probes if arguments.fresh else ():
        comparison.after.forget()
    with ExitStack() as opened:
        rehearsals = Rehearsals(change, lambda p: opened.enter_context(open_prover(arguments, p)))
        others = rehearsals.take(verification.reports) if verification else []
        rehearsals.complete_own_probes(today=not proves_stacks)
    project = stacks.after.project
    # The findings judge the cases that can be set beside the base's. The others are judged here.
    if verification and (others or not rehearsals.reports):
        report_results(project, replace(verification, reports=tuple(others)), extras)
    results = Verification(tuple(rehearsals.reports)).results
    extras.fields["results"] += map(result_fields, results)
    for report in filter(_could_not_start, rehearsals.reports):
        _say_why_not(report)
        extras.exit_code = extras.exit_code or 2
    if _has_decided_nothing(change, results):
        print("pinsync: error: no case of the repository's probes built a kernel", file=sys.stderr)
        extras.exit_code = extras.exit_code or 2
    if rehearsals.reports and not proves_stacks:
        stacks = StackChange(reread(project), base)
    return stacks, change, results


def _must_prove_stacks(arguments: Namespace, stacks: StackChange) -> bool:
    """Built-in cases are run only for a stack that has moved, unless they are asked for."""
    if stacks.moves:
        return True
    if any(could_match(name, [glob]) for glob in arguments.probes for name in BUILT_IN_PROBES):
        return True
    analysis = stacks.after
    is_known = any(not new.assessment.stack.is_open for _, new in stacks.unmoved_roots())
    if analysis.settings.probes and not is_known:
        # Only the index can tell which stack the probes get, so there is none to compare.
        return True
    required = (each for each in missing_proof(analysis) if each.severity == "error")
    return not arguments.only_new and any(not each.probe for each in required)


def _could_not_start(report: TaskReport) -> bool:
    """Then nothing at all was judged, whatever the base did."""
    verdicts = {outcome.verdict for outcome in report.outcomes.values()}
    return report.listing is None and "inconclusive" in verdicts


def _has_decided_nothing(change: Change, results: Sequence[Result]) -> bool:
    """Gaps that the base had too block nothing, but a run with nothing else is no pass."""
    for comparison in change.of_own_probes:
        if any(each.severity == "error" for each in setbacks(comparison)):
            return False
        after = comparison.after
        for place in after.places:
            seen = after.leading(place) if place.run.suite != BUILT_IN else None
            if seen and (seen.result.kernels or seen.result.verdict in (*PASSES, "failed")):
                return False
    return any(result.outcome.verdict == "inconclusive" for result in results)


def _say_why_not(report: TaskReport) -> None:
    conditions = report.task.conditions
    error = next((each.error for each in report.outcomes.values() if each.error), "")
    where = f"probe {conditions.suite!r} on {conditions.target}"
    print(f"pinsync: error: {where} could not start: {one_line(error)}", file=sys.stderr)
