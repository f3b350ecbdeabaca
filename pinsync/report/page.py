"""A report made of headings, lines, tables and excerpts, for a terminal, Markdown or HTML."""

import html
import textwrap
from collections.abc import Iterator, Sequence
from importlib.resources import files
from typing import Literal, NamedTuple, TypeAlias

from pinsync.model.text import markdown_block, markdown_text, one_line, printable

# How many columns a report for a terminal may take.
WIDTH = 100
_BADGES = ("ran", "compiled", "failed", "unsupported")
_DIFF_STYLES = {"+": "added", "-": "removed", "@": "hunk"}


class Heading(NamedTuple):
    """The title of a section."""

    text: str
    # 1 for a report's title, and 2 for its sections.
    level: int = 2
    tone: Literal["", "bad", "good"] = ""


class Table(NamedTuple):
    """Rows of text under a header."""

    header: Sequence[str]
    rows: Sequence[Sequence[str]]


class Items(NamedTuple):
    """A list of lines."""

    lines: Sequence[str]


class Excerpt(NamedTuple):
    """Text that is shown as it is, such as an error or a diff."""

    text: str
    is_diff: bool = False


Part: TypeAlias = Heading | Table | Items | Excerpt | str


def padded(rows: Sequence[Sequence[str]]) -> list[list[str]]:
    """Each cell as wide as its column."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return [list(map(str.ljust, row, widths)) for row in rows]


def text_table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> list[str]:
    cells = [list(map(one_line, row)) for row in (header, *rows)]
    return ["  ".join(row).rstrip() for row in padded(cells)]


def wrapped(text: str, lead: str = "") -> list[str]:
    """Lines of at most `WIDTH`, as far as no word has to be broken."""
    return textwrap.wrap(
        one_line(text),
        WIDTH,
        initial_indent=lead,
        subsequent_indent=" " * (len(lead) or 2),
        break_long_words=False,
        break_on_hyphens=False,
    )


def markdown_table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    lines = (header, ["---"] * len(header), *rows)
    return "\n".join(f"| {' | '.join(map(markdown_text, row))} |" for row in lines)


def as_text(parts: Sequence[Part], *, colour: bool = False, indent: str = "  ") -> str:
    """`indent` is that of plain lines, which stand under a heading or by themselves."""
    lines = (line for part in parts for line in _text(part, colour, indent))
    return "\n".join(lines).lstrip("\n") + "\n"


def _text(part: Part, colour: bool, indent: str) -> Iterator[str]:
    match part:
        case Heading(text, _, tone):
            style = {"": "1", "bad": "1;31", "good": "1;32"}[tone]
            yield from ("", f"\x1b[{style}m{one_line(text)}\x1b[0m" if colour else one_line(text))
        case Table(header, rows):
            yield from (f"  {line}" for line in text_table(header, rows))
        case Items(lines):
            yield from (f"  - {one_line(line)}" for line in lines)
        case Excerpt(text):
            yield from (f"    {line}" for line in printable(text).split("\n"))
        case str():
            yield f"{indent}{one_line(part)}"


def as_markdown(parts: Sequence[Part]) -> str:
    return "\n\n".join(map(_markdown, parts)) + "\n"


def _markdown(part: Part) -> str:
    match part:
        case Heading(text, level):
            return f"{'#' * (level + 2)} {markdown_text(text)}"
        case Table(header, rows):
            return markdown_table(header, rows)
        case Items(lines):
            return "\n".join(f"- {markdown_text(line)}" for line in lines)
        case Excerpt(text, is_diff):
            block = markdown_block(text)
            return block.replace("text", "diff", 1) if is_diff else block
        case str():
            return markdown_text(part)


def as_html(parts: Sequence[Part], title: str) -> str:
    body = "\n".join(map(_html, parts))
    return document(title, f"<main>\n{body}\n</main>", "matrix.css", "page.css")


def document(title: str, body: str, *sheets: str) -> str:
    """One page that loads nothing and runs no script. `sheets` are files beside this module."""
    style = "".join(files(__package__).joinpath(name).read_text("utf-8") for name in sheets)
    return f"""<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>{_escaped(title)}</title>
<style>
{style}</style>
</head>
<body>
{body}
</body>
</html>
"""


def _html(part: Part) -> str:
    match part:
        case Heading(text, level, tone):
            return f'<h{level} class="{tone}">{_escaped(text)}</h{level}>'
        case Table(header, rows):
            head = "".join(f"<th>{_escaped(name)}</th>" for name in header)
            body = "".join(f"<tr>{''.join(map(_cell, row))}</tr>\n" for row in rows)
            table = f"<table><thead><tr>{head}</tr></thead>\n<tbody>\n{body}</tbody></table>"
            return f'<div class="scroll">{table}</div>'
        case Items(lines):
            return f"<ul>{''.join(f'<li>{_escaped(line)}</li>' for line in lines)}</ul>"
        case Excerpt(text, is_diff=True):
            lines = "".join(map(_diff_line, text.split("\n")))
            return f'<pre class="diff" tabindex="0">{lines}</pre>'
        case Excerpt(text):
            return f"<pre>{_escaped(text)}</pre>"
        case str():
            return f"<p>{_escaped(part)}</p>"


def _cell(text: str) -> str:
    """A verdict looks as it does in the matrix."""
    word = text.partition(" ")[0]
    shown = f'<span class="{word}">{_escaped(text)}</span>' if word in _BADGES else _escaped(text)
    return f"<td>{shown}</td>"


def _diff_line(line: str) -> str:
    style = _DIFF_STYLES.get(line[:1])
    return f'<span class="{style}">{_escaped(line)}\n</span>' if style else f"{_escaped(line)}\n"


def _escaped(text: str) -> str:
    return html.escape(printable(text))
