"""Findings about what a change does to the cases of the repository's probes."""

import re
from collections.abc import Iterator, Sequence

from pinsync.compare.comparison import Comparison, Entry
from pinsync.compare.kernels import builds_of
from pinsync.compare.side import Place
from pinsync.evidence.wording import cases_on_targets
from pinsync.gate.setbacks import Setback, setbacks, state_of
from pinsync.model.findings import Finding, Location
from pinsync.repository.project import Project
from pinsync.rules.stacks import pointing


def setback_findings(project: Project, comparison: Comparison) -> Iterator[Finding]:
    """One for each cause, however many cases meet it."""
    failure_rule = "new-failure" if comparison.is_of_code else "failed-pair"
    by_cause: dict[tuple[str, str], list[Setback]] = {}
    # Of each group the first speaks: an error, and then a case that the base had.
    for each in sorted(setbacks(comparison), key=lambda s: (s.severity, s.entry.before is None)):
        rule = failure_rule if each.is_failure else "new-gap"
        by_cause.setdefault((rule, each.cause), []).append(each)
    for (rule, cause), group in by_cause.items():
        places = [each.entry.place for each in group]
        first, severity = group[0].entry, group[0].severity
        suite = first.place.run.suite
        verb = "has a gap" if rule == "new-gap" else "fails"
        stack = "" if comparison.is_of_code else f"with {comparison.after.stack.core}, "
        message = f"{stack}{name_cases(places)} {verb}: {cause.strip().partition(chr(10))[0]}"
        notes = [_at_the_base(comparison, first), *_caught(first, cause)]
        if "\n" in cause.strip():
            notes.insert(0, cause.strip())
        remedy = f"`pinsync verify --probe {suite}` repeats it, and names its log"
        location = _place_to_blame(project, comparison, first, cause)
        yield Finding(rule, severity, location, message, remedy, notes=tuple(notes), probe=suite)


def name_cases(places: Sequence[Place]) -> str:
    return cases_on_targets((place.case, place.run.target) for place in places)


def _at_the_base(comparison: Comparison, entry: Entry) -> str:
    return {
        "clean": "it passed at the base",
        "gap": "at the base it got further, or swallowed fewer errors",
        "failed": "at the base it failed in another way",
        "absent": "the base did not have this case",
        "unknown": "the base has no result to compare with; --verify rehearses it",
    }[state_of(comparison.before, entry.place)]


def _caught(entry: Entry, cause: str) -> list[str]:
    caught = entry.after.result.caught if entry.after else ()
    return [f"it swallowed: {error}" for error in caught[:3] if error not in cause]


def _place_to_blame(
    project: Project, comparison: Comparison, entry: Entry, cause: str
) -> Location | None:
    """The pin that moved; else the line that the error names, or a kernel that the case built."""
    if not comparison.is_of_code and comparison.after.install:
        return pointing(comparison.after.install, comparison.after.stack)[0]
    if named := _line_named_in(cause, project):
        return named
    built = {build.definition for build in builds_of(entry.before.result)} if entry.before else ()
    for kernel in project.code.kernels:
        if kernel.definition in built:
            return project.code.locate(kernel.path, kernel.line)
    return comparison.after.scope.probes[entry.place.run.suite].location


def _line_named_in(error: str, project: Project) -> Location | None:
    """An error ends with its place, as in "(kernels/gemm.py:41)", perhaps shortened."""
    for path, line in reversed(re.findall(r"([^\s()]+\.py):(\d{1,9})\b", error)):
        files = [each for each in project.code.paths if f"/{each}".endswith(f"/{path}")]
        if path in files or len(files) == 1:
            return project.code.locate(path if path in files else files[0], int(line))
    return None
