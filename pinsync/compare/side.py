"""One side of a comparison: a stack, and all that is known of its cases."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import Literal, NamedTuple

from packaging.version import Version

from pinsync.evidence.model import BUILT_IN, BUILT_IN_PROBES, CaseResult, Conditions, Record
from pinsync.evidence.symptoms import needs_gpu
from pinsync.judge.assess import Assessment
from pinsync.model.errors import InputError
from pinsync.model.pair import QUACK
from pinsync.model.probes import could_match, selects
from pinsync.model.verdicts import PASSES, weight
from pinsync.repository.installs import Install
from pinsync.repository.project import Project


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
    origin: Literal["shipped", "own", "new"]

    @property
    def passed(self) -> bool:
        return self.result.verdict in PASSES

    @property
    def failed_on_gpu(self) -> bool:
        return needs_gpu(self.conditions, self.result)


class Scope:
    """The cases that a comparison is about."""

    def __init__(self, project: Project, globs: Sequence[str] = ()) -> None:
        self.globs = tuple(globs)
        self.members = project.knowledge.members
        self.probes = {probe.name: probe for probe in project.settings.probes}
        self.targets = project.settings.targets
        names = [*BUILT_IN_PROBES, *self.probes]
        if idle := [glob for glob in globs if not any(could_match(n, [glob]) for n in names)]:
            raise InputError(f"--probe {idle[0]} matches no probe; there are {', '.join(names)}")
        has_built_in = any(could_match(name, globs) for name in BUILT_IN_PROBES)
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

    def __init__(self, assessment: Assessment, scope: Scope, install: Install | None) -> None:
        """`install` is what gives the stack. There is none for a pair that was typed."""
        self.assessment = assessment
        self.stack = assessment.stack
        self.install = install
        self.scope = scope
        # The runs whose cases are known by name.
        self.listed: set[Run] = set()
        self._seen: dict[Place, list[Observation]] = defaultdict(list)
        # Kept even where earlier results are ignored: only a GPU could tell this again.
        self._launched: list[Observation] = []

    def learn(self, record: Record, origin: Literal["shipped", "own", "new"]) -> None:
        conditions = record.conditions
        run = Run(conditions.suite, conditions.target)
        if run not in self.scope.runs or conditions.cuda != self.stack.cuda:
            return
        if "*" not in record.gaps:
            self._list(run, record.gaps, is_current=origin == "new")
        for case, result in self._cases(record):
            # A failure to import stands for every case that it kept from running.
            if self.scope.selects(Place(run, case)) or ("*" in record.gaps and result.stage):
                self._seen[Place(run, case)].append(Observation(conditions, result, origin))
            if result.verdict == "ran":
                self._launched.append(Observation(conditions, result, origin))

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
        self._seen.clear()

    @property
    def places(self) -> list[Place]:
        return list(self._seen)

    def observations(self, place: Place) -> list[Observation]:
        """The most telling first. Of a member that the stack lacks, the newest release speaks."""
        seen = self._seen.get(place, [])
        members = self.scope.members.values() if place.run.suite == BUILT_IN else ()
        for name in (member.name for member in members if member.owns(place.case)):
            releases = [Version(each.conditions.versions.get(name, "0")) for each in seen]
            seen = [each for each, v in zip(seen, releases, strict=True) if v == max(releases)]
        return sorted(
            seen, key=lambda o: (weight(o.result.verdict), o.origin == "new"), reverse=True
        )

    def leading(self, place: Place) -> Observation | None:
        return next(iter(self.observations(place)), None)

    def builds(self, place: Place) -> list[Observation]:
        """Those with digests. A case that failed may have built only some of its kernels."""
        return [each for each in self.observations(place) if each.passed and each.result.code]

    def is_stopped(self, run: Run) -> bool:
        """Whether the stack fails before its cases can even be listed."""
        return run not in self.listed and any(p.run == run for p in self._seen if self._seen[p])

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
                yield case, CaseResult("inconclusive", error=result.gap)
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
