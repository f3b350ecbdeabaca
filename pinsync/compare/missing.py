"""Compiling what the stored results leave open."""

from collections.abc import Callable, Iterator
from pathlib import Path

from pinsync.compare.comparison import Comparison, Entry
from pinsync.compare.disassembly import cubin_path
from pinsync.compare.side import Place, Side
from pinsync.evidence.model import Record
from pinsync.verify.narrowing import narrowed
from pinsync.verify.prover import Prover

# Stands for all the selected cases of a run, where not even their names are known.
_ALL = ""


def complete(comparison: Comparison, prover: Callable[[], Prover], cubins: Path | None) -> None:
    """Tries each open case once. With `cubins`, changed code must be in that folder as well.

    A new result can open another: a new case, or digests that an older probe's do not match.
    """
    tried: dict[Side, set[Place]] = {side: set() for side in comparison}
    is_settled = False
    while not is_settled:
        is_settled = True
        for side in comparison:
            done = tried[side]
            places = {p for p in _open(comparison, side, cubins) if Place(p.run, _ALL) not in done}
            if places := places - done:
                is_settled = False
                done |= places
                _compile(comparison, side, places, prover())


def _open(comparison: Comparison, side: Side, cubins: Path | None) -> Iterator[Place]:
    runs = [run for run in side.scope.runs if not side.is_stopped(run)]
    # A glob that matches no stored case may name one that is newer than the evidence.
    known = side.listed & {place.run for place in side.places}
    yield from (Place(run, _ALL) for run in runs if run not in known)
    for entry in comparison.entries():
        if entry.place.run in runs and _lacks(comparison, side, entry, cubins):
            yield entry.place


def _lacks(comparison: Comparison, side: Side, entry: Entry, cubins: Path | None) -> bool:
    place = entry.place
    if (entry.before if side is comparison.before else entry.after) is None:
        return True
    if entry.code is None:
        is_mismatched = all(each.builds(place) for each in comparison)
        return entry.has_kernels and (is_mismatched or not side.builds(place))
    ours = (old if side is comparison.before else new for _, old, new in entry.changed_kernels)
    return bool(cubins and any(each and not cubin_path(cubins, each) for each in ours))


def _compile(comparison: Comparison, side: Side, places: set[Place], prover: Prover) -> None:
    stack, resolver = side.stack, prover.resolver
    if side.install:
        resolver = resolver.aimed_at(side.install, stack.cuda, stack.packages)
    prover = prover.through(resolver)
    candidate = resolver.candidate(stack.core, cuda=stack.cuda)
    planned = prover.tasks([candidate], comparison.before.stack.core)
    named = {run: [p.case for p in places if p.run == run] for run, _ in places}
    cases = {(run.suite, run.target): [] if _ALL in each else each for run, each in named.items()}
    for report in prover.run(narrowed(planned, cases)).reports:
        outcomes, listing = report.outcomes, report.listing
        gaps = frozenset(listing.cases.keys() - outcomes.keys() if listing else {"*"})
        side.learn(Record(report.task.conditions, outcomes, gaps), "new")
