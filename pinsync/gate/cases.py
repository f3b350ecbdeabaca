"""Findings about what a change does to the cases of the repository's probes."""

import re
from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

from pinsync.compare.comparison import Comparison, Entry
from pinsync.compare.kernels import builds_of
from pinsync.compare.side import Observation, Place, Side
from pinsync.evidence.model import BUILT_IN
from pinsync.evidence.symptoms import symptom
from pinsync.evidence.wording import cases_on_targets
from pinsync.model.findings import Finding, Location, Severity
from pinsync.repository.project import Project
from pinsync.rules.catalogue import LACK_OF_PROOF
from pinsync.rules.stacks import pointing

# `absent` is a case that the side does not have, and `unknown` one that has not been run.
State = Literal["clean", "gap", "failed", "absent", "unknown"]


class Setback(NamedTuple):
    """A case with a failure or a gap that it did not have."""

    entry: Entry
    is_failure: bool
    severity: Severity

    @property
    def cause(self) -> str:
        if self.entry.after is None:
            return "it has no result: it could not decide, or it was not run"
        result = self.entry.after.result
        return (result.error if self.is_failure else result.gap or result.error) or ""


def own_entries(comparison: Comparison) -> list[Entry]:
    return [each for each in comparison.entries() if each.place.run.suite != BUILT_IN]


def state_of(side: Side, place: Place) -> State:
    if seen := side.leading(place):
        if seen.result.verdict == "failed":
            return "failed"
        return "gap" if seen.result.gap or seen.result.verdict == "inconclusive" else "clean"
    if side.lacks(place):
        return "absent"
    return "gap" if side.is_undecided(place) else "unknown"


def setbacks(comparison: Comparison) -> list[Setback]:
    found = []
    for entry in own_entries(comparison):
        before, after = (state_of(side, entry.place) for side in comparison)
        if after == "failed" and _is_new_failure(comparison, entry, before):
            found.append(Setback(entry, is_failure=True, severity="error"))
        elif after == "gap" and _is_new_gap(entry, before):
            severity = _gravity_of_gap(comparison, entry, before)
            found.append(Setback(entry, is_failure=False, severity=severity))
    return found


def old_gaps(comparison: Comparison) -> list[Place]:
    """The cases that have a gap, and were no better at the base."""
    new = {setback.entry.place for setback in setbacks(comparison)}
    places = (entry.place for entry in own_entries(comparison) if entry.place not in new)
    return [place for place in places if state_of(comparison.after, place) == "gap"]


def _is_new_failure(comparison: Comparison, entry: Entry, before: State) -> bool:
    """Another release may word an old failure otherwise. With one stack, only the code can."""
    if not (before == "failed" and entry.before and entry.after):
        return True
    return comparison.is_of_code and symptom(entry.before.result) != symptom(entry.after.result)


def _is_new_gap(entry: Entry, before: State) -> bool:
    if before == "gap":
        return _count_caught(entry.after) > _count_caught(entry.before)
    return before != "failed"


def _count_caught(seen: Observation | None) -> int:
    return len(seen.result.caught) if seen else 0


def _gravity_of_gap(comparison: Comparison, entry: Entry, before: State) -> Severity:
    is_skipped = entry.verdicts[1] == "unsupported"
    # A new test that is for another GPU takes nothing from the proof.
    if is_skipped and (before == "absent" or entry.verdicts[0] == "unsupported"):
        return "warning"
    # A new stack must be proven, but code is blamed only for what is known to be its doing.
    return "warning" if before == "unknown" and comparison.is_of_code else "error"


def setback_findings(project: Project, comparison: Comparison) -> Iterator[Finding]:
    """One for each cause, however many cases meet it."""
    failure_rule = "new-failure" if comparison.is_of_code else "failed-pair"
    by_cause: dict[tuple[str, Severity, str], list[Setback]] = {}
    for each in setbacks(comparison):
        rule = failure_rule if each.is_failure else "new-gap"
        by_cause.setdefault((rule, each.severity, each.cause), []).append(each)
    for (rule, severity, cause), group in by_cause.items():
        places = [each.entry.place for each in group]
        first = group[0].entry
        suite = first.place.run.suite
        verb = "has a gap" if rule == "new-gap" else "fails"
        stack = "" if comparison.is_of_code else f"with {comparison.after.stack.core}, "
        message = f"{stack}{name_cases(places)} {verb}: {cause.strip().partition(chr(10))[0]}"
        notes = [_at_the_base(comparison, first), *_caught(first, cause)]
        if "\n" in cause.strip():
            notes.insert(0, cause.strip())
        remedy = f"`pinsync verify --probe {suite}` repeats it, and names its log"
        location = _place_to_blame(project, comparison, first, cause)
        yield Finding(rule, severity, location, message, remedy, notes=tuple(notes), probe=suite)


def without_settled(
    findings: Sequence[Finding], comparisons: Sequence[Comparison]
) -> list[Finding]:
    """A probe's evidence is judged as a whole. Its cases, set beside the base's, say more."""
    kept = []
    for finding in findings:
        if not finding.probe or not comparisons:
            kept.append(finding)
        elif finding.rule == "failed-pair" and not finding.is_new:
            kept += _as_old_failure(finding, comparisons)
        elif not (_is_about_lacking_proof(finding) and _is_judged(finding.probe, comparisons)):
            kept.append(finding)
    return kept


def _as_old_failure(finding: Finding, comparisons: Sequence[Comparison]) -> list[Finding]:
    """Nothing is left of it where each of its failures is new, and has a finding of its own."""
    failures = new = 0
    for comparison in comparisons:
        entries = (e for e in own_entries(comparison) if e.place.run.suite == finding.probe)
        failed = {entry.place for entry in entries if entry.verdicts[1] == "failed"}
        failures += len(failed)
        new += sum(each.entry.place in failed for each in setbacks(comparison))
    if not failures:
        return [finding]
    return [finding._replace(is_new=False)] if new < failures else []


def _is_about_lacking_proof(finding: Finding) -> bool:
    """Other than what `require` demands, which is the whole proof."""
    is_demanded = finding.severity == "error"
    return finding.rule == "unproven-bump" or (finding.rule in LACK_OF_PROOF and not is_demanded)


def _is_judged(probe: str, comparisons: Sequence[Comparison]) -> bool:
    """Whether each of its cases has been run on today's code, and some have built kernels."""
    for _, after in comparisons:
        runs = [run for run in after.scope.runs if run.suite == probe]
        results = (after.leading(place) for place in after.places if place.run in runs)
        has_built = any(seen and (seen.result.kernels or seen.result.builds) for seen in results)
        if after.scope.globs or not (has_built and all(map(after.is_settled, runs))):
            return False
    return True


def name_cases(places: Sequence[Place]) -> str:
    return cases_on_targets((place.case, place.run.target) for place in places)


def _at_the_base(comparison: Comparison, entry: Entry) -> str:
    return {
        "clean": "it passed at the base",
        "gap": "at the base it got further, or swallowed fewer errors",
        "failed": "at the base it failed in another way",
        "absent": "the base did not have this case",
        "unknown": "the base has no result to compare with; --verify rehearses it",
    }[state_of(comparison.before, entry.place)]


def _caught(entry: Entry, cause: str) -> list[str]:
    caught = entry.after.result.caught if entry.after else ()
    return [f"it swallowed: {error}" for error in caught[:3] if error not in cause]


def _place_to_blame(
    project: Project, comparison: Comparison, entry: Entry, cause: str
) -> Location | None:
    """The pin that moved; else the line that the error names, or a kernel that the case built."""
    if not comparison.is_of_code and comparison.after.install:
        return pointing(comparison.after.install, comparison.after.stack)[0]
    if named := _line_named_in(cause, project):
        return named
    built = {build.definition for build in builds_of(entry.before.result)} if entry.before else ()
    for kernel in project.code.kernels:
        if kernel.definition in built:
            return project.code.locate(kernel.path, kernel.line)
    return comparison.after.scope.probes[entry.place.run.suite].location


def _line_named_in(error: str, project: Project) -> Location | None:
    """An error ends with its place, as in "(kernels/gemm.py:41)", perhaps shortened."""
    for path, line in reversed(re.findall(r"([^\s()]+\.py):(\d{1,9})\b", error)):
        files = [each for each in project.code.paths if f"/{each}".endswith(f"/{path}")]
        if path in files or len(files) == 1:
            return project.code.locate(path if path in files else files[0], int(line))
    return None
