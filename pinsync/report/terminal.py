"""The formats for people: `full`, with source excerpts, and `concise`, a line a finding."""

from collections.abc import Iterator, Sequence

from pinsync.model.findings import Finding, Location
from pinsync.model.text import counted, listed, one_line, printable

_STYLES = {"error": "1;31", "warning": "1;33", "margin": "1;34", "strong": "1"}
# How much of a long line is shown on either side of the marked stretch.
_CONTEXT = 80
# Of a finding's other places, how many are shown with their line, and how many more are named.
_MOST_EXCERPTS = 4
_MOST_NAMED = 10


def full(findings: Sequence[Finding], colour: bool) -> str:
    return "".join(f"{block(finding, colour)}\n\n" for finding in findings) + f"{tally(findings)}\n"


def concise(findings: Sequence[Finding], colour: bool) -> str:
    lines = []
    for finding in findings:
        place = f"{_place(finding.location)}: " if finding.location else ""
        lines.append(f"{place}{_label(finding, colour)}: {one_line(finding.message)}\n")
    return "".join(lines) + f"{tally(findings)}\n"


def tally(findings: Sequence[Finding]) -> str:
    if not findings:
        return "No findings."
    errors = sum(finding.severity == "error" for finding in findings)
    return f"Found {counted(errors, 'error')} and {counted(len(findings) - errors, 'warning')}."


def block(finding: Finding, colour: bool = False) -> str:
    """One finding: what is wrong, where, the other side, why, and what to do."""
    shown, rest = finding.related[:_MOST_EXCERPTS], finding.related[_MOST_EXCERPTS:]
    places = [finding.location, *(other.location for other in shown)]
    margin = " " * max((len(str(place.line)) for place in places if place), default=1)
    lines = [f"{_label(finding, colour)}: {_paint(one_line(finding.message), 'strong', colour)}"]
    if finding.location:
        lines += _excerpt(finding.location, finding.severity, "", margin, colour)
    for other in shown:
        lines += _excerpt(other.location, "margin", other.label, margin, colour)
    if rest:
        more = listed((one_line(str(other.location)) for other in rest), _MOST_NAMED)
        lines.append(f"{margin}{_paint(':::', 'margin', colour)} also {more}")
    for kind, text in (*(("note", note) for note in finding.notes), ("help", finding.remedy)):
        if text:
            body = printable(text).replace("\n", f"\n{margin}       | ")
            lines.append(f"{margin} {_paint(f'= {kind}:', 'strong', colour)} {body}")
    return "\n".join(lines)


def _excerpt(place: Location, style: str, label: str, margin: str, colour: bool) -> Iterator[str]:
    arrow, mark = (":::", "-") if style == "margin" else ("-->", "^")
    heading = f"{margin}{_paint(arrow, 'margin', colour)} {_place(place)}"
    if not place.excerpt:
        yield f"{heading} {one_line(label)}".rstrip()
        return
    before, stretch, after = _split(place)
    yield heading
    number = f"{place.line:>{len(margin)}} |"
    yield f"{_paint(number, 'margin', colour)} {before}{stretch}{after}"
    if pointer := f"{mark * len(stretch)} {one_line(label)}".strip():
        gutter = _paint(f"{margin} |", "margin", colour)
        yield f"{gutter} {' ' * len(before)}{_paint(pointer, style, colour)}"


def _split(place: Location) -> tuple[str, ...]:
    """The excerpt as it is shown: before, within and after the marked stretch."""
    start = place.column - 1
    end = min(max(start, place.end_column - 1), start + 2 * _CONTEXT)
    before, stretch, after = place.excerpt[:start], place.excerpt[start:end], place.excerpt[end:]
    if len(before) > _CONTEXT:
        before = f"...{before[-_CONTEXT:]}"
    if len(after) > _CONTEXT:
        after = f"{after[:_CONTEXT]}..."
    return tuple(one_line(part.replace("\t", "    ")) for part in (before, stretch, after))


def _place(location: Location) -> str:
    return f"{one_line(location.path)}:{location.line}:{location.column}"


def _label(finding: Finding, colour: bool) -> str:
    return _paint(f"{finding.severity}[{finding.rule}]", finding.severity, colour)


def _paint(text: str, style: str, colour: bool) -> str:
    return f"\x1b[{_STYLES[style]}m{text}\x1b[0m" if colour else text
