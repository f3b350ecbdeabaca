"""What the gate says beside its findings."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from pinsync.compare.comparison import Comparison
from pinsync.compare.kernels import kernel_changes
from pinsync.compare.sides import Subject
from pinsync.gate.cases import name_cases
from pinsync.gate.setbacks import old_gaps
from pinsync.model.text import counted
from pinsync.report.kernel_changes import (
    ROWS_FOR_A_REVIEWER,
    each_once,
    kernel_parts,
    unreached_parts,
)
from pinsync.report.page import Part, as_markdown, as_text

if TYPE_CHECKING:
    from pinsync.verify.results import Result


def change_text(subject: Subject, own: Sequence[Comparison], results: "Sequence[Result]") -> str:
    """`own` are the comparisons of the root's stacks. Failures are left to the findings."""
    parts = each_once(
        [(c, kernel_parts(kernel_changes(c), subject.edited, ROWS_FOR_A_REVIEWER)) for c in own]
    )
    parts += [*unreached_parts(subject), *_remarks(own, results)]
    return as_text(parts, indent="") if parts else ""


def change_markdown(
    subject: Subject, own: Sequence[Comparison], results: "Sequence[Result]"
) -> str:
    """What `pinsync compare --base` shows, as far as there are results."""
    # The hook, which prints text, is spared the import.
    from pinsync.report.comparison import COMMENT, subject_parts

    return as_markdown([*subject_parts(subject, COMMENT), *_remarks(own, results)])


def _remarks(own: Sequence[Comparison], results: "Sequence[Result]") -> list[Part]:
    remarks: list[Part] = []
    if gaps := [place for comparison in own for place in old_gaps(comparison)]:
        remarks.append(f"{counted(len(gaps), 'gap')} that the base had too: {name_cases(gaps)}.")
    if ran := [result for result in results if result.seconds is not None]:
        remarks.append(f"Ran {counted(len(ran), 'case')} of the repository's probes.")
    return remarks
