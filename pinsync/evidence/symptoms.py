"""Telling one failure from another, across releases."""

import re

from pinsync.evidence.model import CaseResult, Conditions

# Code moves between releases and keeps its fault, so places and free-standing numbers go.
# Addresses, and the folder of a checkout, differ from run to run.
_INCIDENTAL = re.compile(
    r"""(?<![\w.])/[\w./+-]+|\b0x[0-9a-f]+\b|"""
    r"""\s*\([^()\s]+:\d+\)$|[\w./+-]+\.py["']?|\b\d+(?:\.\d+)?(?:e-?\d+)?\b"""
)


def symptom(result: CaseResult) -> tuple[str | None, str]:
    """Equal for two failures that are the same, but for where they were met."""
    return result.stage, _INCIDENTAL.sub("", result.error or "")


def needs_gpu(conditions: Conditions, result: CaseResult) -> bool:
    """Whether it is a failure that a compile alone would not show."""
    is_late = result.stage not in ("import", "compile")
    return result.verdict == "failed" and bool(conditions.gpu) and is_late
