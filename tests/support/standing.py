"""What some records of one target add up to, whatever their stack."""

from pinsync.evidence.lookup import proof_level
from pinsync.model.verdicts import overall


def standing(records):
    return overall(
        ("failed" if each.failures else proof_level(each) for each in records), "unknown"
    )
