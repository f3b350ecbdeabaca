"""A verification's results, for a terminal, a pull request or a script."""

import json
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

from pinsync.evidence.model import Conditions
from pinsync.evidence.wording import case_title, ending
from pinsync.model.pair import DSL
from pinsync.model.text import counted, markdown_block, markdown_text, printable
from pinsync.report.case_notes import case_notes
from pinsync.report.case_table import PROBLEMS, case_table, fitted
from pinsync.report.page import markdown_table, wrapped
from pinsync.verify.results import Result, Verification

_VERDICTS = ("failed", "inconclusive", "ran", "compiled", "unsupported")
_MOST_CASES = 3


def render(verification: Verification, format: str, verbose: bool = False) -> str:
    if format == "json":
        return json.dumps(verification_fields(verification), indent=2) + "\n"
    if format == "markdown":
        return "\n".join(_markdown(verification, verbose)) + "\n"
    return "\n".join(map(printable, _text(verification, verbose))) + "\n"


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


def _text(verification: Verification, verbose: bool) -> Iterator[str]:
    for title, results in _by_candidate(verification).items():
        yield from wrapped(title)
        yield from fitted(case_table(results, verbose))
        for heading, first in _problems(results, verbose):
            yield from ("", *wrapped(heading), f"  {first.outcome.error}", f"  log: {first.log}")
        yield ""
    yield from _remarks(verification, verbose)
    yield _totals(verification)


def _markdown(verification: Verification, verbose: bool) -> Iterator[str]:
    for title, results in _by_candidate(verification).items():
        yield from (f"### {markdown_text(title)}", "")
        yield markdown_table(*case_table(results, verbose))
        for heading, first in _problems(results, verbose):
            yield from ("", markdown_text(heading), "", markdown_block(first.outcome.error or ""))
        yield ""
    yield from (f"- {markdown_text(remark)}" for remark in _remarks(verification, verbose))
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


def _problems(results: Sequence[Result], verbose: bool) -> Iterator[tuple[str, Result]]:
    """Each distinct error once, with the cases that met it."""
    groups: dict[tuple[object, ...], list[Result]] = defaultdict(list)
    for result in results:
        if result.outcome.verdict in PROBLEMS:
            groups[result.outcome[:3]].append(result)
    for group in groups.values():
        outcome = group[0].outcome
        targets: dict[str, list[str]] = defaultdict(list)
        for result in group:
            targets[case_title(result.name)].append(result.conditions.place)
        cases = [f"{name} on {', '.join(where)}" for name, where in targets.items()]
        if not verbose and (rest := cases[_MOST_CASES:]):
            cases[_MOST_CASES:] = [f"and {counted(len(rest), 'more case')}"]
        yield f"{ending(outcome)}: {'; '.join(cases)}", group[0]


def _remarks(verification: Verification, verbose: bool) -> Iterator[str]:
    yield from (f"note: {note}" for note in verification.stand_ins())
    yield from (f"note: {note}" for note in case_notes(verification.results, verbose))
    yield from (f"warning: {warning}" for warning in verification.warnings)
    yield from (f"not proven: {reason}" for reason in verification.shortfalls())


def _totals(verification: Verification) -> str:
    results = verification.results
    counts: Counter[str] = Counter(result.outcome.verdict for result in results)
    totals = ", ".join(f"{n} {verdict}" for verdict in _VERDICTS if (n := counts.get(verdict)))
    reused = sum(result.seconds is None for result in results)
    return (totals or "no results") + (f" ({reused} from earlier runs)" if reused else "")
