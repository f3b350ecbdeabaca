"""Findings that have one cause, joined into one finding that lists its places."""

from collections.abc import Sequence

from pinsync.model.findings import Finding, Related
from pinsync.model.text import listed

_ANOTHER_PLACE = "and here"


def one_per_cause(findings: Sequence[Finding]) -> list[Finding]:
    groups: dict[object, list[Finding]] = {}
    for finding in findings:
        groups.setdefault(_cause(finding), []).append(finding)
    return [_joined(group) for group in groups.values()]


def _cause(finding: Finding) -> object:
    """All that a finding says, apart from where it is and which probe it names."""
    message = finding.message.replace(f"probe {finding.probe!r}", "probe")
    return finding.rule, finding.severity, finding.is_new, message, finding.remedy, finding.notes


def _joined(group: Sequence[Finding]) -> Finding:
    first, *others = group
    if not others:
        return first
    related = list(first.related)
    for other in others:
        if other.location and other.location != first.location:
            related.append(Related(other.location, _ANOTHER_PLACE))
        related += other.related
    notes = first.notes
    if probes := dict.fromkeys(repr(each.probe) for each in others if each.probe != first.probe):
        noun = "probes" if len(probes) > 1 else "probe"
        notes += (f"the same goes for {noun} {listed(probes)}",)
    return first._replace(related=tuple(dict.fromkeys(related)), notes=notes)
