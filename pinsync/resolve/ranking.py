"""The pairs that a repository could move to, in the policy's order, and why each loses."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Literal, TypeAlias

from packaging.specifiers import SpecifierSet
from packaging.version import Version

from pinsync.evidence.lookup import Evidence
from pinsync.index.catalog import is_exact
from pinsync.index.model import Need
from pinsync.judge.assess import Assessment, Judge
from pinsync.judge.choose import proof_merit, rank, series
from pinsync.judge.names import Change
from pinsync.model.errors import ResolutionError
from pinsync.model.pair import ABSENT, DSL, PAIR, QUACK
from pinsync.model.pins import Pins
from pinsync.repository.project import Project
from pinsync.rules.ignores import Ignores
from pinsync.rules.names import summarize
from pinsync.solve.demands import exactly
from pinsync.solve.explain import Conflict, sentences, why_absent
from pinsync.solve.pairs import admitted_pairs
from pinsync.solve.resolver import Resolver
from pinsync.stacks.index import solved_stack

Status: TypeAlias = Literal[
    "chosen",
    "fits",
    "other-series",
    "conflict",
    "known-bad",
    "missing-name",
    "failed",
    "inconclusive",
]
SOUND: tuple[Status, ...] = ("chosen", "fits", "other-series")


@dataclass
class Option:
    """One pair, and why it wins or loses."""

    pair: Pins
    status: Status = "fits"
    reasons: list[str] = field(default_factory=list)
    # What the repository would get with this pair: one stack for each CUDA flavour.
    assessments: Sequence[Assessment] = ()

    @property
    def beside(self) -> dict[str, str]:
        packages = self.assessments[0].stack.packages if self.assessments else {}
        return {name: version for name, version in packages.items() if name not in PAIR}

    @property
    def is_proven(self) -> bool:
        return self.status in SOUND and all(each.is_proven for each in self.assessments)

    @property
    def merit(self) -> int:
        return proof_merit(self.assessments) if self.status in SOUND else 0

    def reject(self, status: Status, *reasons: str) -> None:
        self.status = status
        self.reasons[:0] = reasons


@dataclass
class Ranking:
    """The pairs in order, beside the one that is installed today."""

    # What the repository installs today, or asks for if that cannot be installed.
    current: Pins
    # Whether each member that the repository declares is pinned exactly.
    is_exact: bool
    latest: bool
    # Best first.
    options: list[Option]
    # Dependency -> why its metadata could not be had.
    unread: dict[str, str]
    notes: list[str] = field(default_factory=list)

    @property
    def chosen(self) -> Option | None:
        return next((option for option in self.options if option.status == "chosen"), None)

    @property
    def is_undecided(self) -> bool:
        return any(option.status == "inconclusive" for option in self.options)

    def ways_out(self) -> dict[str, Pins]:
        """From a bad pair: the best that only moves forward, and the best that only goes back."""
        sound = [option.pair for option in self.options if option.status in SOUND]
        if self.current in sound:
            return {}
        dsl, quack = self.current.dsl, self.current.quack
        ways = {
            "forward": [pair for pair in sound if pair.dsl >= dsl and pair.quack >= quack],
            "back": [pair for pair in sound if pair.dsl <= dsl and pair.quack <= quack],
        }
        return {way: pairs[0] for way, pairs in ways.items() if pairs}

    def choose(self, winner: Option) -> None:
        winner.status = "chosen"
        for option in self.options:
            if option.status == "fits":
                option.reasons.insert(0, self._why_outranked(option, winner))

    def _why_outranked(self, option: Option, winner: Option) -> str:
        if not self.latest and self.is_exact and winner.pair == self.current:
            return f"the policy keeps {winner.pair}, which is exact and not known bad"
        if not self.latest and winner.merit > option.merit:
            by = "by the project's probes" if option.is_proven else "on every target"
            return f"{winner.pair} is proven {by}, and this pair is not"
        if option.pair.dsl.is_prerelease or option.pair.quack.is_prerelease:
            return f"{winner.pair} needs no pre-release"
        newer = QUACK if winner.pair.quack > option.pair.quack else DSL
        return f"{winner.pair} has a newer {newer}"


def rank_pairs(project: Project, resolver: Resolver, *, latest: bool, fresh: bool) -> Ranking:
    """Nothing is chosen yet. `fresh` leaves recorded failures out of account."""
    ranker = _Ranker(project, resolver, latest, fresh)
    options = ranker.dsls_alone() if ranker.current.quack == ABSENT else ranker.pairs()
    ranker.leave_a_series_that_nobody_chose(options)
    return Ranking(
        ranker.current,
        ranker.is_exact,
        latest,
        options,
        dict(sorted(ranker.unread.items())),
        ranker.notes,
    )


class _Ranker:
    def __init__(self, project: Project, resolver: Resolver, latest: bool, fresh: bool) -> None:
        self._resolver = resolver
        self._latest = latest
        self.notes: list[str] = []
        self.unread: dict[str, str] = {}
        declared = [name for name in PAIR if resolver.demands.on(name)]
        self.is_exact = bool(declared) and all(map(resolver.pinned, declared))
        self.current = self._current()
        is_ignored = partial(Ignores(project).silence, "missing-name")
        change = Change(before=lambda: [self.current.packages], is_ignored=is_ignored)
        if fresh:
            project = project._replace(evidence=Evidence([], shipped=None))
        self._judge = Judge.of(project, change)

    def pairs(self) -> list[Option]:
        catalog, current = self._resolver.catalog, self.current
        # Old QuACK releases set no upper bound, so metadata alone admits hundreds of old pairs.
        floor = Need(QUACK, SpecifierSet(f">={current.quack.major}.{current.quack.minor}"))
        options = self._options({current, *admitted_pairs(catalog, [], [floor])})
        if any(option.status == "fits" for option in options):
            return options
        same_series = [Need(DSL, SpecifierSet(f"=={current.dsl.major}.{current.dsl.minor}.*"))]
        older = admitted_pairs(catalog, same_series, self._ranges(QUACK))
        return self._options({*older, *(option.pair for option in options)})

    def dsls_alone(self) -> list[Option]:
        self.notes.append(f"nothing here installs {QUACK}, so only the DSL's pin would move")
        floor = SpecifierSet(f">={self.current.dsl.major}.{self.current.dsl.minor}")
        releases = self._resolver.catalog.matching(DSL, [floor], to_install=False)
        return self._options(
            {self.current, *(Pins.of_pair(each.version, ABSENT) for each in releases)}
        )

    def leave_a_series_that_nobody_chose(self, options: list[Option]) -> None:
        """If no line names the DSL and today's series has nothing sound, the nearest one fits."""
        sound = [option for option in options if option.status in SOUND]
        if sound and not self._resolver.demands.on(DSL) and sound[0].status == "other-series":
            for option in sound:
                if series(option.pair.dsl) == series(sound[0].pair.dsl):
                    option.status, option.reasons = "fits", option.reasons[1:]

    def _ranges(self, name: str) -> list[Need]:
        """Exact pins are there to be moved, but a range says what its author has ruled out."""
        return [need for need in self._resolver.demands.on(name) if not is_exact(need.specifier)]

    def _options(self, pairs: set[Pins]) -> list[Option]:
        for pair in pairs:
            self._resolver.whole.expect(pair)
        locks = self._resolver.demands.locked
        is_locked = self.current == Pins.core_of(locks)
        keep = self.current if self.is_exact or is_locked else None
        order = partial(rank, pairs, dsl=self.current.dsl, keep=keep, latest=self._latest)
        options = {pair: self._option(pair) for pair in order()}
        return [options[pair] for pair in order(proof=lambda pair: options[pair].merit)]

    def _current(self) -> Pins:
        asked = [self._newest_asked_for(name) for name in PAIR]
        try:
            return self._resolver.installed_core()
        except ResolutionError:
            return Pins.of_pair(*asked)

    def _newest_asked_for(self, name: str) -> Version:
        catalog, needs = self._resolver.catalog, self._resolver.demands.on(name)
        needs = sorted(needs, key=lambda need: not is_exact(need.specifier))
        need = needs[0] if needs else Need(name, SpecifierSet())
        if releases := catalog.matching(name, [need.specifier], to_install=False):
            return releases[0].version
        place = f"{need.origin}: " if need.origin else ""
        raise ResolutionError(place + why_absent(need, catalog))

    def _option(self, pair: Pins) -> Option:
        option = Option(pair, reasons=self._moves(pair))
        found = self._assess(pair, {})
        # A pair that is bad by itself needs no solving.
        if not any(each.blocking for each in found):
            try:
                found = self._assess(pair, self._versions_with(pair))
            except Conflict as conflict:
                option.reject("conflict", str(conflict))
                return option
        option.assessments = found
        blocking = {entry.id: entry for each in found for entry in each.blocking}
        mild = {
            entry.id: entry for each in found for entry in each.faults if entry.id not in blocking
        }
        option.reasons += [f"warning, {entry.id}: {entry.reason}" for entry in mild.values()]
        if blocking:
            option.reject("known-bad", *(f"{e.id}: {e.reason}" for e in blocking.values()))
        elif lacking := next((each for each in found if each.blocking_names), None):
            option.reject("missing-name", summarize(lacking.blocking_names, lacking.stack.packages))
        elif failures := [failure for each in found for failure in each.failures]:
            conditions, case, result, *_ = failures[0]
            said = describe_failure(case, conditions.target, result.error)
            option.reject("failed", f"on record, {said}")
        elif not self._latest and series(pair.dsl) != series(self.current.dsl):
            kept = ".".join(map(str, series(self.current.dsl)))
            option.reject("other-series", f"it leaves {DSL} {kept}, which needs --latest")
        return option

    def _assess(self, pair: Pins, solved: dict[str, Version]) -> list[Assessment]:
        versions, knowledge = {**solved, **pair.packages}, self._judge.knowledge
        stacks = (
            solved_stack(versions, each, knowledge) for each in self._resolver.forecasts(pair)
        )
        return [self._judge.assess(stack) for stack in stacks]

    def _versions_with(self, pair: Pins) -> dict[str, Version]:
        for name, version in pair.versions.items():
            if refusing := [need for need in self._ranges(name) if version not in need.specifier]:
                raise Conflict("; ".join(sentences([*refusing, exactly(name, version)])))
        solution = self._resolver.whole.solve(pair)
        # An override may keep such a pair where both pins say so, but never leads to one.
        if (unmet := self._unmet(pair)) and not self._is_pinned(pair):
            raise Conflict("; ".join([*sentences(unmet), "only an override lets it install"]))
        self.unread.update(solution.unread)
        return solution.versions

    def _is_pinned(self, pair: Pins) -> bool:
        return all(self._resolver.pinned(name) == version for name, version in pair.items)

    def _moves(self, pair: Pins) -> list[str]:
        """Why this QuACK cannot be had without moving the DSL's pin."""
        pins = [need for need in self._resolver.demands.on(DSL) if is_exact(need.specifier)]
        unmet = self._unmet(Pins.of_pair(self.current.dsl, pair.quack))
        if pins and unmet and pair.dsl != self.current.dsl:
            return ["; ".join(sentences([*unmet, pins[0]])) + ", which would move"]
        return []

    def _unmet(self, pair: Pins) -> list[Need]:
        """What this QuACK needs of the DSL, and this DSL is not."""
        catalog = self._resolver.catalog
        quacks = catalog.matching(QUACK, [SpecifierSet(f"=={pair.quack}")], to_install=False)
        needs = (need for quack in quacks[:1] for need in catalog.needs(quack))
        return [need for need in needs if need.name == DSL and pair.dsl not in need.specifier]


def describe_failure(case: str, target: str, error: str | None) -> str:
    first_line = (error or "").strip().partition("\n")[0]
    return f"{case} failed for {target}" + (f": {first_line}" if first_line else "")
