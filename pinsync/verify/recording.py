"""Bringing a task's results into the evidence."""

from pinsync.evidence.model import BUILT_IN, UNLISTED, Record
from pinsync.verify.results import TaskReport, gaps

_UNLISTED = frozenset({UNLISTED})


def with_report(records: list[Record], report: TaskReport) -> list[Record]:
    """New results replace those of the same conditions. Other records stay."""
    fresh = {name: case for name, case in report.outcomes.items() if case.verdict != "inconclusive"}
    if not fresh:
        return records
    conditions, listing = report.task.conditions, report.listing
    known = next((record for record in records if record.conditions == conditions), None)
    cases = {**(known.cases if known else {}), **fresh}
    updated = Record(conditions, cases, _UNLISTED)
    if listing:
        cases = {name: case for name, case in cases.items() if name in listing.cases}
        updated = Record(conditions, cases, gaps(listing, cases), listing.inputs)
    return [*(record for record in records if not _supersedes(updated, record)), updated]


def _supersedes(new: Record, old: Record) -> bool:
    """What an earlier pinsync proved is kept until this one has judged as much."""
    machine = old.conditions.machine or new.conditions.machine
    if old.conditions._replace(source=new.conditions.source, machine=machine) != new.conditions:
        return False
    is_whole = not any("/" in gap for gap in new.gaps) and new.gaps != _UNLISTED
    return old.conditions == new.conditions or new.conditions.suite != BUILT_IN or is_whole
