"""constraints/calls.json: reading it, and writing it with one argument to a line."""

import json
from collections import Counter
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

from pinsync.calls.recording import Entry, Recording
from pinsync.calls.schema import Malformed, require_call, require_undescribed
from pinsync.model.errors import InputError
from pinsync.model.probes import CALLS_FILE
from pinsync.system.paths import is_inside

FORMAT = 1
SIZE_LIMIT = 16 << 20

_ORDER = ("name", "function", "wheel", "folder", "pair", "compilers", "target", "kernels", "reason")


def read(root: Path, path: str = CALLS_FILE) -> Recording:
    """Empty if there is no file."""
    file = root / path
    if not is_inside(root, path):
        raise InputError("a link leads out of the repository", path)
    if not file.exists():
        return Recording()
    if not file.is_file() or file.stat().st_size > SIZE_LIMIT:
        raise InputError(f"this is not a file of at most {SIZE_LIMIT >> 20} MiB", path)
    try:
        return load(file.read_bytes())
    except InputError as error:
        raise InputError(error.message, path, error.line) from None


def load(data: bytes) -> Recording:
    try:
        document = json.loads(data)
    except json.JSONDecodeError as error:
        raise _damaged(f"it is not JSON ({error.msg})", error.lineno) from None
    except (ValueError, RecursionError):
        raise _damaged("it is not JSON") from None
    version = document.get("format") if isinstance(document, dict) else None
    if type(version) is int and version > FORMAT:
        message = (
            f"this file has format {version}, and this pinsync reads {FORMAT}: upgrade pinsync"
        )
        raise InputError(message)
    if type(version) is not int or version != FORMAT:
        raise _damaged("`format` is missing or not valid")
    if unknown := sorted(document.keys() - {"format", *Recording._fields}):
        raise _damaged(f"`{unknown[0]}` is not a known key")
    calls = _entries(document.get("calls"), "calls", require_call)
    for name, count in Counter(call["name"] for call in calls).items():
        if count > 1:
            raise _damaged(f"{count} calls are named {name}")
    undescribed = _entries(document.get("undescribed", []), "undescribed", require_undescribed)
    return Recording(calls, undescribed)


def dump(recording: Recording) -> bytes:
    lists = [
        f'"{key}": {_block("[]", map(_entry, entries))}'
        for key, entries in recording._asdict().items()
    ]
    return (_block("{}", [f'"format": {FORMAT}', *lists]) + "\n").encode()


def _entries(entries: Any, key: str, require: Callable[[Any], None]) -> tuple[Entry, ...]:
    if not isinstance(entries, list):
        raise _damaged(f"`{key}` is not a list")
    for number, entry in enumerate(entries, 1):
        try:
            require(entry)
        except Malformed as error:
            raise _damaged(f"in entry {number} of `{key}`, {error}") from None
    return tuple(entries)


def _damaged(why: str, line: int | None = None) -> InputError:
    message = f"this recording is damaged: {why}. Restore it, or delete it and record again"
    return InputError(message, line=line)


def _entry(entry: Entry) -> str:
    lines = [_line(key, entry[key]) for key in _ORDER if key in entry]
    if "arguments" in entry:
        arguments = (_line(*argument) for argument in entry["arguments"].items())
        lines.append(f'"arguments": {_block("{}", arguments)}')
    return _block("{}", lines)


def _line(key: str, value: Any) -> str:
    return f"{json.dumps(key)}: {json.dumps(value)}"


def _block(brackets: str, items: Iterable[str]) -> str:
    inside = ",\n".join(items).replace("\n", "\n  ")
    return f"{brackets[0]}\n  {inside}\n{brackets[1]}" if inside else brackets
