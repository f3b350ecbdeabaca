"""What is left to do once a repository is set up."""

import shlex
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from pinsync.adopt.plan import Plan
from pinsync.edits import pin
from pinsync.model.errors import PinsyncError
from pinsync.model.findings import Finding
from pinsync.repository import git
from pinsync.rules.analysis import Analysis

_ABOUT_PROOF = ("unproven-pair", "stale-evidence")


class Step(NamedTuple):
    """A command to run next, and why."""

    command: str
    purpose: str


def next_steps(
    plan: Plan, analysis: Analysis, findings: Sequence[Finding], path: Path
) -> list[Step]:
    """The most urgent first. `path` is the repository as the user wrote it."""
    where = "" if path == Path() else f" {shlex.quote(str(path))}"
    steps = [Step(f"pinsync {words}{where}", why) for words, why in _proving(analysis, findings)]
    if not (plan.is_checkout and _has_hook(plan.top)):
        command = "pre-commit install" if plan.is_checkout else "git init && pre-commit install"
        if plan.top != Path.cwd():
            command = f"(cd {shlex.quote(str(plan.top))} && {command})"
        steps.append(Step(command, "turns the hook on"))
    return steps or [Step(f"pinsync check{where}", "is what the hook and the workflow run")]


def untried_probes(analysis: Analysis) -> list[str]:
    """The repository's probes that have proven none of its stacks yet."""
    proofs = (assessment.proofs for _, assessment in analysis.assessed.shipped)
    tried = {name for each in proofs for name, proof in each.items() if proof.records}
    return [probe.name for probe in analysis.settings.probes if probe.name not in tried]


def _proving(analysis: Analysis, findings: Sequence[Finding]) -> Iterator[tuple[str, str]]:
    is_faulty = any(f.severity == "error" and f.rule not in _ABOUT_PROOF for f in findings)
    if is_faulty and _can_fix(analysis):
        yield "check --fix", "repairs the pins; the hook stops every commit that has an error"
    elif is_faulty:
        yield "check", "explains the errors; the hook stops every commit that has one"
    shipped = analysis.assessed.shipped
    is_proven = shipped and all(assessment.is_proven for _, assessment in shipped)
    if not is_proven or untried_probes(analysis) or any(f.rule in _ABOUT_PROOF for f in findings):
        yield "verify", f"compiles the kernels; commit {analysis.settings.evidence} afterwards"


def _can_fix(analysis: Analysis) -> bool:
    with suppress(PinsyncError):
        return bool(pin.plan(analysis).changes)
    return False


def _has_hook(top: Path) -> bool:
    place = git.run(top, "rev-parse", "--git-path", "hooks/pre-commit")
    script = top / place.decode(errors="surrogateescape").removesuffix("\n")
    return script.is_file() and b"pre-commit" in script.read_bytes()
