"""One side of a comparison: a stack, and all that is known of its cases."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import Literal, NamedTuple, TypeAlias

from packaging.version import Version

from pinsync.evidence.model import (
    BUILT_IN,
    BUILT_IN_PROBES,
    UNLISTED,
    CaseResult,
    Conditions,
    Record,
)
from pinsync.evidence.symptoms import needs_gpu
from pinsync.judge.assess import Assessment
from pinsync.model.errors import InputError
from pinsync.model.pair import DSL, QUACK
from pinsync.model.pins import Pins
from pinsync.model.probes import could_match, selects
from pinsync.model.verdicts import PASSES, weight
from pinsync.repository.installs import Install
from pinsync.repository.project import Project

Origin: TypeAlias = Literal["shipped", "own", "new"]


class Run(NamedTuple):
    """One suite on one target."""

    suite: str
    target: str


class Place(NamedTuple):
    """One case of one run."""

    run: Run
    # "probe/case"
    case: str


class Observation(NamedTuple):
    """One result of a case, and where it came from."""

    conditions: Conditions
    result: CaseResult
    origin: Origin

    @property
    def passed(self) -> bool:
        return self.result.verdict in PASSES

    @property
    def failed_on_gpu(self) -> bool:
        return needs_gpu(self.conditions, self.result)


class Scope:
    """The cases that a comparison is about."""

    def __init__(
        self, project: Project, globs: Sequence[str] = (), *, built_in: bool = True
    ) -> None:
        self.globs = tuple(globs)
        self.required = project.settings.require.keys()
        self.members = project.knowledge.members
        self.probes = {probe.name: probe for probe in project.settings.probes}
        self.targets = project.settings.targets
        names = [*BUILT_IN_PROBES, *self.probes]
        if idle := [glob for glob in globs if not any(could_match(n, [glob]) for n in names)]:
            raise InputError(f"--probe {idle[0]} matches no probe; there are {', '.join(names)}")
        has_built_in = built_in and any(could_match(name, globs) for name in BUILT_IN_PROBES)
        self.runs = [Run(BUILT_IN, target) for target in self.targets if has_built_in]
        self.runs += [
            Run(name, target)
            for name, probe in self.probes.items()
            for target in self.targets
            if could_match(name, globs) and target in (probe.targets or self.targets)
        ]

    def selects(self, place: Place) -> bool:
        return selects(self.globs, place.case, self.probes.get(place.run.suite))


class Side:
    """A stack, with the results that speak for it."""

    def __init__(
        self,
        assessment: Assessment,
        scope: Scope,
        install: Install | None,
        typed: Pins | None = None,
    ) -> None:
        """The stack comes from `install`, or else from pins that were `typed`."""
        self.pins = assessment.stack.core.updated(typed or Pins())
        self.assessment = assessment
        self.stack = assessment.stack
        self.install = install
        self.scope = scope
        # The runs whose cases are known by name.
        self.listed: set[Run] = set()
        # Cases of the repository's probes whose results the code has outdated, with those results.
        self.stale: dict[Place, CaseResult] = {}
        # The cases that each of those probes has today, where a record can tell.
        self._names: dict[Run, set[str]] = {}
        self._seen: dict[Place, list[Observation]] = defaultdict(list)
        # Kept even where earlier results are ignored: only a GPU could tell this again.
        self._launched: list[Observation] = []

    def learn(self, record: Record, origin: Origin) -> None:
        conditions = record.conditions
        run = Run(conditions.suite, conditions.target)
        is_other_flavour = DSL in self.stack.packages and conditions.cuda != self.stack.cuda
        if run not in self.scope.runs or is_other_flavour:
            return
        if UNLISTED not in record.gaps:
            self._list(run, record.gaps, is_current=origin == "new")
        if UNLISTED not in record.gaps and run.suite != BUILT_IN:
            earlier = set() if origin == "new" else self._names.get(run, set())
            self._names[run] = earlier.union(record.cases, record.gaps)
        for case, result in self._cases(record):
            # A failure to import stands for every case that it kept from running.
            if self.scope.selects(Place(run, case)) or (UNLISTED in record.gaps and result.stage):
                self._seen[Place(run, case)].append(Observation(conditions, result, origin))
            if result.verdict == "ran":
                self._launched.append(Observation(conditions, result, origin))

    def recall(self, stored: Record, current: Record, origin: Origin) -> None:
        """Takes a record of one of the repository's probes, and what is left of it today."""
        run = Run(stored.conditions.suite, stored.conditions.target)
        for case in stored.cases.keys() - current.cases.keys():
            self.stale[Place(run, case)] = stored.cases[case]
        # Where nothing is left, the probe itself may have changed, and with it the list of cases.
        is_all_stale = bool(stored.cases) and not current.cases
        self.learn(
            current._replace(gaps=current.gaps | {UNLISTED}) if is_all_stale else current, origin
        )

    def is_made_with(self, record: Record) -> bool:
        """Whether a record of the repository's own was made with this side's stack."""
        is_of_same_core = record.conditions.core == self.stack.core
        return is_of_same_core and self.assessment.matcher.applies(record.conditions, is_own=True)

    def has_no_cases(self, run: Run) -> None:
        """Notes that this side lacks the files of a probe."""
        self.listed.add(run)
        self._names[run] = set()

    def _list(self, run: Run, gaps: Iterable[str], *, is_current: bool) -> None:
        """Notes the cases with no result. A worker's listing replaces the evidence's."""
        self.listed.add(run)
        for place in self.places:
            if is_current and place.run == run and not self._seen[place]:
                del self._seen[place]
        for place in (Place(run, gap) for gap in gaps if "/" in gap):
            if self.scope.selects(place) and self._can_have(place):
                self._seen.setdefault(place, [])

    def forget(self) -> None:
        self.listed.clear()
        self._names.clear()
        self._seen.clear()

    @property
    def places(self) -> list[Place]:
        return [place for place in self._seen if not self.lacks(place)]

    def lacks(self, place: Place) -> bool:
        """Whether one of the repository's probes is known not to have this case."""
        return (
            place.run in self._names and self._listed_as(place).case not in self._names[place.run]
        )

    def _listed_as(self, place: Place) -> Place:
        """A file, or a whole selection, whose tests cannot be listed is one case for them all."""
        names = self._names.get(place.run, ())
        candidates = (place.case, place.case.partition("::")[0], f"{place.run.suite}/tests")
        return next((Place(place.run, case) for case in candidates if case in names), place)

    def is_undecided(self, place: Place) -> bool:
        """Whether the case exists, and its last run left no result to store."""
        place = self._listed_as(place)
        is_listed = place.case in self._names.get(place.run, ())
        return is_listed and not self._seen.get(place) and place not in self.stale

    def is_settled(self, run: Run) -> bool:
        """Whether all the cases of a run are known, and none waits to be run again."""
        waiting = (p for p in self.stale if p.run == run and not self.lacks(p))
        return run in self.listed and all(self.leading(p) or self.is_undecided(p) for p in waiting)

    def observations(self, place: Place) -> list[Observation]:
        """The most telling first. Of a member that the stack lacks, the newest release speaks."""
        seen = [] if self.lacks(place) else self._seen.get(self._listed_as(place), [])
        members = self.scope.members.values() if place.run.suite == BUILT_IN else ()
        for name in (member.name for member in members if member.owns(place.case)):
            releases = [Version(each.conditions.versions.get(name, "0")) for each in seen]
            seen = [each for each, v in zip(seen, releases, strict=True) if v == max(releases)]
        return sorted(
            seen,
            key=lambda o: (weight(o.result.verdict), o.origin == "new", o.conditions.product),
            reverse=True,
        )

    def leading(self, place: Place) -> Observation | None:
        return next(iter(self.observations(place)), None)

    def builds(self, place: Place) -> list[Observation]:
        """Those with digests. A case that failed may have built only some of its kernels."""
        return [each for each in self.observations(place) if each.passed and each.result.code]

    def is_stopped(self, run: Run) -> bool:
        """Whether the stack fails before its cases can even be listed."""
        cases = [place.case for place, seen in self._seen.items() if seen and place.run == run]
        if run.suite != BUILT_IN:
            return run not in self.listed and f"{run.suite}/import" in cases
        return run not in self.listed and bool(cases)

    def any_pass(self, run: Run) -> Observation | None:
        seen = (self.leading(place) for place in self.places if place.run == run)
        return next((each for each in seen if each and each.passed), None)

    def launch_of(self, build: Observation) -> Observation | None:
        """A run on a GPU of the very same machine code."""
        wanted = build.conditions.target, digests(build)
        return next(
            (o for o in self._launched if (o.conditions.target, digests(o)) == wanted), None
        )

    @property
    def packages(self) -> dict[str, str]:
        """The stack's members, at the versions that were installed if it was tried just now."""
        found = dict(self.stack.packages)
        for seen in filter(None, map(self.leading, self.places)):
            versions = seen.conditions.versions if seen.origin == "new" else {}
            found |= {name: versions[name] for name in found.keys() & versions.keys()}
        return found

    @property
    def beside(self) -> dict[str, str]:
        """The members that the stack lacks, and that built-in cases were tried with."""
        lacking = [m for m in self.scope.members.values() if m.name not in self.stack.packages]
        return {
            member.name: seen.conditions.versions[member.name]
            for member in lacking
            for place in self.places
            if place.run.suite == BUILT_IN and member.owns(place.case)
            if (seen := self.leading(place)) and member.name in seen.conditions.versions
        }

    def _cases(self, record: Record) -> Iterator[tuple[str, CaseResult]]:
        run = Run(record.conditions.suite, record.conditions.target)
        # Importing QuACK patches the DSL, so of such a record only the passes carry over.
        is_patched = QUACK in record.conditions.versions and QUACK not in self.stack.packages
        for case, result in record.cases.items():
            if result.gap and result.verdict in PASSES:
                yield case, result._replace(verdict="inconclusive", error=result.gap)
            elif not is_patched:
                yield case, result
            elif result.verdict != "failed" and self._can_have(Place(run, case)):
                yield case, result._replace(code={}, figures={})

    def _can_have(self, place: Place) -> bool:
        """With the DSL alone, no other member's cases can be tried."""
        if QUACK in self.stack.packages or place.run.suite != BUILT_IN:
            return True
        absent = (m for m in self.scope.members.values() if m.name not in self.stack.packages)
        return not any(member.owns(place.case) for member in absent)


def digests(build: Observation) -> list[str]:
    """Without the kernels' names, as a kernel that is only renamed is the same code."""
    return sorted(build.result.code.values())
