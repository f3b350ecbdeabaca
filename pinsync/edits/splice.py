"""Replacing version text in files, and no other byte."""

import re
from codecs import BOM_UTF8
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from packaging.version import Version

from pinsync.edits.transaction import Change
from pinsync.model.errors import InputError
from pinsync.repository.manifests.model import Declaration
from pinsync.repository.manifests.text import Text


class Move(NamedTuple):
    """A declaration, and the version that it is to have."""

    declaration: Declaration
    version: Version


class _Replacement(NamedTuple):
    start: int
    end: int
    text: str


def splice(root: Path, moves: Sequence[Move], extras: Sequence[Declaration] = ()) -> list[Change]:
    """`extras` are the declarations that get [cu13]."""
    slots = [(pin.slot, version) for pin, version in moves if pin.slot]
    paths = {slot.path for slot, _ in slots} | {pin.location.path for pin in extras}
    changes = []
    for path in sorted(paths):
        old = (root / path).read_bytes()
        text = Text(path, old.decode("utf-8-sig", "surrogateescape"))
        replacements = [_with_cu13(text, pin) for pin in extras if pin.location.path == path]
        for slot, version in slots:
            if slot.path == path:
                replacements.append(_Replacement(slot.start, slot.end, slot.text(version)))
        mark = BOM_UTF8 if old.startswith(BOM_UTF8) else b""
        new = _replaced(text, replacements).encode(errors="surrogateescape")
        changes.append(Change(path, old, mark + new))
    return changes


def _with_cu13(text: Text, pin: Declaration) -> _Replacement:
    if pin.extras_column is None:
        raise InputError("add the extra cu13 here by hand; no file was changed", *pin.location[:2])
    start = text.start(pin.location.line) + pin.extras_column
    if bracket := re.compile(r"[ \t]*\[").match(text.content, start):
        return _Replacement(bracket.end(), bracket.end(), "cu13," if pin.extras else "cu13")
    return _Replacement(start, start, "[cu13]")


def _replaced(text: Text, replacements: list[_Replacement]) -> str:
    parts, position = [], 0
    # Where a bare name gets both, its extra stays before its version.
    for start, end, new in sorted(replacements, key=lambda each: each[:2]):
        if start < position:
            raise InputError("two pins share their version text; edit this file by hand", text.path)
        parts += [text.content[position:start], new]
        position = end
    return "".join([*parts, text.content[position:]])
