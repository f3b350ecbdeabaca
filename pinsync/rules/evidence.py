"""Findings about proof that is missing or stale."""

from collections.abc import Iterator

from pinsync.evidence.model import BUILT_IN, Record
from pinsync.judge.assess import Assessment
from pinsync.judge.freshness import Freshness
from pinsync.judge.records import Proof
from pinsync.model.findings import Finding, Severity
from pinsync.model.pair import PAIR
from pinsync.model.text import listed
from pinsync.model.verdicts import rank
from pinsync.repository.installs import Install
from pinsync.rules.analysis import Analysis
from pinsync.rules.stacks import pointing


def missing_proof(analysis: Analysis) -> Iterator[Finding]:
    is_required = bool(analysis.settings.require)
    has_a_stack = any(each.assessments or each.clash for each in analysis.assessed.installs)
    if is_required and not has_a_stack:
        message = "evidence is required, but no manifest installs a kernel compiler"
        yield Finding("unproven-pair", "error", None, message, "declare the pair")
    for install, assessment in analysis.assessed.shipped:
        # The rule `unreadable` speaks of a URL.
        can_be_proven = install.is_whole and not any(each.url for each in install.members)
        if is_required or can_be_proven:
            yield from lack_of_proof(analysis, install, assessment)
        if is_required and _rests_on_a_guess(analysis, assessment):
            yield _only_a_forecast(analysis, install, assessment)


def _rests_on_a_guess(analysis: Analysis, assessment: Assessment) -> bool:
    """The repository's own evidence is no guess, since `verify` knew all its dependencies."""
    stack, evidence = assessment.stack, analysis.project.evidence
    if analysis.settings.policy == "range":
        return False
    if not (stack.may_have_another_core and assessment.is_proven):
        return False
    return not any(map(evidence.is_own, assessment.proofs[BUILT_IN].records.values()))


def _only_a_forecast(analysis: Analysis, install: Install, assessment: Assessment) -> Finding:
    stack = assessment.stack
    unseen = listed(stack.doubt.unseen if stack.doubt else (), 2)
    message = f"evidence is required, but {stack.core} is a forecast that {unseen} could change"
    online = "" if analysis.settings.online else ", or run `pinsync check --online`"
    location, related = pointing(install, stack)
    remedy = f"pin it with `pinsync pin {stack.core.argument}`{online}"
    return Finding("unproven-pair", "warning", location, message, remedy, related)


def lack_of_proof(
    analysis: Analysis, install: Install, assessment: Assessment
) -> Iterator[Finding]:
    require, stack = analysis.settings.require, assessment.stack
    if stack.is_open:
        reasons = "; ".join(f"{name}: {why}" for name, why in stack.unread.items())
        message = f"the pair is not known, and so is unproven ({reasons or 'it has no DSL'})"
        remedy = "pin published releases, then run `pinsync verify`"
        severity: Severity = "error" if require else "warning"
        location, related = pointing(install, stack, list(stack.unread) or PAIR)
        yield Finding("unproven-pair", severity, location, message, remedy, related)
        return
    # Evidence can add nothing to a stack that is rejected already.
    places = (pointing(install, stack, list(entry.packages))[0] for entry in assessment.blocking)
    if any(not analysis.ignores.silence("known-bad", place) for place in places):
        return
    is_root = install.path == analysis.installs[0].path
    for suite, proof in assessment.proofs.items():
        if suite != BUILT_IN and not is_root:
            continue  # The repository's probes run with the root's stack alone.
        unproven = _unproven_targets(analysis, suite, proof)
        required = [target for target in unproven if target in require]
        optional = [target for target in unproven if target not in require]
        for targets in (required, optional):
            if targets:
                yield _unproven(analysis, install, assessment, suite, targets)


def _unproven_targets(analysis: Analysis, suite: str, proof: Proof) -> list[str]:
    """Those on which the suite falls short. One on which it failed has a finding of its own."""
    probe = next((each for each in analysis.settings.probes if each.name == suite), None)
    # Many recorded calls only compile, and a stack is never its own reference.
    levels = {} if probe and probe.calls else analysis.settings.require
    failed = {failure.conditions.target for failure in proof.failures if failure.counts}
    unproven = []
    for target in analysis.judge.targets:
        is_for_target = probe is None or not probe.targets or target in probe.targets
        falls_short = rank(proof.level(target)) < rank(levels.get(target, "compiled"))
        if is_for_target and falls_short and target not in failed:
            unproven.append(target)
    return unproven


def _unproven(
    analysis: Analysis, install: Install, assessment: Assessment, suite: str, targets: list[str]
) -> Finding:
    require, stack, proof = analysis.settings.require, assessment.stack, assessment.proofs[suite]
    named = ", ".join(f"{t} (a run)" if require.get(t) == "ran" else t for t in targets)
    notes = [f"it passed with {miss}" for miss in proof.near_misses(targets)[:2]]
    if compiled := [target for target in targets if target in proof.records]:
        notes.append(f"it compiled for {', '.join(compiled)}, but nothing was launched")
    for name, version in stack.core.packages.items():
        if version not in analysis.project.knowledge.releases(name):
            notes.append(f"{name} {version} is not among the releases that this pinsync knows")
    rule, message = "unproven-pair", f"{stack.core} is unproven on {named}"
    if len(analysis.assessed.shipped) > 1:
        notes.append(f"the stack has {stack.details(analysis.project.knowledge.members)}")
    if suite != BUILT_IN:
        message = f"{stack.core} is unproven by probe {suite!r} on {named}"
        ever = assessment.proof(suite, stale_too=True)
        if any(ever.level(target) != proof.level(target) for target in targets):
            rule = "stale-evidence"
            message = f"probe {suite!r} has changed since it was tried with {stack.core} on {named}"
            notes += _causes(analysis, [ever.records[t] for t in targets if t in ever.records])
    option = (
        "" if stack.machine == analysis.installs[0].machine else f" --pair {stack.core.argument}"
    )
    where = " on a machine with that GPU" if "ran" in map(require.get, targets) else ""
    option += " --online" if analysis.settings.online else ""
    remedy = f"run `pinsync verify{option}`{where}, and commit {analysis.settings.evidence}"
    location, related = pointing(install, stack)
    severity: Severity = "error" if targets[0] in require else "warning"
    probe = "" if suite == BUILT_IN else suite
    return Finding(rule, severity, location, message, remedy, related, tuple(notes), probe)


def _causes(analysis: Analysis, stale: list[Record]) -> list[str]:
    freshness = Freshness(analysis.project)
    causes = sorted({cause for record in stale for cause in freshness.causes(record)})
    return [f"changed since then: {listed(causes, most=4)}"] if causes else []
