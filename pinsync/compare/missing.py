"""Compiling what the stored results leave open."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from pinsync.compare.comparison import Comparison, Entry
from pinsync.compare.disassembly import cubin_path
from pinsync.compare.side import Place, Run, Side
from pinsync.evidence.model import BUILT_IN, UNLISTED, Record
from pinsync.repository.installs import Install
from pinsync.verify.executor import Task
from pinsync.verify.narrowing import narrowed, run_of
from pinsync.verify.prover import Prover
from pinsync.verify.results import TaskReport

# Stands for all the selected cases of a run, where not even their names are known.
_ALL = ""


class OpenCases:
    """The cases of a comparison that lack a result. Each is tried once at most."""

    def __init__(self, comparison: Comparison, cubins: Path | None = None) -> None:
        """With `cubins`, changed code must be in that folder as well."""
        self._comparison = comparison
        self._cubins = cubins
        self._tried: dict[Side, set[Place]] = {side: set() for side in comparison}

    def take(self, side: Side, runs: Sequence[Run]) -> set[Place]:
        """A result can open others: a new case, or digests that an older probe's do not match."""
        tried = self._tried[side]
        places = {p for p in self._open(side, runs) if tried.isdisjoint([p, Place(p.run, _ALL)])}
        tried |= places
        return places

    def _open(self, side: Side, runs: Sequence[Run]) -> Iterator[Place]:
        runs = [run for run in runs if not side.is_stopped(run)]
        # A glob that matches no stored case may name one that is newer than the evidence.
        known = side.listed & {place.run for place in side.places}
        yield from (Place(run, _ALL) for run in runs if run not in known)
        for entry in self._comparison.entries():
            place = entry.place
            if place.run in runs and not side.lacks(place) and self._is_wanting(side, entry):
                yield place

    def _is_wanting(self, side: Side, entry: Entry) -> bool:
        is_before = side is self._comparison.before
        if (entry.before if is_before else entry.after) is None:
            return True
        if entry.code is None:
            is_mismatched = all(each.builds(entry.place) for each in self._comparison)
            return entry.has_kernels and (is_mismatched or not side.builds(entry.place))
        if self._cubins is None:
            return False
        digests = (old if is_before else new for _, old, new in entry.changed_kernels)
        return any(each and not cubin_path(self._cubins, each) for each in digests)


def complete(comparison: Comparison, prover: Callable[[], Prover], cubins: Path | None) -> None:
    """For two stacks with one and the same code."""
    cases, is_settled = OpenCases(comparison, cubins), False
    while not is_settled:
        is_settled = True
        for side in comparison:
            if places := cases.take(side, side.scope.runs):
                is_settled = False
                compile_cases(comparison, side, places, prover())


def compile_cases(
    comparison: Comparison, side: Side, places: set[Place], prover: Prover, *, record: bool = True
) -> tuple[TaskReport, ...]:
    """The side learns the results. Without `record`, the evidence does not."""
    stack, resolver = side.stack, prover.resolver
    if side.install:
        install = _with_every_package(side.install, resolver.analysis.installs)
        resolver = resolver.aimed_at(install, stack.cuda, stack.packages)
    prover = prover.through(resolver)
    candidate = resolver.candidate(side.pins, cuda=stack.cuda)
    planned = prover.tasks([candidate], comparison.before.pins)
    tasks = [
        _cut_down(task, side, places, is_recorded=record)
        for task in planned
        if any(place.run == run_of(task) for place in places)
    ]
    reports = prover.run(tasks, record=record).reports
    for report in reports:
        side.learn(record_of(report), "new")
    return reports


def _with_every_package(install: Install, whole: Iterable[Install]) -> Install:
    """`check` reads only the members' declarations, and a probe's code imports the others too."""
    for each in whole:
        is_same_list = (each.path, each.section) == (install.path, install.section)
        if is_same_list and all(known in each.declarations for known in install.declarations):
            return each
    return install


def record_of(report: TaskReport) -> Record:
    """Unlike a stored record, it has the cases that could not decide."""
    outcomes, listing = report.outcomes, report.listing
    gaps = listing.cases.keys() - outcomes.keys() if listing else {UNLISTED}
    return Record(
        report.task.conditions, outcomes, frozenset(gaps), listing.inputs if listing else {}
    )


def _cut_down(task: Task, side: Side, places: Iterable[Place], *, is_recorded: bool) -> Task:
    run = Run(*run_of(task))
    wanted = [place.case for place in places if place.run == run]
    if run.suite == BUILT_IN:
        return narrowed([task], {run: [] if _ALL in wanted else wanted})[0]
    # `require` asks for one whole record, so results from other conditions cannot complete it.
    must_be_whole = is_recorded and run.target in side.scope.required
    settled = set()
    for place in side.places:
        known_under = [each.conditions for each in side.observations(place)]
        is_known = task.conditions in known_under if must_be_whole else bool(known_under)
        if place.run == run and is_known and place.case not in wanted:
            settled.add(place.case)
    return replace(task, settled=frozenset(settled))
