"""Adding settings to pinsync.toml, or to pyproject.toml where that holds them already."""

import re
import tomllib
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import tomlkit
from tomlkit.exceptions import TOMLKitError
from tomlkit.items import Item

from pinsync.adopt.proposal import GUESSED, TRIED, Entry, Value
from pinsync.model.errors import InputError
from pinsync.model.text import one_line
from pinsync.repository.settings.load import OWN_FILE

_WIDTH = 80
# From pinsync's first table in a pyproject.toml to the next table of somebody else.
_OUR_TABLES = re.compile(
    r"(?ms)^[ \t]*\[\[?tool\.pinsync[].].*?(?=^[ \t]*\[\[?(?!\[?tool\.pinsync[].])\w|\Z)"
)
# From the comment to the table's last line: the next header, or the comments above it, end it.
_OWN_PROBE = re.compile(
    rf"(?m)(?:^\n)?^# (?:{re.escape(GUESSED)}|{re.escape(TRIED)})\n"
    r"\[(?:tool\.pinsync\.)?probes\.(?P<name>[\w-]+)\]\n"
    r"(?:(?!(?:[ \t]*(?:#.*)?\n)*+[ \t]*(?:\[|\Z)).*\n?)*"
)


def with_entries(path: str, text: str, entries: Sequence[Entry]) -> str:
    """Only pinsync's tables are written back, since dumping a whole document can reorder it."""
    place = () if path == OWN_FILE else ("tool", "pinsync")
    expected = tomllib.loads(text)
    for entry in entries:
        _table(expected, place, entry)[entry.key] = entry.value
    ours = _OUR_TABLES.search(text) if place else None
    start, end = ours.span() if ours else (0, len(text))
    # Among dotted keys and in inline tables there is no room for a header or a comment.
    for is_inline in (False, True):
        with suppress(TOMLKitError, tomllib.TOMLDecodeError, ValueError):
            new = text[:start] + _edited(text[start:end], place, entries, is_inline) + text[end:]
            if tomllib.loads(new) == expected:
                return new
    wanted = _edited("", place, entries)
    raise InputError(f"pinsync cannot add to settings in this form; add by hand:\n{wanted}", path)


def without_own_probes(path: str, text: str) -> tuple[str, list[str]]:
    """Without the probes of tests that `init` wrote and marked, and with their names."""
    place = () if path == OWN_FILE else ("tool", "pinsync")
    names = []
    for match in reversed(list(_OWN_PROBE.finditer(text))):
        shorter = text[: match.start()] + text[match.end() :]
        with suppress(tomllib.TOMLDecodeError):
            others = _probes(text, place)
            if others.pop(match["name"], None) and _probes(shorter, place) == others:
                text = shorter
                names.append(match["name"])
    return text, names


def _probes(text: str, place: Sequence[str]) -> dict[str, Any]:
    table = tomllib.loads(text)
    for key in (*place, "probes"):
        table = table.get(key, {})
    return table


def _edited(
    text: str, place: Sequence[str], entries: Sequence[Entry], is_inline: bool = False
) -> str:
    # Comments at the end belong to whatever follows.
    body = re.sub(r"(?<=\n)(?:[ \t]*(?:#.*)?\n)*+\Z", "", text) if place else text
    document = tomlkit.parse(body)
    for entry in entries:
        table = _table(document, place, entry)
        item = _item(entry.value, is_inline=is_inline)
        is_new = entry.key not in table
        table[entry.key] = item
        if is_new and not is_inline:
            # tomlkit keeps a comment with its key only as part of the key's indentation.
            margin = item.trivia.indent.lstrip("\n")
            item.trivia.indent += f"# {one_line(entry.reason)}\n{margin}"
    return tomlkit.dumps(document) + text[len(body) :]


def _table(document: Any, place: Sequence[str], entry: Entry) -> Any:
    """The table that an entry goes into."""
    for key in (*place, "probes") if isinstance(entry.value, dict) else place:
        if key not in document:
            document[key] = {}
        document = document[key]
    return document


def _item(value: Value | int, *, is_inline: bool) -> Item:
    if isinstance(value, dict):
        table = tomlkit.inline_table() if is_inline else tomlkit.table()
        table.update({key: _item(each, is_inline=is_inline) for key, each in value.items()})
        return table
    if isinstance(value, list):
        return tomlkit.item(value).multiline(not is_inline and len(repr(value)) > _WIDTH)
    return tomlkit.item(value)
