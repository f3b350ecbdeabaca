"""Joining records from several machines. The order in which they come makes no difference."""

import json
from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from pinsync.evidence.case_json import case_fields
from pinsync.evidence.inputs import UNKNOWN, essence
from pinsync.evidence.model import CaseResult, Conditions, Record
from pinsync.model.verdicts import rank


class Disagreement(NamedTuple):
    """One case that ended differently with the same packages, source and target."""

    case: str
    sides: tuple[tuple[Conditions, CaseResult], ...]


def merge(records: Iterable[Record]) -> list[Record]:
    alike: dict[Conditions, list[Record]] = defaultdict(list)
    for record in records:
        alike[record.conditions].append(record)
    return [_join(conditions, group) for conditions, group in sorted(alike.items())]


def _join(conditions: Conditions, records: list[Record]) -> Record:
    cases = {
        name: min((record.cases[name] for record in records if name in record.cases), key=_order)
        for name in {name for record in records for name in record.cases}
    }
    # Records can list different tests, so a case stays a gap until one of them has its result.
    lacking = {gap for record in records for gap in record.gaps if "/" in gap} - cases.keys()
    partial = {name for name, case in cases.items() if case.gap}
    shared = frozenset.intersection(*(record.gaps for record in records))
    return Record(conditions, cases, shared | lacking | partial, _joint_inputs(records))


def _joint_inputs(records: list[Record]) -> dict[str, str]:
    """Tests that were listed from different files have to be listed again."""
    states: dict[str, set[str]] = defaultdict(set)
    for record in records:
        for name, state in record.inputs.items():
            states[name].add(state)
    return {
        name: min(seen) if len(set(map(essence, seen))) == 1 else UNKNOWN
        for name, seen in states.items()
    }


def _order(result: CaseResult) -> tuple[int, str]:
    """Where results differ the worst is kept, so that a merge never makes a pass."""
    return rank(result.verdict), json.dumps(case_fields(result))


def disagreements(records: Iterable[Record]) -> list[Disagreement]:
    """`compiled` beside `ran` is none: one machine had the GPU, and the other did not."""
    sides: dict[tuple[Conditions, str], dict[tuple[Conditions, str], CaseResult]]
    sides = defaultdict(dict)
    for conditions, cases, *_ in records:
        anywhere = conditions._replace(python="", torch="", gpu="", driver="", machine="")
        for name, result in cases.items():
            seen = sides[anywhere, name].setdefault((conditions, result.verdict), result)
            sides[anywhere, name][conditions, result.verdict] = min(seen, result, key=_order)
    return [
        Disagreement(name, tuple((key[0], results[key]) for key in sorted(results)))
        for (_, name), results in sorted(sides.items())
        if len({"compiled" if verdict == "ran" else verdict for _, verdict in results}) > 1
        and _had_the_same_inputs(list(results.values()))
    ]


def _had_the_same_inputs(results: list[CaseResult]) -> bool:
    read = {(name, essence(state)) for result in results for name, state in result.inputs.items()}
    return len(read) == len(dict(read))
