"""What became of each case between two stacks."""

from itertools import product
from typing import Literal, NamedTuple, TypeAlias

from pinsync.compare.side import Observation, Place, Run, Side, digests
from pinsync.evidence.model import BUILT_IN
from pinsync.evidence.symptoms import symptom
from pinsync.knowledge.shipped import KnownBad

Change: TypeAlias = Literal[
    # It passed or did not exist, and fails; or it passed, and is gone.
    "regressed",
    # It fails, and nothing is known of it before.
    "failing",
    "fails-otherwise",
    "repaired",
    "added",
    # A failure is no longer seen, but nothing has tried what failed.
    "unconfirmed",
    "none",
    "unknown",
]


class Entry(NamedTuple):
    """One case on one target."""

    place: Place
    before: Observation | None
    after: Observation | None
    # The two builds whose digests can be compared.
    builds: tuple[Observation, Observation] | None
    # Where `after` is only compiled: a run on a GPU of the same machine code.
    same_as_ran: Observation | None
    # Whether the judge holds the failure of `after` not to touch the repository.
    is_excused: bool

    @property
    def verdicts(self) -> tuple[str | None, str | None]:
        before, after = (each and each.result.verdict for each in (self.before, self.after))
        return before, after

    @property
    def change(self) -> Change:
        before, after = self.before, self.after
        if before and after and self.verdicts == ("failed", "failed"):
            return "none" if symptom(before.result) == symptom(after.result) else "fails-otherwise"
        if self.verdicts[1] == "failed":
            return "failing" if self.verdicts[0] in (None, "inconclusive") else "regressed"
        if before is None or after is None or "inconclusive" in self.verdicts:
            return "unknown"
        if before.result.verdict == "failed":
            was_tried = after.result.verdict == "ran" or not before.failed_on_gpu
            return "repaired" if after.passed and was_tried else "unconfirmed"
        if before.passed == after.passed:
            return "none"
        return "added" if after.passed else "regressed"

    @property
    def is_setback(self) -> bool:
        return self.change in ("regressed", "failing") and not self.is_excused

    @property
    def code(self) -> Literal["same", "changed"] | None:
        if self.builds is None:
            return None
        return "same" if digests(self.builds[0]) == digests(self.builds[1]) else "changed"

    @property
    def has_kernels(self) -> bool:
        """Whether both sides built kernels, so that there is code to compare."""
        return all(
            each and (each.failed_on_gpu or (each.passed and each.result.kernels))
            for each in (self.before, self.after)
        )

    @property
    def changed_kernels(self) -> list[tuple[str, str | None, str | None]]:
        """Each with its two digests, of which a kernel that comes or goes has one."""
        if self.builds is None:
            return []
        old, new = (each.result.code for each in self.builds)
        gone = {name: digest for name, digest in old.items() if digest not in new.values()}
        come = {name: digest for name, digest in new.items() if digest not in old.values()}
        return [(name, gone.get(name), come.get(name)) for name in come | gone]

    def figure(self, name: str) -> tuple[float, float] | None:
        """A measure of the machine code, such as `registers`, before and after."""
        if self.builds is None:
            return None
        old, new = (each.result.figures.get(name) for each in self.builds)
        return None if old is None or new is None else (old, new)

    @property
    def times(self) -> tuple[float, float] | None:
        """In microseconds, where both were timed on one model of GPU."""
        before, after = self.before, self.after
        if not (before and after and before.conditions.gpu == after.conditions.gpu):
            return None
        old, new = (each.result.figures.get("time_us") for each in (before, after))
        return (old, new) if old and new else None


class Comparison(NamedTuple):
    """Two stacks, or the code before and after a change, case by case."""

    before: Side
    after: Side

    @property
    def is_of_code(self) -> bool:
        """Whether both sides have one stack, so that only the repository's code differs."""
        return self.before.stack.key == self.after.stack.key and self.after.install is not None

    def entries(self) -> list[Entry]:
        order = {run: index for index, run in enumerate(self.after.scope.runs)}
        places = sorted(
            {*self.before.places, *self.after.places}, key=lambda p: (p[1], order[p[0]])
        )
        return list(map(self._entry, places))

    def empty_runs(self) -> list[Run]:
        """Those of which neither side knows anything."""
        known = {place.run for side in self for place in side.places}
        known |= self.before.listed | self.after.listed
        return [run for run in self.after.scope.runs if run not in known]

    def has_old_gap(self, entry: Entry) -> bool:
        """Whether a case of the repository's probes is undecided on both sides."""
        return entry.place.run.suite != BUILT_IN and all(
            verdict == "inconclusive" or side.is_undecided(entry.place)
            for side, verdict in zip(self, entry.verdicts, strict=True)
        )

    def new_faults(self) -> list[KnownBad]:
        return [e for e in self.after.assessment.faults if e not in self.before.assessment.faults]

    def _entry(self, place: Place) -> Entry:
        before, after = self.before.leading(place), self.after.leading(place)
        # A failure to import is no case of the other stack, where any pass answers it.
        if after and not before and self.after.is_stopped(place.run):
            before = self.before.any_pass(place.run)
        if before and not after and self.before.is_stopped(place.run):
            after = self.after.any_pass(place.run)
        verdict = after and after.result.verdict
        builds = self.after.builds(place) if verdict == "compiled" else []
        launches = (side.launch_of(build) for build in builds for side in self)
        is_excused = bool(
            after
            and verdict == "failed"
            and self.after.install
            and self.after.assessment.excuses(after.conditions, place.case, after.result)
        )
        launch = next(filter(None, launches), None)
        return Entry(place, before, after, self._builds(place), launch, is_excused)

    def _builds(self, place: Place) -> tuple[Observation, Observation] | None:
        """Digests from two versions of a built-in probe can only show that code is the same."""
        options = [
            (old, new)
            for old, new in product(self.before.builds(place), self.after.builds(place))
            if place.run.suite != BUILT_IN
            or old.conditions.source == new.conditions.source
            or digests(old) == digests(new)
        ]
        return min(options, key=lambda builds: _distance(*builds), default=None)


def _distance(old: Observation, new: Observation) -> tuple[bool, ...]:
    """What was just built comes first, and then what was built most alike."""
    ours, theirs = old.conditions, new.conditions
    return (
        ours.source != theirs.source,
        old.origin != "new",
        new.origin != "new",
        ours.gpu != theirs.gpu,
        (ours.machine, ours.torch) != (theirs.machine, theirs.torch),
    )
