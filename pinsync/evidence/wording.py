"""How every report words a case's ending."""

from collections.abc import Iterable

from pinsync.evidence.model import CaseResult
from pinsync.model.text import listed

# The probe that `verify --test` makes for the tests that it is given.
NAMED_TESTS = "test"


def case_title(name: str) -> str:
    """A test that was named on the command line is shown as it was typed."""
    return name.removeprefix(f"{NAMED_TESTS}/") if "::" in name else name


def ending(result: CaseResult) -> str:
    """Such as "compiled", or "failed at launch"."""
    return f"{result.verdict} at {result.stage}" if result.stage else result.verdict


def headline(result: CaseResult) -> str:
    """The first line of its error."""
    return (result.error or "").strip().partition("\n")[0]


def cases_on_targets(places: Iterable[tuple[str, str]]) -> str:
    """Such as "fa4/paged and 2 more on sm_90, sm_100". Each place is a case with its target."""
    cases, targets = zip(*places, strict=True)
    return f"{listed(dict.fromkeys(cases), most=1)} on {listed(dict.fromkeys(targets))}"
