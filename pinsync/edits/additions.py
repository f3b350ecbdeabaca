"""Writing a new pin beside the dependency that brings its package."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

from pinsync.edits.transaction import Change
from pinsync.model.errors import InputError
from pinsync.repository.manifests.draft import name_of
from pinsync.repository.manifests.text import Text
from pinsync.repository.project import Project
from pinsync.rules.wanted import Addition


def add(project: Project, additions: Sequence[Addition], changes: Sequence[Change]) -> list[Change]:
    """`changes`, with the new pins. A move keeps each line where it is, so those come first."""
    by_path = {change.path: change for change in changes}
    for addition in sorted(additions, key=lambda each: each.beside.location, reverse=True):
        path = addition.beside.location.path
        old = (project.root / path).read_bytes()
        data = by_path[path].new if path in by_path else old
        text = Text(path, data.decode("utf-8-sig", "surrogateescape"))
        write = _into_array if project.repository.manifests[path].kind == "pyproject" else _as_line
        before, after = (
            each.encode(errors="surrogateescape") for each in (text.content, write(text, addition))
        )
        by_path[path] = Change(path, old, data.removesuffix(before) + after)
    return sorted(by_path.values())


def _pin(addition: Addition) -> str:
    marker = addition.beside.marker
    condition = f"; {str(marker).replace(chr(34), chr(39))}" if marker else ""
    return f"{addition.name}{addition.extras}=={addition.version}{condition}"


def _as_line(text: Text, addition: Addition) -> str:
    place = addition.beside.location
    last = text.continued(place.line)[-1]
    end = text.start(last) + len(text.line(last))
    ending = "\r\n" if "\r\n" in text.content else "\n"
    line = text.line(place.line)[: place.column - 1] + _pin(addition)
    return text.content[:end] + ending + line + text.content[end:]


def _into_array(text: Text, addition: Addition) -> str:
    """Only the array is written back, since dumping a whole document can reorder its tables."""
    import tomlkit

    place, content = addition.beside.location, text.content
    line_start, line = text.start(place.line), text.line(place.line)
    for array in _arrays(tomlkit.parse(content)):
        old = array.as_string()
        start = content.rfind(old, 0, line_start + len(line) + len(old))
        names = [name_of(each) if isinstance(each, str) else "" for each in array]
        if start >= 0 and start + len(old) > line_start and addition.beside.name in names:
            array.insert(names.index(addition.beside.name) + 1, _pin(addition))
            new = array.as_string()
            new = re.sub(r"\r?\n", "\r\n", new) if "\r\n" in old else new
            return content[:start] + new + content[start + len(old) :]
    raise InputError(f"add {_pin(addition)} here by hand; no file was changed", *place[:2])


def _arrays(item: Any) -> Iterator[Any]:
    if isinstance(item, dict):
        for value in item.values():
            yield from _arrays(value)
    elif isinstance(item, list) and hasattr(item, "multiline"):
        yield item
