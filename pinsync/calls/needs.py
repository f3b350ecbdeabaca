"""What a replay of the repository's recorded calls needs beside a candidate."""

from collections import Counter
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import NamedTuple

from packaging.utils import canonicalize_name
from packaging.version import Version

from pinsync.calls import file
from pinsync.calls.recording import Entry
from pinsync.model.errors import InputError
from pinsync.model.pins import Pins
from pinsync.system.paths import is_inside

# Where a repository keeps the packages that it builds.
_SOURCE_FOLDERS = (".", "python", "src")


class Needs(NamedTuple):
    """The wheels and folders that hold the recorded functions, and the recording's stack."""

    # Those that hold recorded functions, each with the newest release that was recorded.
    wheels: Mapping[str, Version]
    # The repository's folders that do.
    python_path: tuple[str, ...]
    # Whether the repository itself holds any.
    has_own_code: bool
    # Those of the recorded functions.
    modules: frozenset[str]
    # The pair, and each other compiler's release, under which most of their calls were recorded.
    stack: Pins


def needs(root: Path, path: str) -> Needs:
    """Raises if the file is damaged. Code in the tree is preferred to a wheel of it."""
    if not (root / path).exists():
        raise InputError("there is no such recording; make one with `pinsync record`", path)
    calls = file.read(root, path).calls
    folders = {call["name"]: _folder(root, call) for call in calls}
    python_path = sorted({folder for folder in folders.values() if folder} - {"."})
    if outside := [folder for folder in python_path if not is_inside(root, folder)]:
        raise InputError(f"{outside[0]!r} leads out of the repository through a link", path)
    wheels = [call["wheel"].split("==") for call in calls if not folders[call["name"]]]
    return Needs(
        dict(sorted((canonicalize_name(name), Version(version)) for name, version in wheels)),
        tuple(python_path),
        any(folders.values()),
        frozenset(call["function"].partition(":")[0] for call in calls),
        _usual_stack(calls),
    )


def _usual_stack(calls: Iterable[Entry]) -> Pins:
    counts: Counter[Pins] = Counter()
    for call in calls:
        if "pair" in call:
            counts[Pins.parse(call["pair"])] += 1
        for name, version in call.get("compilers", {}).items():
            counts[Pins.of({name: version})] += 1
    stack = Pins()
    # The commonest come last, and so stay.
    for pins in sorted(counts, key=lambda pins: (counts[pins], pins)):
        stack = stack.updated(pins)
    return stack


def _folder(root: Path, call: Entry) -> str | None:
    if "folder" in call:
        return str(call["folder"])
    package = call["function"].partition(":")[0].partition(".")[0]
    return next((f for f in _SOURCE_FOLDERS if (root / f / package / "__init__.py").exists()), None)
