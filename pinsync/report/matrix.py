"""The matrix for the terminal, as Markdown and as JSON."""

import json
from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any

from pinsync.evidence.case_json import case_fields
from pinsync.evidence.model import BUILT_IN, Conditions, Record
from pinsync.evidence.wording import cases_on_targets, headline
from pinsync.judge.matrix import Cell, Matrix
from pinsync.model.pair import DSL, QUACK
from pinsync.model.text import markdown_text, one_line
from pinsync.model.verdicts import Standing
from pinsync.report.page import padded

# A sign as well as a word, so that nothing depends on colour.
SIGNS: dict[Standing, str] = {"ran": "●", "compiled": "○", "failed": "✗", "unknown": "?"}
MEANINGS: dict[Standing, str] = {
    "ran": "launched on that GPU and matched the reference",
    "compiled": "machine code was built, nothing ran",
    "failed": "at least one case failed",
    "unknown": "no complete, current evidence",
}
NOTHING = "No evidence matches. Record some with `pinsync verify`."

_COLOURS: dict[Standing, int] = {"ran": 32, "compiled": 36, "failed": 31, "unknown": 2}


def label(cell: Cell) -> str:
    count = f" ({len(cell.failed_cases)})" if cell.failed_cases else ""
    return f"{SIGNS[cell.standing]} {cell.standing}{count}"


def row_headings(matrix: Matrix) -> dict[str, list[str]]:
    """The columns that name a row. Beyond the pair and flavour, only those that tell rows apart."""
    rows = [row.combination for row in matrix.rows]
    columns = {
        "DSL": [row.core.packages.get(DSL, "-") for row in rows],
        "QuACK": [row.core.packages.get(QUACK, "-") for row in rows],
        "CUDA": [row.cuda if DSL in row.core.names else "-" for row in rows],
    }
    companions = {"FA4": [row.fa4 for row in rows], "tvm-ffi": [row.tvm_ffi for row in rows]}
    companions["Also"] = [", ".join(map(" ".join, row.others)) for row in rows]
    for title, versions in companions.items():
        if len(set(versions)) > 1 or (title == "Also" and "-" in columns["DSL"]):
            columns[title] = [version or "-" for version in versions]
    if any(row.suite != BUILT_IN for row in rows):
        columns["Probes"] = [row.suite for row in rows]
    return columns


def _wide_label(cell: Cell) -> str:
    """With room to spare, a lone failure is named."""
    failed = cell.failed_cases
    return f"{SIGNS['failed']} failed ({failed[0]})" if len(failed) == 1 else label(cell)


def _table(matrix: Matrix, escape: Callable[[str], str]) -> list[list[str]]:
    """The header and the rows, padded to the width of each column."""
    columns = [[name, *map(escape, texts)] for name, texts in row_headings(matrix).items()]
    for index, target in enumerate(matrix.targets):
        columns.append([target, *(escape(_wide_label(row.cells[index])) for row in matrix.rows)])
    return padded(list(zip(*columns, strict=True)))


def _legend() -> list[str]:
    return [f"{SIGNS[standing]} {standing}: {meaning}" for standing, meaning in MEANINGS.items()]


def as_text(matrix: Matrix, *, colour: bool = False) -> str:
    if not matrix.rows:
        return f"{NOTHING}\n"
    header, *lines = _table(matrix, one_line)
    if colour:
        for row, line in zip(matrix.rows, lines, strict=True):
            for index, cell in enumerate(row.cells, -len(row.cells)):
                line[index] = f"\x1b[{_COLOURS[cell.standing]}m{line[index]}\x1b[0m"
    table = ["  ".join(line).rstrip() for line in (header, *lines)]
    parts = (table, _legend(), _causes(matrix))
    return "\n\n".join("\n".join(part) for part in parts if part) + "\n"


def _causes(matrix: Matrix) -> list[str]:
    """Each distinct error once, under the cases and pairs that met it."""
    causes: dict[str, list[tuple[str, Conditions]]] = defaultdict(list)
    for cell in (cell for row in matrix.rows for cell in row.cells):
        for record in cell.records:
            for name, case in sorted(record.failures.items()):
                causes[headline(case) or case.stage or ""].append((name, record.conditions))
    lines = []
    for error, places in causes.items():
        cases = cases_on_targets((name, conditions.target) for name, conditions in places)
        pairs = ", ".join(dict.fromkeys(str(conditions.core) for _, conditions in places))
        lines += [one_line(f"{cases}, with {pairs}:"), f"    {one_line(error)}"]
    return lines


def as_markdown(matrix: Matrix) -> str:
    if not matrix.rows:
        return f"{NOTHING}\n"
    header, *lines = _table(matrix, markdown_text)
    rule = ["-" * len(text) for text in header]
    table = "".join(f"| {' | '.join(line)} |\n" for line in (header, rule, *lines))
    return f"{table}\n{'. '.join(_legend())}.\n"


def as_json(matrix: Matrix) -> str:
    rows = [
        {
            "packages": row.combination.packages,
            "cuda": row.combination.cuda,
            "suite": row.combination.suite,
            "cells": {cell.target: _cell_fields(cell) for cell in row.cells},
        }
        for row in matrix.rows
    ]
    return json.dumps({"targets": matrix.targets, "rows": rows}, indent=2) + "\n"


def _cell_fields(cell: Cell) -> dict[str, Any]:
    def records(records: Sequence[Record], stale: bool) -> list[dict[str, Any]]:
        return [_record_fields(record) | {"stale": stale} for record in records]

    return {
        "standing": cell.standing,
        "records": records(cell.records, stale=False) + records(cell.stale, stale=True),
    }


def _record_fields(record: Record) -> dict[str, Any]:
    conditions = record.conditions
    return {
        "packages": conditions.versions,
        "machine": conditions.machine or None,
        "python": conditions.python,
        "torch": conditions.torch,
        "gpu": conditions.gpu or None,
        "driver": conditions.driver or None,
        "gaps": sorted(record.gaps),
        "cases": {name: case_fields(case) for name, case in sorted(record.cases.items())},
    }
