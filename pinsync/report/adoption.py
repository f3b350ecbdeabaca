"""What `pinsync init` proposes, what is proven afterwards, and what to do next."""

from collections.abc import Iterator, Sequence
from typing import Any

from pinsync.adopt.plan import Plan
from pinsync.adopt.steps import Step, untried_probes
from pinsync.adopt.workflow import SOURCE_VARIABLE
from pinsync.edits.diff import unified_diff
from pinsync.model.findings import Finding
from pinsync.model.text import counted, masked, one_line, printable
from pinsync.report.causes import one_per_cause
from pinsync.report.coverage import coverage
from pinsync.report.page import padded
from pinsync.report.terminal import tally
from pinsync.report.trials import trial_fields, trial_notes
from pinsync.rules.analysis import Analysis


def plan_text(plan: Plan) -> str:
    if not plan.changes:
        notes = trial_notes(plan.proposal.trials) if plan.proposal.trials else ()
        return "".join(f"{one_line(note)}\n" for note in (*notes, "Nothing to change."))
    diff = printable(masked(unified_diff(plan.changes)).replace("\r\n", "\n").expandtabs())
    return diff + "\n" + "".join(f"{one_line(note)}\n" for note in _notes(plan))


def plan_fields(plan: Plan) -> dict[str, Any]:
    proposal = plan.proposal
    entries = {entry.key: entry.value for entry in proposal.entries}
    return {
        "files": [change.path for change in plan.changes],
        "diff": masked(unified_diff(plan.changes)),
        "settings": {key: value for key, value in entries.items() if not isinstance(value, dict)},
        "probes": {key: value for key, value in entries.items() if isinstance(value, dict)},
        "source": plan.source and plan.source._asdict(),
        "notes": list(_notes(plan)) if plan.changes else [],
        **({"trials": trial_fields(proposal.trials)} if proposal.trials else {}),
    }


def outcome_text(analysis: Analysis, findings: Sequence[Finding], steps: Sequence[Step]) -> str:
    lines = padded([(step.command, f"# {step.purpose}") for step in steps])
    untried = ", ".join(untried_probes(analysis))
    return (
        coverage(analysis, "full")
        + (f"Not yet proven by this repository's probes: {untried}\n" if untried else "")
        + f"{tally(one_per_cause(findings))}\n\nNext:\n"
        + "".join(f"  {one_line('  '.join(line).rstrip())}\n" for line in lines)
    )


def _notes(plan: Plan) -> Iterator[str]:
    yield from _on_kernels(plan)
    if plan.source and (plan.adds_hook or plan.adds_workflow):
        url, commit = plan.source
        yield f"pinsync will come from {url} at {commit[:12]}, as this one did."
        yield "  Every contributor, and the workflow's runner, must be able to read that."
    elif plan.adds_hook or plan.adds_workflow:
        yield "This pinsync was installed from a local file or folder, which others cannot fetch."
        if plan.adds_hook:
            yield "  The hook runs this installation. Elsewhere it needs a pinsync on the PATH."
        if plan.adds_workflow:
            yield f"  The workflow fails until you set its {SOURCE_VARIABLE}"
            yield "  to an address that pip can install, such as git+https://HOST/pinsync@COMMIT."


def _on_kernels(plan: Plan) -> Iterator[str]:
    _, kernels, in_fa4, tests, trials = plan.proposal
    if not kernels:
        yield "Found no kernel here, so the built-in probes are all that is needed."
        return
    copies = f", {len(in_fa4)} of them in FlashAttention-4" if in_fa4 else ""
    yield f"Found {counted(len(kernels), 'kernel')}{copies}."
    if trials:
        yield from trial_notes(trials)
        return
    if tests.arguments:
        yield f"  By their imports, the chosen tests lead to {len(tests.kernels)}."
    if more := len(tests.within_reach - tests.kernels):
        yield f"  Other tests lead to {more} more, and are left out to save time."
    yield "  `pinsync init --try-tests` rehearses the tests, and keeps those that build kernels."
