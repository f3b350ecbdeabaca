"""What passes and skips leave unsaid, in one note for each kind of thing."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence

from pinsync.evidence.model import CaseResult
from pinsync.evidence.wording import case_title
from pinsync.model.text import counted, listed
from pinsync.model.verdicts import PASSES
from pinsync.verify.results import Result

_MOST_NAMED = 3
# As the worker words an autotuner that it stopped at the first configuration that fits.
_AUTOTUNER = re.compile(r"\d+ more autotuning configurations of (.+); --all-configs tries them")


def case_notes(results: Sequence[Result], verbose: bool) -> Iterator[str]:
    most = None if verbose else _MOST_NAMED
    yield from _reasons(results, most)
    yield from _parameter_sets(results, verbose)
    yield from _left_out(results, verbose)
    yield from _guesses(results, most)


def _reasons(results: Sequence[Result], most: int | None) -> Iterator[str]:
    cases: dict[str, list[Result]] = defaultdict(list)
    for result in results:
        if reason := _reason(result.outcome):
            cases[reason].append(result)
    reasons = list(cases)
    shown = reasons[:most]
    for reason in shown:
        yield f"{_named(cases[reason])}: {reason}"
    if more := len(reasons) - len(shown):
        yield f"--verbose shows {counted(more, 'more note')} on single cases"


def _reason(outcome: CaseResult) -> str | None:
    if outcome.verdict == "inconclusive" and "No module named" in (outcome.error or ""):
        return "a package that the repository does not declare goes in its probe's `requires`"
    if outcome.verdict not in PASSES:
        return outcome.gap if outcome.verdict == "unsupported" else None
    if outcome.reference:
        return f"the numbers were compared with those of {outcome.reference}"
    return None if _has_sets_left(outcome) else outcome.error


def _has_sets_left(outcome: CaseResult) -> bool:
    return outcome.figures.get("sets_run", 0) < outcome.figures.get("sets", 0)


def _parameter_sets(results: Sequence[Result], verbose: bool) -> Iterator[str]:
    partial = [r for r in results if r.outcome.verdict in PASSES and _has_sets_left(r.outcome)]
    groups = [[result] for result in partial] if verbose else [partial]
    for group in filter(None, groups):
        run = sum(result.outcome.figures.get("sets_run", 0) for result in group)
        selected = sum(result.outcome.figures["sets"] for result in group)
        said = f"{run:g} of {selected:g} parameter sets ran; the rest skip, or repeat a compile"
        yield f"{_named(group)}: {said}"


def _left_out(results: Sequence[Result], verbose: bool) -> Iterator[str]:
    cases: dict[str, list[Result]] = defaultdict(list)
    for result in results:
        for what in result.outcome.left_out:
            cases[what].append(result)
    if verbose:
        yield from (f"{_named(group)}: left out: {what}" for what, group in cases.items())
        return
    if tuned := dict.fromkeys(found[1] for found in map(_AUTOTUNER.fullmatch, cases) if found):
        kernels = listed(tuned, _MOST_NAMED)
        yield f"left out: more autotuning configurations of {kernels}; --all-configs tries them"
    if others := [what for what in cases if not _AUTOTUNER.fullmatch(what)]:
        group = [result for what in others for result in cases[what]]
        more = f"; and {len(others) - _MOST_NAMED} more" if others[_MOST_NAMED:] else ""
        yield f"{_named(group)}: left out: {'; '.join(others[:_MOST_NAMED])}{more}"


def _guesses(results: Sequence[Result], most: int | None) -> Iterator[str]:
    cases = {result.name for result in results if result.outcome.guessed}
    places = sorted({place for result in results for place in result.outcome.guessed})
    if places:
        where = listed(places, most)
        yield f"in {counted(len(cases), 'case')} a made-up value steered the code, at {where}"


def _named(results: Sequence[Result]) -> str:
    return listed(dict.fromkeys(case_title(result.name) for result in results), most=1)
