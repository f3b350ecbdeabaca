"""A comparison for scripts."""

from collections.abc import Sequence
from typing import Any

from pinsync.compare.comparison import Comparison, Entry
from pinsync.compare.disassembly import Listing
from pinsync.compare.sides import Subject
from pinsync.report.comparison_words import new_spills
from pinsync.report.kernel_changes import kernel_fields


def subject_fields(subject: Subject, listings: Sequence[Sequence[Listing]]) -> dict[str, Any]:
    """Each case and each listing names its comparison by its index."""
    return {
        "cases": [
            _case(entry) | {"comparison": index}
            for index, comparison in enumerate(subject.comparisons)
            for entry in comparison.entries()
        ],
        "comparisons": list(map(_comparison, subject.comparisons)),
        "disassembly": [
            _listing(listing) | {"comparison": index}
            for index, group in enumerate(listings)
            for listing in group
        ],
        "not_compared": subject.omissions,
        "warnings": [each for comparison in subject.comparisons for each in new_spills(comparison)],
        **kernel_fields(subject),
    }


def _comparison(comparison: Comparison) -> dict[str, Any]:
    before, after = (
        {"packages": side.packages, "cuda": side.stack.cuda, "beside": side.beside}
        for side in comparison
    )
    return {
        "before": before,
        "after": after,
        "path": comparison.after.install and comparison.after.install.path,
        "new_faults": [each.id for each in comparison.new_faults()],
        "uncovered": [run._asdict() for run in comparison.empty_runs()],
    }


def _place(entry: Entry) -> dict[str, Any]:
    probe, _, case = entry.place.case.partition("/")
    return {"probe": probe, "case": case, "target": entry.place.run.target}


def _case(entry: Entry) -> dict[str, Any]:
    sides = (entry.before, entry.after)
    return _place(entry) | {
        "before": entry.verdicts[0],
        "after": entry.verdicts[1],
        "code": entry.code,
        "change": entry.change,
        "excused": entry.is_excused,
        "changed_kernels": [name for name, *_ in entry.changed_kernels],
        "same_code_ran_on": entry.same_as_ran and entry.same_as_ran.conditions.gpu,
        "stages": [each and each.result.stage for each in sides],
        "errors": [each and each.result.error for each in sides],
        "origins": [each and each.origin for each in sides],
        "registers": entry.figure("registers"),
        "spill_bytes": entry.figure("spill_bytes"),
        "time_us": entry.times,
    }


def _listing(listing: Listing) -> dict[str, Any]:
    return _place(listing.entry) | {
        "kernel": listing.kernel,
        "problem": listing.problem,
        "instructions": None if listing.problem else listing.instructions,
        "opcodes": dict(listing.opcodes),
        "diff": "\n".join(listing.diff),
    }
