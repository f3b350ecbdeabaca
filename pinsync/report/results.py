"""A verification's results, for a terminal, a pull request or a script."""

import json
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

from pinsync.evidence.model import CaseResult, Conditions
from pinsync.evidence.wording import ending
from pinsync.model.pair import DSL
from pinsync.model.text import counted, markdown_block, markdown_text, printable
from pinsync.model.verdicts import PASSES
from pinsync.report.page import markdown_table, text_table
from pinsync.verify.results import Result, Verification

_VERDICTS = ("failed", "inconclusive", "ran", "compiled", "unsupported")
_MOST_PLACES = 3


def render(verification: Verification, format: str) -> str:
    if format == "json":
        return json.dumps(verification_fields(verification), indent=2) + "\n"
    lines = _markdown(verification) if format == "markdown" else map(printable, _text(verification))
    return "\n".join(lines) + "\n"


def verification_fields(verification: Verification) -> dict[str, Any]:
    return {
        "results": [result_fields(result) for result in verification.results],
        "warnings": [*verification.warnings, *verification.shortfalls()],
        "notes": verification.stand_ins(),
    }


def result_fields(result: Result) -> dict[str, Any]:
    conditions, outcome = result.conditions, result.outcome
    probe, _, case = result.name.partition("/")
    return {
        "probe": probe,
        "case": case,
        "target": conditions.target,
        "product": conditions.product or None,
        "packages": conditions.versions,
        "verdict": outcome.verdict,
        "stage": outcome.stage,
        "error": outcome.error,
        "cuda": conditions.cuda,
        "gpu": conditions.gpu or None,
        "kernels": list(outcome.kernels),
        "definitions": list(outcome.definitions),
        "code": dict(outcome.code),
        "reference": outcome.reference,
        "dependencies": dict(outcome.dependencies),
        "gap": outcome.gap,
        "figures": dict(outcome.figures),
        "builds": [build._asdict() for build in outcome.builds],
        "launches": [launch._asdict() for launch in outcome.launches],
        "caught": list(outcome.caught),
        "left_out": list(outcome.left_out),
        "guessed": list(outcome.guessed),
        "seconds": None if result.seconds is None else round(result.seconds, 2),
        "log": str(result.log),
    }


def _text(verification: Verification) -> Iterator[str]:
    for title, results in _by_candidate(verification).items():
        header, *rows = _grid(results)
        yield title
        yield from (f"  {line}" for line in text_table(header, rows))
        for heading, first in _problems(results):
            yield from ("", heading, f"  {first.outcome.error}", f"  log: {first.log}")
        yield ""
    yield from _remarks(verification)
    yield _totals(verification)


def _markdown(verification: Verification) -> Iterator[str]:
    for title, results in _by_candidate(verification).items():
        header, *rows = _grid(results)
        yield from (f"### {markdown_text(title)}", "", markdown_table(header, rows))
        for heading, first in _problems(results):
            yield from ("", markdown_text(heading), "", markdown_block(first.outcome.error or ""))
        yield ""
    yield from (f"- {markdown_text(remark)}" for remark in _remarks(verification))
    yield from ("", _totals(verification))


def _by_candidate(verification: Verification) -> dict[str, list[Result]]:
    groups: dict[str, list[Result]] = defaultdict(list)
    for result in verification.results:
        groups[_title(result.conditions)].append(result)
    return groups


def _title(conditions: Conditions) -> str:
    versions = conditions.versions
    core = conditions.core.packages
    others = [f"{name} {version}" for name, version in versions.items() if name not in core]
    details = ", ".join([conditions.cuda, *others] if DSL in core else others)
    title = " + ".join(f"{name} {version}" for name, version in core.items())
    return f"{title} ({details})" if details else title


def _grid(results: Sequence[Result]) -> list[list[str]]:
    """Cases by targets, below a header row."""
    targets = list(dict.fromkeys(result.conditions.place for result in results))
    cells = {(result.name, result.conditions.place): _cell(result.outcome) for result in results}
    rows = [
        [name, *(cells.get((name, target), "-") for target in targets)]
        for name in dict.fromkeys(result.name for result in results)
    ]
    return [["case", *targets], *rows]


def _cell(outcome: CaseResult) -> str:
    return outcome.verdict.upper() if outcome.verdict in _VERDICTS[:2] else outcome.verdict


def _problems(results: Sequence[Result]) -> Iterator[tuple[str, Result]]:
    """Each distinct error once, with the cases that met it."""
    groups: dict[tuple[object, ...], list[Result]] = defaultdict(list)
    for result in results:
        if result.outcome.verdict in _VERDICTS[:2]:
            groups[result.outcome[:3]].append(result)
    for group in groups.values():
        outcome = group[0].outcome
        targets: dict[str, list[str]] = defaultdict(list)
        for result in group:
            targets[result.name].append(result.conditions.place)
        cases = "; ".join(f"{name} on {', '.join(where)}" for name, where in targets.items())
        yield f"{ending(outcome)}: {cases}", group[0]


def _remarks(verification: Verification) -> Iterator[str]:
    yield from (f"note: {note}" for note in verification.stand_ins())
    yield from (f"note: {note}" for note in _case_notes(verification.results))
    yield from (f"note: {note}" for note in _guesses(verification.results))
    yield from (f"warning: {warning}" for warning in verification.warnings)
    yield from (f"not proven: {reason}" for reason in verification.shortfalls())


def _case_notes(results: Sequence[Result]) -> Iterator[str]:
    """What a pass or a skip leaves unsaid, once for all the cases that it is true of."""
    cases: dict[str, dict[str, None]] = defaultdict(dict)
    for result in results:
        left_out = (f"left out: {what}" for what in result.outcome.left_out)
        for note in filter(None, (_case_note(result.outcome), *left_out)):
            cases[note][result.name] = None
    for note, (first, *others) in cases.items():
        yield f"{first}{f' and {len(others)} more' if others else ''}: {note}"


def _guesses(results: Sequence[Result]) -> Iterator[str]:
    """One note for all, since the places differ from case to case."""
    cases = {result.name for result in results if result.outcome.guessed}
    places = sorted({place for result in results for place in result.outcome.guessed})
    if places:
        more = f" and {len(places) - _MOST_PLACES} more" if places[_MOST_PLACES:] else ""
        where = ", ".join(places[:_MOST_PLACES]) + more
        yield f"in {counted(len(cases), 'case')} a made-up value steered the code, at {where}"


def _case_note(outcome: CaseResult) -> str | None:
    if outcome.verdict == "inconclusive" and "No module named" in (outcome.error or ""):
        return "a package that the repository does not declare goes in its probe's `requires`"
    if outcome.verdict not in PASSES:
        return outcome.gap if outcome.verdict == "unsupported" else None
    if outcome.reference:
        return f"the numbers were compared with those of {outcome.reference}"
    selected, run = (outcome.figures.get(key, 0) for key in ("sets", "sets_run"))
    if run < selected:
        return f"{run:g} of {selected:g} parameter sets ran; the rest skip, or repeat a compile"
    return outcome.error


def _totals(verification: Verification) -> str:
    results = verification.results
    counts: Counter[str] = Counter(result.outcome.verdict for result in results)
    totals = ", ".join(f"{n} {verdict}" for verdict in _VERDICTS if (n := counts.get(verdict)))
    reused = sum(result.seconds is None for result in results)
    return (totals or "no results") + (f" ({reused} from earlier runs)" if reused else "")
