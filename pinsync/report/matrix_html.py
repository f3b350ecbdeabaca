"""The matrix as one page that loads nothing and runs no script.

Each cell links to a panel, which the style sheet shows while it is the address's fragment.
"""

import html
import re
from collections import Counter
from collections.abc import Iterable

from pinsync.evidence.model import BUILT_IN, CaseResult, Record
from pinsync.evidence.wording import ending
from pinsync.judge.matrix import Cell, Combination, Matrix
from pinsync.model.text import printable
from pinsync.report.matrix import MEANINGS, NOTHING, SIGNS, label, row_headings
from pinsync.report.page import document

_CASE_SIGNS: dict[str, str] = dict([*SIGNS.items(), ("unsupported", "-")])
# In the order of their columns. Other figures follow under their own names.
_FIGURES = {
    "relative_error": "relative error",
    "cosine": "cosine",
    "time_us": "time (µs)",
    "time_noise_us": "noise (µs)",
    "registers": "registers",
    "spill_bytes": "spill (bytes)",
}


def as_html(matrix: Matrix) -> str:
    legend = "".join(
        f'<li><span class="{standing}">{SIGNS[standing]} {standing}</span> {meaning}</li>'
        for standing, meaning in MEANINGS.items()
    )
    panels = "\n".join(
        _panel(row.combination, cell)
        for row in matrix.rows
        for cell in row.cells
        if cell.records or cell.stale
    )
    body = f"""<main>
<h1>CuTe DSL and QuACK compatibility</h1>
<p>What each pair of nvidia-cutlass-dsl and quack-kernels did with real kernels, as recorded by
pinsync. Open a cell for its cases, errors and figures.</p>
{_overview(matrix) if matrix.rows else f"<p>{_text(NOTHING)}</p>"}
<ul class="legend">{legend}</ul>
</main>
{panels}"""
    return document("CuTe DSL and QuACK compatibility", body, "matrix.css")


def _text(text: str) -> str:
    return html.escape(printable(text))


def _each(tag: str, texts: Iterable[str], attributes: str = "") -> str:
    return "".join(f"<{tag}{attributes}>{_text(text)}</{tag}>" for text in texts)


def _anchor(combination: Combination, cell: Cell) -> str:
    """Made from the conditions, so that a link still holds when rows are added."""
    words = (*combination.packages.values(), combination.cuda, combination.suite, cell.target)
    return "-".join(re.sub(r"[^\w.-]", lambda char: f"~{ord(char[0]):x}", word) for word in words)


def _overview(matrix: Matrix) -> str:
    columns = row_headings(matrix)
    header = _each("th", columns) + _each("th", matrix.targets, ' class="target"')
    lines = [
        _each("th", names, ' scope="row"') + "".join(_cell(row.combination, c) for c in row.cells)
        for row, names in zip(matrix.rows, zip(*columns.values(), strict=True), strict=True)
    ]
    body = "".join(f"<tr>{line}</tr>\n" for line in lines)
    return (
        f'<div class="scroll"><table class="overview">\n<thead><tr>{header}</tr></thead>\n'
        f"<tbody>\n{body}</tbody></table></div>"
    )


def _cell(combination: Combination, cell: Cell) -> str:
    if not cell.records and not cell.stale:
        return f'<td><span class="unknown">{label(cell)}</span></td>'
    anchor = _anchor(combination, cell)
    link = f'<a id="at-{anchor}" href="#{anchor}" class="{cell.standing}">{label(cell)}</a>'
    return f"<td>{link}</td>"


def _panel(combination: Combination, cell: Cell) -> str:
    anchor = _anchor(combination, cell)
    suite = "" if combination.suite == BUILT_IN else f", probe {combination.suite}"
    records = [_record(record, stale=False) for record in cell.records]
    records += [_record(record, stale=True) for record in cell.stale]
    return (
        f'<section class="panel" id="{anchor}">\n<header>'
        f"<h2>{combination.core} ({_text(combination.cuda + suite)}) on {cell.target}</h2>"
        f'<span class="{cell.standing}">{label(cell)}</span>'
        f'<a class="close" href="#at-{anchor}">Close</a></header>\n{"".join(records)}</section>'
    )


def _record(record: Record, *, stale: bool) -> str:
    conditions = record.conditions
    heading = f"{conditions.gpu}, driver {conditions.driver}" if conditions.gpu else "With no GPU"
    versions = (*conditions.packages, ("Python", conditions.python), ("torch", conditions.torch))
    counts = Counter(record.verdicts.values())
    notes = []
    if stale:
        notes.append("Stale: the probe's files have changed since, so this counts for nothing.")
    if record.gaps:
        notes.append(f"Incomplete: nothing proves {', '.join(sorted(record.gaps))}.")
    tally = ", ".join(f"{count} {verdict}" for verdict, count in sorted(counts.items()))
    return (
        _each("h3", [f"{heading}: {tally or 'no cases'}"])
        + f'<ul class="versions">{_each("li", map(" ".join, versions))}</ul>'
        + _each("p", notes, ' class="note"')
        + "".join(_failure(name, case) for name, case in sorted(record.failures.items()))
        + _cases(record)
    )


def _failure(name: str, case: CaseResult) -> str:
    heading = _each("h4", [f"{SIGNS['failed']} {name} {ending(case)}"])
    return heading + _each("pre", [case.error] if case.error else [])


def _cases(record: Record) -> str:
    present = {figure for case in record.cases.values() for figure in case.figures}
    figures = [figure for figure in _FIGURES if figure in present] + sorted(present - set(_FIGURES))
    names = (_FIGURES.get(figure, figure) for figure in figures)
    header = _each("th", ("case", "verdict")) + _each("th", names, ' class="figure"')
    body = "".join(_case(name, case, figures) for name, case in sorted(record.cases.items()))
    return (
        f'<div class="scroll"><table class="cases"><thead><tr>{header}</tr></thead>\n'
        f"<tbody>\n{body}</tbody></table></div>\n"
    )


def _case(name: str, case: CaseResult, figures: list[str]) -> str:
    reason = case.error if case.verdict == "unsupported" else None
    remark = reason or ", ".join(case.kernels)
    numbers = (f"{case.figures[key]:.7g}" if key in case.figures else "" for key in figures)
    return (
        f"<tr><td>{_text(name)}{_each('small', [remark] if remark else [])}</td>"
        f'<td><span class="{case.verdict}">{_CASE_SIGNS[case.verdict]} {case.verdict}</span></td>'
        + _each("td", numbers, ' class="figure"')
        + "</tr>\n"
    )
