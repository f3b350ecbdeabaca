"""A case's outcome, from nothing but its ledger, the target's limits and how it ended."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeVar

from pinsync_kernels.harness import limits
from pinsync_kernels.harness.cubin import Kernel
from pinsync_kernels.harness.definitions import Definition
from pinsync_kernels.harness.events import (
    Accounted,
    Built,
    Event,
    Failed,
    Launched,
    LeftOut,
    PartEnded,
    Steered,
)
from pinsync_kernels.harness.limits import Launch
from pinsync_kernels.outcome import Outcome
from pinsync_kernels.targets import Target

PASSES = ("compiled", "ran")
# A result lists no more of any one thing. The verdict rests on all of them.
MOST_LAUNCHES_LISTED = 500
MOST_TEXTS_LISTED = 20

_Entry = TypeVar("_Entry")


def verdict(
    ending: Outcome,
    events: Sequence[Event],
    target: Target,
    *,
    needs_kernels: bool = True,
    root: Path | None = None,
) -> Outcome:
    """`ending` is what the case's own end says. `root` is the repository's, for naming files."""
    swallowed = swallowed_failures(events)
    fatal = None
    if ending.verdict != "failed":
        fatal = failure_behind_an_error(events) or _unlaunchable_build(events, target)
    outcome = replace(fatal.outcome, figures=ending.figures) if fatal else ending
    if outcome.verdict in PASSES and needs_kernels and (lack := lack_of_code(events, target)):
        outcome = Outcome("inconclusive", error=lack, figures=ending.figures)

    caught = _distinct(each.outcome.error or "" for each in swallowed if each is not fatal)
    if outcome.verdict != "failed" and not outcome.gap:
        gap = f"the program caught an error: {caught[0]}" if caught else _unseen_build(events)
        outcome = replace(outcome, gap=gap)

    builds = [each for each in _all(Built, events) if limits.runs_on(each.kernel, target)]
    # A kernel whose error the case caught must not share in the case's pass.
    definitions = {each.definition for each in builds if each.definition}
    if outcome.verdict == "failed":
        failures = [fatal] if fatal else _all(Failed, events)[-1:]
        definitions.update(each for failure in failures for each in failure.definitions)
    else:
        definitions -= _only_refused(events)
        # Such as the configurations that an autotuner has dropped.
        builds = [each for each in builds if not limits.breach(_least_launch(each), target)]
    return replace(
        _with_builds(outcome, builds, events, target, root),
        definitions=tuple(sorted({definition.label(root) for definition in definitions})),
        launches=_listed_launches(events),
        caught=caught,
        left_out=_distinct(_left_out(events, target)),
        guessed=_distinct(each.place for each in _all(Steered, events)),
    )


def cut_short(why: str, events: Sequence[Event], target: Target, root: Path | None) -> Outcome:
    """For a test that was stopped from outside. It still proves the kernels that it had built."""
    reason = f"cut short: {why}"
    if lack_of_code(events, target):
        return Outcome("inconclusive", error=reason)
    return verdict(Outcome("compiled", gap=reason), events, target, root=root)


def refusal(kernel: Kernel, definition: Definition | None, reason: str) -> Outcome:
    """For a launch that breaks one of the target's limits."""
    if definition is None:
        return Outcome("failed", "launch", f"{kernel.symbol[:80]} {reason}")
    return Outcome("failed", "launch", f"{definition.qualname} {reason} ({definition.place})")


def doubted(outcome: Outcome, follows_a_guess: bool) -> Outcome:
    """Nobody is to blame for a kernel that was given a made-up size."""
    if follows_a_guess and outcome.verdict == "failed":
        return Outcome(
            "inconclusive", error=f"after a size that only a GPU can give: {outcome.error}"
        )
    return outcome


def swallowed_failures(events: Sequence[Event]) -> list[Failed]:
    accounted = {each for event in _all(Accounted, events) for each in event.ids}
    tunings_with_a_launch = {event.tuning for event in _all(Launched, events) if event.tuning}
    swallowed = []
    for failure in _all(Failed, events):
        was_dropped_for_another = failure.tuning in tunings_with_a_launch
        if failure.id not in accounted and not was_dropped_for_another:
            swallowed.append(failure)
    return swallowed


def failure_behind_an_error(events: Sequence[Event]) -> Failed | None:
    """A test that catches a failure, and then fails in its own words, has failed by the first."""
    swallowed = {failure.id for failure in swallowed_failures(events)}
    first_in_part = None
    for event in events:
        if isinstance(event, Failed) and event.id in swallowed:
            if event.outcome.verdict == "failed":
                first_in_part = first_in_part or event
        elif isinstance(event, PartEnded):
            if event.has_raised and first_in_part:
                return first_in_part
            first_in_part = None
    return None


def lack_of_code(events: Sequence[Event], target: Target) -> str | None:
    """Why nothing that the case built could prove a kernel for the target."""
    builds = [build for build in _all(Built, events) if build.cubin.code_bytes]
    if not builds:
        return "no kernel was compiled"
    if not any(limits.runs_on(build.kernel, target) for build in builds):
        return _for_another_gpu(builds[0], target)
    return None


def _unlaunchable_build(events: Sequence[Event], target: Target) -> Failed | None:
    """A kernel that was never called, and whose code shows that no call could succeed.

    A program may build several variants to choose from, so one that fits is enough.
    """
    called = _called(events)
    variants: dict[Definition | None, list[Built]] = {}
    for build in _all(Built, events):
        if limits.runs_on(build.kernel, target):
            variants.setdefault(build.definition, []).append(build)
    for definition, builds in variants.items():
        reasons = [limits.breach(_least_launch(build), target) for build in builds]
        if all(reasons) and definition not in called:
            outcome = refusal(builds[0].kernel, definition, str(reasons[0]))
            outcome = doubted(outcome, builds[0].follows_a_guess)
            return Failed("", outcome, (definition,) if definition else ())
    return None


def _called(events: Sequence[Event]) -> set[Definition | None]:
    """The kernels that the program tried to launch, in any variant."""
    asked_for = {launch.kernel.digest for launch in _all_launches(events)}
    called = {build.definition for build in _all(Built, events) if build.kernel.digest in asked_for}
    for failure in _all(Failed, events):
        called.update(failure.definitions if failure.outcome.stage != "compile" else ())
    return called


def _least_launch(build: Built) -> Launch:
    cluster = build.kernel.required_cluster or limits.ONE
    return Launch(
        build.kernel,
        grid=cluster,
        block=build.kernel.required_block or limits.ONE,
        cluster=cluster,
        dynamic_shared_bytes=build.dynamic_shared_bytes,
        tensor_memory_columns=build.tensor_memory_columns,
    )


def _only_refused(events: Sequence[Event]) -> set[Definition]:
    """The kernels that were built, and of which no launch was taken though one was asked for."""
    taken = {event.launch.kernel.digest for event in _all(Launched, events)}
    refused: set[Definition] = set()
    for failure in _all(Failed, events):
        if failure.refused or failure.outcome.stage == "launch":
            refused.update(failure.definitions)
    return refused - {
        build.definition for build in _all(Built, events) if build.kernel.digest in taken
    }


def _unseen_build(events: Sequence[Event]) -> str | None:
    built = {build.kernel.digest for build in _all(Built, events)}
    for event in _all(Launched, events):
        if event.launch.kernel.digest not in built:
            return f"{event.launch.kernel.symbol[:80]} was loaded from a file, and not built here"
    return None


def _left_out(events: Sequence[Event], target: Target) -> Iterator[str]:
    yield from (event.what for event in _all(LeftOut, events))
    called = _called(events)
    for build in _all(Built, events):
        if not limits.runs_on(build.kernel, target):
            yield _for_another_gpu(build, target)
        elif build.definition not in called:
            yield f"{build.name} was built and never launched"


def _for_another_gpu(build: Built, target: Target) -> str:
    return (
        f"{build.name} was built for sm_{build.kernel.sm}{build.kernel.suffix}, not {target.name}"
    )


def _with_builds(
    outcome: Outcome,
    builds: Sequence[Built],
    events: Sequence[Event],
    target: Target,
    root: Path | None,
) -> Outcome:
    if not builds:
        return outcome
    # A kernel that is compiled again for each launch counts once.
    cubins = {(build.name, build.cubin.digest): build.cubin for build in builds}
    distinct = {(build.definition, build.kernel.digest): build for build in builds}
    launches = _all_launches(events)
    listed = [_listed_build(build, launches, target, root) for build in distinct.values()]
    figures = {
        "registers": max(cubin.registers for cubin in cubins.values()),
        "spill_bytes": sum(cubin.stack_bytes for cubin in cubins.values()),
        "shared_bytes": max(build["shared_bytes"] for build in listed),
        "threads": max(build["threads"] for build in listed),
    }
    return replace(
        outcome,
        kernels=tuple(dict.fromkeys(name for name, _ in cubins)),
        code=_numbered(cubins),
        builds=tuple(listed),
        figures=figures | outcome.figures,
    )


def _numbered(digests: Iterable[tuple[str, str]]) -> dict[str, str]:
    """Further builds under one name are NAME#2 and so on, in the order of their compiles."""
    seen: Counter[str] = Counter()
    numbered = {}
    for name, digest in digests:
        seen[name] += 1
        numbered[name if seen[name] == 1 else f"{name}#{seen[name]}"] = digest
    return numbered


def _listed_build(
    build: Built, launches: Sequence[Launch], target: Target, root: Path | None
) -> dict[str, Any]:
    kernel = build.kernel
    own = [launch for launch in launches if launch.kernel.digest == kernel.digest]
    threads = [launch.threads for launch in own]
    if kernel.required_block:
        threads.append(_least_launch(build).threads)
    return {
        "definition": build.definition.label(root) if build.definition else build.name,
        "compiler": build.compiler,
        "code": kernel.digest,
        "registers": kernel.registers,
        "spill_bytes": kernel.stack_bytes,
        "shared_bytes": max(launch.shared_bytes for launch in own or [_least_launch(build)]),
        "shared_limit": target.shared_memory_bytes,
        "threads": max(threads, default=0),
    }


def _listed_launches(events: Sequence[Event]) -> tuple[dict[str, Any], ...]:
    names = {}
    for build in _all(Built, events):
        names[build.kernel.digest] = build.definition.qualname if build.definition else build.name
    listed = {}
    for launch in _all_launches(events):
        name = names.get(launch.kernel.digest, launch.kernel.symbol[:80])
        listed[name, launch.grid, launch.block, launch.cluster, launch.shared_bytes] = {
            "kernel": name,
            "grid": launch.grid,
            "block": launch.block,
            "cluster": launch.cluster,
            "shared_bytes": launch.shared_bytes,
        }
    return tuple(listed.values())[:MOST_LAUNCHES_LISTED]


def _all_launches(events: Sequence[Event]) -> list[Launch]:
    """Those that were taken and those that were refused."""
    launches = []
    for event in events:
        if isinstance(event, Launched):
            launches.append(event.launch)
        elif isinstance(event, Failed) and event.refused:
            launches.append(event.refused)
    return launches


def _all(kind: type[_Entry], events: Sequence[Event]) -> list[_Entry]:
    return [event for event in events if isinstance(event, kind)]


def _distinct(texts: Iterable[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(texts))[:MOST_TEXTS_LISTED]
