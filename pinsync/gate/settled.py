"""Findings about a probe's evidence as a whole, where its cases tell more than they do."""

from collections.abc import Sequence

from pinsync.compare.comparison import Comparison
from pinsync.gate.setbacks import own_entries, setbacks
from pinsync.model.findings import Finding
from pinsync.rules.catalogue import LACK_OF_PROOF


def without_settled(
    findings: Sequence[Finding], comparisons: Sequence[Comparison]
) -> list[Finding]:
    """A new failure has a finding of its own, and a gap that the base had too needs none."""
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
