"""What the cases that reached a kernel say about it."""

from collections.abc import Iterable
from typing import TypeAlias

from pinsync.evidence.model import CaseResult, Record
from pinsync.model.verdicts import Standing, overall

# By "PATH:QUALNAME" and target.
KernelVerdicts: TypeAlias = dict[tuple[str, str], Standing]


def kernel_verdicts(records: Iterable[Record], *, own: bool) -> KernelVerdicts:
    """Of the repository's kernels, or else of the wheels'. One failure outweighs any pass."""
    found: KernelVerdicts = {}
    for record in records:
        for case in record.cases.values():
            for definition in case.definitions:
                verdict = _verdict(case, definition)
                if verdict != "unknown" and case.is_own(definition) == own:
                    key = definition, record.conditions.target
                    found[key] = overall([found.get(key, verdict), verdict], verdict)
    return found


def _verdict(case: CaseResult, definition: str) -> Standing:
    if case.verdict == "ran":
        return "ran"
    if case.verdict == "compiled":
        return "compiled"
    if case.verdict == "failed" and not _failed_by_another(case, definition):
        return "failed"
    return "unknown"


def _failed_by_another(case: CaseResult, definition: str) -> bool:
    """Whether this kernel was built, and the compile that failed was of one that never was."""
    built = {build.definition for build in case.builds}
    return case.stage == "compile" and definition in built and not built >= set(case.definitions)
