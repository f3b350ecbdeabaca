"""Which of a repository's records nothing that it installs has a use for."""

from collections.abc import Collection, Iterable

from packaging.version import Version

from pinsync.evidence.model import BUILT_IN, Conditions, Record
from pinsync.judge.assess import Assessment
from pinsync.model.stack import Stack


def is_obsolete(record: Record, assessments: Iterable[Assessment], probes: Collection[str]) -> bool:
    """A record for another target stays, as does one that a forecast only happens to miss."""
    if record.conditions.suite not in (BUILT_IN, *probes):
        return True
    for assessment in assessments:
        if _could_be_installed(record.conditions, assessment.stack):
            return False
        is_of_its_core = record.conditions.core == assessment.stack.core
        if is_of_its_core and assessment.matcher.narrowed(record, is_own=True).cases:
            return False
    return True


def _could_be_installed(conditions: Conditions, stack: Stack) -> bool:
    versions = conditions.versions
    if stack.flavour not in ("", conditions.cuda):
        return False
    if not (stack.is_open or versions.keys() >= set(stack.core.names)):
        return False
    for name in versions.keys() - stack.unread.keys():
        if name in stack.ranges:
            if not stack.ranges[name].contains(versions[name], prereleases=True):
                return False
        elif name in stack.packages and Version(stack.packages[name]) != Version(versions[name]):
            return False
    return True
