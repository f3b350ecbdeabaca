"""The judge's findings on an environment: known faults, and failures on record."""

from collections.abc import Iterator, Sequence

from pinsync.doctor.environment import STACK
from pinsync.doctor.expectations import Expectations
from pinsync.doctor.repairs import NO_WAY_OUT, Repairs
from pinsync.evidence.wording import cases_on_targets, headline
from pinsync.judge.records import Failure
from pinsync.knowledge.shipped import KnownBad
from pinsync.model.findings import Finding
from pinsync.model.members import compilers
from pinsync.model.pair import QUACK


def audit_faults(expected: Expectations, repairs: Repairs) -> Iterator[Finding]:
    assessment = expected.assess()
    for entry in expected.faults:
        yield _known_bad(entry, entry in assessment.blocking, expected, repairs)
    fresh = [each for each in assessment.failures if each.explanation not in assessment.faults]
    if fresh and not assessment.blocking:
        yield _failed(fresh, expected, repairs)


def _known_bad(entry: KnownBad, blocks: bool, expected: Expectations, repairs: Repairs) -> Finding:
    environment = expected.environment
    packages = [environment.packages[name] for name in entry.packages]
    where = f" on {', '.join(entry.targets)}" if entry.targets else ""
    doubts = environment.doubts(entry.packages, entry.cuda)
    sighting = environment.sighting(entry.symptom)
    advice, remedy = f"use {entry.replacement}", _remedy(entry, expected, repairs)
    return Finding(
        "known-bad",
        "error" if blocks and (sighting or not doubts) else "warning",
        sighting or packages[-1].origin.location,
        f"{' + '.join(map(str, packages))} is known bad{where}: {entry.reason}",
        remedy,
        notes=(
            *doubts,
            f"{'measured' if entry.measured else 'reported by others'}: {entry.source}",
            *([advice] if advice != remedy else []),
        ),
    )


def _remedy(entry: KnownBad, expected: Expectations, repairs: Repairs) -> str:
    """Repairs move only the DSL and what goes with it."""
    is_the_stacks = entry in expected.assess().faults
    if not is_the_stacks or entry.packages.keys().isdisjoint(STACK):
        return f"use {entry.replacement}"
    is_escaped = entry not in expected.assess_repair(repairs.goal).faults
    return repairs.reach_goal() if is_escaped and repairs.goal else NO_WAY_OUT


def _failed(failures: Sequence[Failure], expected: Expectations, repairs: Repairs) -> Finding:
    environment, first = expected.environment, failures[0]
    cases = cases_on_targets((each.case, each.conditions.target) for each in failures)
    doubts = environment.doubts(first.conditions.versions, first.conditions.cuda)
    packages, blamed = environment.packages, (QUACK, *compilers())
    return Finding(
        "failed-pair",
        "warning" if doubts else "error",
        next(packages[name].origin.location for name in blamed if name in packages),
        f"{expected.assess().stack.core} failed {cases}",
        repairs.reach_goal(),
        notes=(f"{first.result.stage}: {headline(first.result)}", *doubts),
    )
