"""Which findings a change has brought, and which its base had too."""

import re
from collections.abc import Sequence

from pinsync.gate.base import Base
from pinsync.model.findings import Finding
from pinsync.rules.analysis import Analysis
from pinsync.rules.run import findings_of

# A pin that stays loose, or out of step, has its old fault at whatever version. What any other
# rule says is about particular releases, so that other releases make another finding.
_ABOUT_A_PLACE = (
    "drift",
    "loose-pin",
    "lost-cuda-extra",
    "missing-name",
    "stale-constraints",
    "stale-lock",
    "stale-mention",
    "unread-copy",
    "unreadable",
)

_PLACE = re.compile(r"[^\s,()]+:\d+\b")
_EXTRAS = re.compile(r"\[[\w, -]*\]")
_VERSIONS = re.compile(r"(?:[<>=!~]=?=?\s?)?\b\d+(?:\.[\w*+]+)+,?|[<>=!~]=?=?\s?\d+,?")


def with_novelty(findings: Sequence[Finding], base: Base) -> list[Finding]:
    """Decides `is_new` where no rule has. Each of the base's findings accounts for one."""
    undecided = [finding for finding in findings if finding.is_new is None]
    if not undecided:
        return list(findings)
    if not base.files.paths:
        return [_decided(finding, is_new=False) for finding in findings]
    earlier = findings_of(Analysis(base.project))
    old = {each for each in undecided if _is_an_old_missing_name(each, earlier)}
    # The surest matches come first, so that of two alike the one that is new gets the blame.
    for is_alike in (_is_on_the_same_line, _says_the_same):
        for finding in undecided:
            if finding in old:
                continue
            candidates = (each for each in earlier if _may_be_the_same(each, finding, base))
            if match := next((each for each in candidates if is_alike(each, finding)), None):
                earlier.remove(match)
                old.add(finding)
    return [_decided(finding, is_new=finding not in old) for finding in findings]


def _decided(finding: Finding, *, is_new: bool) -> Finding:
    return finding._replace(is_new=is_new) if finding.is_new is None else finding


def _is_an_old_missing_name(finding: Finding, earlier: Sequence[Finding]) -> bool:
    """Many uses fold into one finding. The rule itself marks a use that the change has brought."""
    if finding.rule != "missing-name" or not _is_in_code(finding):
        return False
    return any(
        each.rule == finding.rule and _is_as_grave(each, finding) and _says_the_same(each, finding)
        for each in earlier
    )


def _is_in_code(finding: Finding) -> bool:
    return finding.location is not None and finding.location.path.endswith(".py")


def _may_be_the_same(old: Finding, new: Finding, base: Base) -> bool:
    if old.rule != new.rule or old.probe != new.probe or not _is_as_grave(old, new):
        return False
    if old.location is None or new.location is None:
        return old.location == new.location
    return old.location.path == base.files.old_path(new.location.path)


def _is_as_grave(old: Finding, new: Finding) -> bool:
    return old.severity == "error" or new.severity == "warning"


def _is_on_the_same_line(old: Finding, new: Finding) -> bool:
    """By the line's text, wherever in its file that now stands."""
    lines = [each.location.excerpt.strip() if each.location else "" for each in (old, new)]
    return bool(lines[0]) and lines[0] == lines[1] and _says_the_same(old, new)


def _says_the_same(old: Finding, new: Finding) -> bool:
    return _gist(old) == _gist(new)


def _gist(finding: Finding) -> str:
    """Its message, without what may differ while the fault stays the same."""
    message = _PLACE.sub("", finding.message)
    if finding.rule == "unproven-kernels":
        return re.sub(r"\d+|kernels?", "", message)
    if finding.rule not in _ABOUT_A_PLACE:
        return message
    if finding.rule == "missing-name" and not _is_in_code(finding):
        # A member that did not import still does not, whichever name it now misses first.
        message = message.partition(":")[0]
    if finding.rule == "drift":
        # Whichever pin leads today, the one at fault comes first.
        message = message.partition(" ")[0]
    return _EXTRAS.sub("", _VERSIONS.sub("", message))
