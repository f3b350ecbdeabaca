"""A bisection, as a report to send upstream and as JSON."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from pinsync import __version__
from pinsync.bisect.run import Bisection, Step
from pinsync.bisect.search import Versions
from pinsync.evidence.model import BUILT_IN
from pinsync.evidence.symptoms import needs_gpu
from pinsync.model.members import Member
from pinsync.report.page import Excerpt, Heading, Items, Part, Table

_MOST_ERRORS = 3
_MOST_CASES = 6


def bisection_fields(bisection: Bisection, commands: Sequence[str]) -> dict[str, Any]:
    package, last_good, first_bad, undecided = bisection.turn
    first = bisection.step(first_bad)
    return {
        "package": package,
        "last_good": package and str(last_good[package]),
        "first_bad": package and str(first_bad[package]),
        "undecided": list(map(str, undecided)),
        "good_stack": _texts(last_good),
        "bad_stack": _texts(first_bad),
        "cuda": bisection.cuda,
        "overridden": list(first.overridden),
        "failures": [
            {
                "probe": place.case.partition("/")[0],
                "case": place.case.partition("/")[2],
                "target": place.target,
                "stage": result.outcome.stage,
                "error": result.outcome.error,
            }
            for place, result in first.reading.failures
        ],
        "left_out": list(map(str, bisection.left_out)),
        "reproduce": list(commands),
        "needs_gpu": _gpu(first),
        "steps": [
            {
                "packages": _texts(step.versions),
                "verdict": step.reading.verdict,
                "reason": step.reading.reason or None,
                "overridden": list(step.overridden),
                "reused": step.is_reused,
            }
            for step in bisection.steps
        ],
    }


def bisection_parts(
    bisection: Bisection, members: Mapping[str, Member], commands: Sequence[str]
) -> list[Part]:
    first = bisection.step(bisection.turn.first_bad)
    return [
        *_answer(bisection, members),
        Heading("Versions"),
        *_versions(bisection, first),
        Heading("Error", tone="bad"),
        *_errors(bisection, first),
        Heading("To reproduce"),
        *_reproduction(first, commands),
        Heading("Stacks tried"),
        *_steps(bisection, members),
    ]


def _answer(bisection: Bisection, members: Mapping[str, Member]) -> Iterator[Part]:
    package, good, bad, undecided = bisection.turn
    if package is None:
        titles = " and ".join(members[name].title for name in good if good[name] != bad[name])
        yield Heading("No single release can be named", level=1)
        yield f"{titles} could not be moved apart: no stack between these two decides."
        return
    title = members[package].title
    if undecided:
        releases = f"{', '.join(map(str, undecided))} or {bad[package]}"
        yield Heading(f"The first bad release is {title} {releases}", level=1)
        yield f"{good[package]} is good, {bad[package]} is bad, and those between cannot decide."
    else:
        yield Heading(f"The first bad release is {title} {bad[package]}", level=1)
        yield f"With the other members unchanged, {title} {good[package]} is good."


def _versions(bisection: Bisection, first: Step) -> Iterator[Part]:
    _, good, bad, _ = bisection.turn
    yield Table(("package", "good", "bad"), [(n, str(good[n]), str(bad[n])) for n in good])
    conditions = first.reading.failures[0][1].conditions
    others = [f"{name} {version}" for name, version in conditions.packages if name not in good]
    gpu = f"{conditions.gpu}, driver {conditions.driver}" if conditions.gpu else "no GPU"
    host = [f"Python {conditions.python}", f"torch {conditions.torch}", conditions.machine, gpu]
    yield f"With {', '.join(filter(None, [*others, bisection.cuda, *host]))}."
    for name, step in (("good", bisection.step(good)), ("bad", first)):
        if step.overridden:
            yield f"The {name} stack is past the metadata's bounds: {'; '.join(step.overridden)}."


def _errors(bisection: Bisection, first: Step) -> Iterator[Part]:
    groups: dict[tuple[str | None, str], list[str]] = defaultdict(list)
    for place, result in first.reading.failures:
        groups[result.outcome.stage, result.outcome.error or ""].append(str(place))
    for (stage, error), places in list(groups.items())[:_MOST_ERRORS]:
        yield from (f"At {stage}, in {_some(places)}:", Excerpt(error))
    if rest := [place for places in list(groups.values())[_MOST_ERRORS:] for place in places]:
        yield f"With other errors: {_some(rest)}."
    chased = bisection.steps[1].reading.failures
    failed = {place for place, _ in first.reading.failures}
    if later := [str(place) for place, _ in chased if place not in failed]:
        yield f"Failing at the bad end from another cause, which --probe can chase: {_some(later)}."
    if left_out := list(map(str, bisection.left_out)):
        yield f"Left out, as they do not pass at the good end: {_some(left_out)}."


def _reproduction(first: Step, commands: Sequence[str]) -> Iterator[Part]:
    gpu = _gpu(first)
    machine = f"This needs a GPU such as the {gpu}" if gpu else "This needs Linux and no GPU"
    is_own = first.reading.failures[0][0].suite != BUILT_IN
    where = ", in the repository that defines the probe" if is_own else ""
    yield f"{machine}. With pinsync {__version__}{where}:"
    yield Excerpt("\n".join(commands))


def _steps(bisection: Bisection, members: Mapping[str, Member]) -> Iterator[Part]:
    good, bad, *_ = steps = bisection.steps
    moving = [name for name in good.versions if good.versions[name] != bad.versions[name]]

    def stack(step: Step) -> str:
        return ", ".join(f"{members[name].title} {step.versions[name]}" for name in moving)

    rows = [(stack(s), s.reading.verdict, "past" if s.overridden else "within") for s in steps]
    yield Table(("stack", "verdict", "metadata's bounds"), rows)
    if skipped := [step for step in steps if step.reading.reason]:
        yield Items([f"{stack(step)} decides nothing: {step.reading.reason}" for step in skipped])
    if any(step.overridden for step in steps):
        yield "Stacks past the bounds were installed with an override, and are no proof of a pin."
    yield "No result was stored as evidence."


def _gpu(step: Step) -> str | None:
    """The GPU that the failure needs."""
    _, result = step.reading.failures[0]
    return result.conditions.gpu if needs_gpu(result.conditions, result.outcome) else None


def _some(names: Sequence[str]) -> str:
    more = len(names[_MOST_CASES:])
    return ", ".join(names[:_MOST_CASES]) + (f" and {more} more" if more else "")


def _texts(versions: Versions) -> dict[str, str]:
    return {name: str(version) for name, version in versions.items()}
