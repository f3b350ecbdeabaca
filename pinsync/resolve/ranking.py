"""The cores that a repository could move to, in the policy's order, and why each loses."""

from collections.abc import Sequence
from functools import partial

from packaging.specifiers import SpecifierSet
from packaging.version import Version

from pinsync.evidence.lookup import Evidence
from pinsync.index.catalog import is_exact
from pinsync.index.model import Need
from pinsync.judge.assess import Assessment, Judge
from pinsync.judge.choose import rank, series
from pinsync.judge.missing_names import ROOT_PACKAGE, Change
from pinsync.model.errors import ResolutionError
from pinsync.model.members import compilers
from pinsync.model.pair import ABSENT, DSL, PAIR, QUACK, TORCH
from pinsync.model.pins import Pins
from pinsync.repository.project import Project
from pinsync.resolve.options import SOUND, Option, Ranking
from pinsync.rules.advice import release_that_allows
from pinsync.rules.analysis import Analysis
from pinsync.rules.choice import keeps_to_ranges
from pinsync.rules.ignores import Ignores
from pinsync.rules.name_findings import summarize
from pinsync.rules.obstacles import Clearing
from pinsync.solve.demands import exactly
from pinsync.solve.explain import Conflict, sentences, why_absent
from pinsync.solve.pairs import admitted_pairs
from pinsync.solve.resolver import Resolver
from pinsync.stacks.index import solved_stack


def rank_options(project: Project, resolver: Resolver, *, latest: bool, fresh: bool) -> Ranking:
    """Nothing is chosen yet. `fresh` leaves recorded failures out of account."""
    ranker = _Ranker(project, resolver, latest, fresh)
    options = ranker.options()
    # As in `check --fix`. A library's ranges are its author's to redraw.
    if project.settings.policy == "exact" and not _has_a_sound_one(options):
        ranker.is_last_resort = True
        beyond = ranker.options()
        options = beyond if _has_a_sound_one(beyond) else options
    ranker.leave_a_series_that_nobody_chose(options)
    unread = dict(sorted(ranker.unread.items()))
    return Ranking(ranker.current, ranker.is_exact, latest, options, unread, ranker.notes)


def _has_a_sound_one(options: Sequence[Option]) -> bool:
    return any(option.status in SOUND for option in options)


class _Ranker:
    def __init__(self, project: Project, resolver: Resolver, latest: bool, fresh: bool) -> None:
        self._resolver = resolver
        self._latest = latest
        self.is_last_resort = False
        self.notes: list[str] = []
        self.unread: dict[str, str] = {}
        self.current = self._current()
        # The compiler whose series the policy stays in.
        self._lead = self.current.names[0]
        names = PAIR if self._lead == DSL else (self._lead, TORCH)
        declared = [name for name in names if resolver.demands.on(name)]
        self.is_exact = bool(declared) and all(map(resolver.pinned, declared))
        is_ignored = partial(Ignores(project).silence, "missing-name")
        change = Change(
            before=lambda: {ROOT_PACKAGE: [self.current.packages]}, is_ignored=is_ignored
        )
        self._analysis = resolver.analysis
        if fresh:
            project = project._replace(evidence=Evidence([], shipped=None))
            self._analysis = Analysis(self._analysis.project._replace(evidence=project.evidence))
        self._judge = Judge.of(project, change)
        if self._lead == DSL and self.current.quack == ABSENT:
            self.notes.append(f"nothing here installs {QUACK}, so the DSL is chosen alone")

    def options(self) -> list[Option]:
        return self._releases_of_the_lead() if self.current.quack == ABSENT else self._pairs()

    def _pairs(self) -> list[Option]:
        catalog, current = self._resolver.catalog, self.current
        # Old QuACK releases set no upper bound, so metadata alone admits hundreds of old pairs.
        floor = Need(QUACK, SpecifierSet(f">={current.quack.major}.{current.quack.minor}"))
        options = self._options({current, *admitted_pairs(catalog, [], [floor])})
        if any(option.status == "fits" for option in options):
            return options
        same_series = [Need(DSL, SpecifierSet(f"=={current.dsl.major}.{current.dsl.minor}.*"))]
        older = admitted_pairs(catalog, same_series, self._ranges(QUACK))
        return self._options({*older, *(option.core for option in options)})

    def _releases_of_the_lead(self) -> list[Option]:
        today = self.current.lead
        floor = SpecifierSet(f">={today.major}.{today.minor}")
        releases = self._resolver.catalog.matching(self._lead, [floor], to_install=False)
        cores = (self.current.updated(Pins.of({self._lead: each.version})) for each in releases)
        return self._options({self.current, *cores})

    def leave_a_series_that_nobody_chose(self, options: list[Option]) -> None:
        """If no line names the DSL and today's series has nothing sound, the nearest one fits."""
        sound = [option for option in options if option.status in SOUND]
        if (
            sound
            and not self._resolver.demands.on(self._lead)
            and sound[0].status == "other-series"
        ):
            for option in sound:
                if series(option.core.lead) == series(sound[0].core.lead):
                    option.status, option.reasons = "fits", option.reasons[1:]

    def _ranges(self, name: str) -> list[Need]:
        """Exact pins are there to be moved, but a range says what its author has ruled out."""
        needs = [] if self.is_last_resort else self._resolver.demands.on(name)
        return [need for need in needs if not is_exact(need.specifier)]

    def _options(self, cores: set[Pins]) -> list[Option]:
        for core in cores:
            self._resolver.whole.expect(core)
        is_locked = self.current == Pins.core_of(self._resolver.demands.locked)
        keep = self.current if self.is_exact or is_locked else None
        order = partial(rank, cores, today=self.current.lead, keep=keep, latest=self._latest)
        options = {core: self._option(core) for core in order()}
        return [options[core] for core in order(merit=lambda core: options[core].merit)]

    def _current(self) -> Pins:
        demands = self._resolver.demands
        has_pair = any(map(demands.on, PAIR))
        # This goes first, so that a version that does not exist is the error.
        asked = {name: self._newest_asked_for(name) for name in PAIR if has_pair}
        try:
            return self._resolver.installed_core()
        except ResolutionError:
            others = [name for name in compilers() if name != DSL and demands.on(name)]
            bringers = self._resolver.analysis.project.knowledge.bringers
            may_get_pair = has_pair or any(map(demands.on, bringers))
            names = PAIR if may_get_pair or not others else others
            return Pins.of(
                {name: asked.get(name) or self._newest_asked_for(name) for name in names}
            )

    def _newest_asked_for(self, name: str) -> Version:
        catalog, needs = self._resolver.catalog, self._resolver.demands.on(name)
        needs = sorted(needs, key=lambda need: not is_exact(need.specifier))
        need = needs[0] if needs else Need(name, SpecifierSet())
        if releases := catalog.matching(name, [need.specifier], to_install=False):
            return releases[0].version
        place = f"{need.origin}: " if need.origin else ""
        raise ResolutionError(place + why_absent(need, catalog))

    def _option(self, core: Pins) -> Option:
        option = Option(core, core, reasons=self._moves(core))
        found = self._assess(core, {})
        is_bad_by_itself = any(e.cuda is None for each in found for e in each.blocking)
        if not is_bad_by_itself:
            try:
                self._keep_to_ranges(core)
                self._clear_the_way(option)
                found = self._assess(option.pins, self._versions_with(option.pins))
            except Conflict as conflict:
                option.reject("conflict", str(conflict), *self._ways_past_a_framework(core))
                return option
        option.assessments = found
        self._reject_unless_sound(option)
        kept = series(self.current.lead)
        if option.status == "fits" and not self._latest and series(core.lead) != kept:
            name = f"{self._lead} {kept[0]}.{kept[1]}"
            option.reject("other-series", f"it leaves {name}, which needs --latest")
        return option

    def _reject_unless_sound(self, option: Option) -> None:
        found = option.assessments
        blocking = {entry.id: entry for each in found for entry in each.blocking}
        mild = {e.id: e for each in found for e in each.faults if e.id not in blocking}
        option.reasons += [f"warning, {entry.id}: {entry.reason}" for entry in mild.values()]
        if blocking:
            option.reject("known-bad", *(f"{e.id}: {e.reason}" for e in blocking.values()))
        elif lacking := next((each for each in found if each.blocking_names), None):
            option.reject("missing-name", summarize(lacking.blocking_names, lacking.stack.packages))
        elif failures := [failure for each in found for failure in each.failures]:
            conditions, case, result, *_ = failures[0]
            said = describe_failure(case, conditions.target, result.error)
            option.reject("failed", f"on record, {said}")

    def _clear_the_way(self, option: Option) -> None:
        """Moves other members as `check --fix` would, to releases that the index has."""
        if not self._analysis.installs:
            return
        install = self._analysis.installs[0]
        clearing = Clearing(self._analysis, install, self.is_last_resort, self._is_published)
        if cleared := clearing.clear(option.core):
            option.pins = cleared.pins
        for name, version in option.pins.versions.items():
            limits = install.specifier(name)
            leaves_range = not keeps_to_ranges(install, Pins.of({name: version}))
            if name not in option.core.names or leaves_range:
                start = f" from {str(limits).removeprefix('==')}" if limits else ""
                option.reasons.append(f"{name} would move{start} to {version}")
        if option.pins.adds_cu13:
            option.reasons.append(f"{DSL} would get its cu13 extra")

    def _is_published(self, name: str, version: Version) -> bool:
        exact = exactly(name, version).specifier
        return bool(self._resolver.catalog.matching(name, [exact], to_install=False))

    def _ways_past_a_framework(self, core: Pins) -> list[str]:
        ways = []
        for root in self._analysis.installs[:1]:
            moved = root.with_pins(core)
            clash = self._analysis.assessed.of(moved).clash
            if clash and (allowing := release_that_allows(self._analysis, moved, clash)):
                ways.append(f"{allowing} would allow it")
        return ways

    def _assess(self, pins: Pins, solved: dict[str, Version]) -> list[Assessment]:
        versions, knowledge = {**solved, **pins.versions}, self._judge.knowledge
        stacks = (solved_stack(versions, s, knowledge) for s in self._resolver.forecasts(pins))
        return [self._judge.assess(stack) for stack in stacks]

    def _keep_to_ranges(self, core: Pins) -> None:
        for name, version in core.versions.items():
            if refusing := [need for need in self._ranges(name) if version not in need.specifier]:
                raise Conflict("; ".join(sentences([*refusing, exactly(name, version)])))

    def _versions_with(self, pins: Pins) -> dict[str, Version]:
        solution = self._resolver.whole.solve(pins)
        # An override may keep such a pair where both pins say so, but never leads to one.
        if (unmet := self._unmet(pins)) and not self._is_pinned(pins.core):
            raise Conflict("; ".join([*sentences(unmet), "only an override lets it install"]))
        self.unread.update(solution.unread)
        return solution.versions

    def _is_pinned(self, core: Pins) -> bool:
        return all(self._resolver.pinned(name) == version for name, version in core.items)

    def _moves(self, core: Pins) -> list[str]:
        """Why this QuACK cannot be had without moving the DSL's pin."""
        pins = [need for need in self._resolver.demands.on(DSL) if is_exact(need.specifier)]
        unmet = self._unmet(Pins.of_pair(self.current.dsl, core.quack))
        if pins and unmet and core.dsl != self.current.dsl:
            return ["; ".join(sentences([*unmet, pins[0]])) + ", which would move"]
        return []

    def _unmet(self, pins: Pins) -> list[Need]:
        """What this QuACK needs of the DSL, and this DSL is not."""
        if pins.quack == ABSENT:
            return []
        catalog = self._resolver.catalog
        quacks = catalog.matching(QUACK, [SpecifierSet(f"=={pins.quack}")], to_install=False)
        needs = (need for quack in quacks[:1] for need in catalog.needs(quack))
        return [need for need in needs if need.name == DSL and pins.dsl not in need.specifier]


def describe_failure(case: str, target: str, error: str | None) -> str:
    first_line = (error or "").strip().partition("\n")[0]
    return f"{case} failed for {target}" + (f": {first_line}" if first_line else "")
