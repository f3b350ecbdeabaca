"""A set of recorded calls, and the joining of two."""

import hashlib
import json
from collections.abc import Iterable
from typing import Any, NamedTuple

Entry = dict[str, Any]


class Recording(NamedTuple):
    """The calls that were described, and the compiles that could not be."""

    calls: tuple[Entry, ...] = ()
    # Compiles for which no call could be stored, each with its reason.
    undescribed: tuple[Entry, ...] = ()


def join(old: Recording, new: Recording) -> Recording:
    """Sorted and without repeats. Of a repeat, the newer says where the code came from."""
    calls: dict[str, Entry] = {}
    for call in (*old.calls, *new.calls):
        earlier = calls.setdefault(_identity(call), call)
        kept = {key: earlier[key] for key in ("name", "arguments")}
        calls[_identity(call)] = call | kept | _kernels(earlier, call) | _releases(earlier, call)
    undescribed: dict[tuple[str, str], Entry] = {}
    for entry in (*old.undescribed, *new.undescribed):
        key = entry["function"], entry["reason"]
        undescribed[key] = entry | _kernels(undescribed.get(key, entry), entry)
    return Recording(
        tuple(sorted(calls.values(), key=lambda call: (call["function"], call["name"]))),
        tuple(undescribed[key] for key in sorted(undescribed)),
    )


def named(call: Entry) -> Entry:
    """With the name of its case, which is the same wherever the call is recorded."""
    return {"name": f"{call['function'].partition(':')[2]}-{_identity(call)[:8]}", **call}


def _kernels(*entries: Entry) -> Entry:
    return {"kernels": sorted({name for entry in entries for name in entry["kernels"]})}


def _releases(earlier: Entry, later: Entry) -> Entry:
    """One call may build the kernels of several compilers."""
    releases = {}
    if pair := later.get("pair", earlier.get("pair")):
        releases["pair"] = pair
    if compilers := earlier.get("compilers", {}) | later.get("compilers", {}):
        releases["compilers"] = dict(sorted(compilers.items()))
    return releases


def _identity(call: Entry) -> str:
    text = json.dumps([call["function"], _without_page_counts(call["arguments"])], sort_keys=True)
    return hashlib.sha256(text.encode()).hexdigest()


def _without_page_counts(value: Any) -> Any:
    """A server sizes its cache by the memory that happens to be free."""
    if isinstance(value, list):
        return [_without_page_counts(item) for item in value]
    if not isinstance(value, dict):
        return value
    if value.get("paged") is True and isinstance(value.get("shape"), list):
        return value | {"shape": value["shape"][1:]}
    return {key: _without_page_counts(item) for key, item in value.items()}


def from_notes(notes: Iterable[Entry]) -> Recording:
    """From what the recorder wrote: one note for each compile."""
    listed = list(notes)
    calls = tuple(named(note) for note in listed if "arguments" in note)
    return join(Recording(), Recording(calls, tuple(note for note in listed if "reason" in note)))
