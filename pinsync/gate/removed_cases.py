"""The tests and recorded calls that a change takes out of a probe which it keeps."""

import re
from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase
from pathlib import PurePosixPath

from pinsync.compare.comparison import Comparison, Entry
from pinsync.compare.kernels import builds_of
from pinsync.compare.side import Observation
from pinsync.gate.base import Base
from pinsync.gate.files import ChangedFiles
from pinsync.gate.floor import Weakening, counterpart
from pinsync.gate.setbacks import own_entries, state_of
from pinsync.model.probes import ProjectProbe
from pinsync.model.settings import Settings
from pinsync.model.text import listed

_TEST_FUNCTION = re.compile(r"(?m)^[ \t]*(?:async[ \t]+)?def[ \t]+(test\w*)")
_NAME_OF_CALL = re.compile(r'(?m)^ {6}"name": "([^"]+)"')
_TEST_FILES = ("test_*.py", "*_test.py")
_MOST_NAMED = 5


def removed_cases(
    settings: Settings, base: Base, comparisons: Sequence[Comparison]
) -> Iterator[Weakening]:
    """From the results where both sides have listed their cases, and otherwise from the text."""
    for probe in settings.probes:
        if (old := counterpart(probe, base.settings)) is None:
            continue
        listings = [each for each in comparisons if _has_listed(each, probe.name)]
        if listings:
            gone = [case for each in listings for case in _gone_from_results(each, probe.name)]
        else:
            gone = list(_gone_from_text(old, probe, base.files))
        if gone:
            names = listed(dict.fromkeys(gone), most=_MOST_NAMED)
            deed = f"takes {names} out of probe {probe.name!r}"
            yield Weakening(deed, probe.location, can_be_undone=False)


def _has_listed(comparison: Comparison, probe: str) -> bool:
    runs = [run for run in comparison.after.scope.runs if run.suite == probe]
    return bool(runs) and all(run in side.listed for run in runs for side in comparison)


def _gone_from_results(comparison: Comparison, probe: str) -> Iterator[str]:
    entries = [each for each in own_entries(comparison) if each.place.run.suite == probe]
    added = [each for each in entries if comparison.before.lacks(each.place)]
    for entry in (each for each in entries if comparison.after.lacks(each.place)):
        built = _built_by(entry.before)
        has_proven_nothing = not built and state_of(comparison.before, entry.place) != "unknown"
        if heir := next((each for each in added if _is_renamed(entry, each)), None):
            added.remove(heir)
        elif not has_proven_nothing:
            yield entry.place.case.partition("/")[2]
    for entry in filter(_has_fewer_parameter_sets, entries):
        yield f"parameter sets of {entry.place.case.partition('/')[2]}"


def _has_fewer_parameter_sets(entry: Entry) -> bool:
    """A test that stops early may not get as far as counting them, and has a finding of its own."""
    if not (entry.before and entry.after and entry.after.passed and _built_by(entry.before)):
        return False
    before, after = (each.result.figures.get("sets", 1) for each in (entry.before, entry.after))
    return after < before


def _is_renamed(old: Entry, new: Entry) -> bool:
    """Whether a new case has the old one's name in another file, or builds all that it built."""
    if old.place.run != new.place.run:
        return False
    names = {re.split("[/:]", each.place.case)[-1] for each in (old, new)}
    built = _built_by(old.before)
    return len(names) == 1 or bool(built and built <= _built_by(new.after))


def _built_by(seen: Observation | None) -> set[str]:
    if seen is None:
        return set()
    return {each.definition for each in builds_of(seen.result)} or set(seen.result.kernels)


def _gone_from_text(old: ProjectProbe, new: ProjectProbe, files: ChangedFiles) -> Iterator[str]:
    if old.function and old.function.partition(":")[2] != (new.function or "").partition(":")[2]:
        yield old.function
    if old.fa4 and not new.fa4:
        yield old.fa4
    if old.calls and (old.calls in files.paths or old.calls != new.calls):
        kept = _NAME_OF_CALL.findall(files.new_text(new.calls)) if new.calls else []
        yield from (n for n in _NAME_OF_CALL.findall(files.old_text(old.calls)) if n not in kept)
    if old.pytest:
        yield from _narrowed(old.pytest, new.pytest, files)
        yield from _deleted_tests(old.pytest, files)


def _narrowed(old: Sequence[str], new: Sequence[str], files: ChangedFiles) -> Iterator[str]:
    """What pytest's arguments no longer select. An option that is new may deselect anything."""
    if old == new:
        return
    selected = [word for word in new if files.exists(word.partition("::")[0])]
    for word in old:
        is_still_there = files.exists(word.partition("::")[0])
        if is_still_there and not any(_selects(each, word) for each in selected or ["."]):
            yield word
    if options := [word for word in new if word not in old and word not in selected]:
        yield f"what `{' '.join(options)}` deselects"


def _deleted_tests(arguments: Sequence[str], files: ChangedFiles) -> Iterator[str]:
    """A test that is now in another changed file has only moved."""
    changed = sorted(filter(_is_test_file, files.paths))
    kept = {name for path in changed for name in _TEST_FUNCTION.findall(files.new_text(path))}
    paths = [word for word in arguments if files.existed(word.partition("::")[0])] or ["."]
    for path in changed:
        for name in _TEST_FUNCTION.findall(files.old_text(path)):
            is_selected = any(_selects(each, f"{path}::{name}") for each in paths)
            if is_selected and name not in kept:
                yield f"{path}::{name}"


def _selects(argument: str, node: str) -> bool:
    """Whether a folder, file or test that pytest is given holds another."""
    (outer, *outer_names), (inner, *inner_names) = argument.split("::"), node.split("::")
    is_named = not outer_names or outer_names[-1].partition("[")[0] in inner_names
    return is_named and PurePosixPath(inner).is_relative_to(outer)


def _is_test_file(path: str) -> bool:
    return any(fnmatchcase(PurePosixPath(path).name, glob) for glob in _TEST_FILES)
