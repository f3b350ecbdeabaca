"""Solving a problem with resolvelib."""

from collections import defaultdict, deque
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple, TypeAlias

from packaging.specifiers import SpecifierSet
from resolvelib import (
    AbstractProvider,
    BaseReporter,
    ResolutionImpossible,
    ResolutionTooDeep,
)
from resolvelib.resolvers import Resolution

from pinsync.index.catalog import PYTHON, Catalog, is_exact
from pinsync.index.model import Need, Release
from pinsync.model.errors import IndexAccessError, ResolutionError
from pinsync.model.pair import DSL, FA4, QUACK, TVM_FFI
from pinsync.solve.explain import Conflict, explain, trail, why_absent
from pinsync.solve.model import Problem, Solution
from pinsync.solve.scout import Scout

# A package's name, and one of its extras or "".
Key: TypeAlias = tuple[str, str]

_MOST_ROUNDS = 5000


def is_dsl_wheel(name: str) -> bool:
    return name == DSL or name.startswith(f"{DSL}-libs-")


def is_kernel_package(name: str) -> bool:
    return name in (QUACK, FA4, TVM_FFI) or is_dsl_wheel(name)


class _Edge:
    """A need on one key. It remembers its answers, as resolvelib asks again in every round."""

    def __init__(self, need: Need, extra: str) -> None:
        self.need = need
        self.key = need.name, extra
        self.is_exact = is_exact(need.specifier)
        self.met_by: Release | None = None


class _Pick(NamedTuple):
    release: Release
    key: Key


def solve(problem: Problem, catalog: Catalog) -> Solution:
    """Raises Conflict where no set of releases meets the needs."""
    provider = _Provider(problem, catalog)
    dead_ends = _DeadEnds(provider, catalog)
    try:
        roots = provider.roots()
        # Not through Resolver, whose result graph recurses without end on some cycles.
        state = Resolution(provider, dead_ends).resolve(roots, _MOST_ROUNDS)
    except ResolutionImpossible as failure:
        causes = dead_ends.first or [cause.requirement.need for cause in failure.causes]
        raise explain(causes, provider.asked_by, problem, catalog) from None
    except ResolutionTooDeep:
        ((name, _),) = provider.scout.tries.most_common(1)
        reason = f"gave up after {_MOST_ROUNDS} tries; narrow the range of {name}"
        if not _may_pass_over(name, problem):
            raise ResolutionError(reason) from None
        rest = solve(replace(problem, skipped=problem.skipped | {name}), catalog)
        return replace(rest, unread={**rest.unread, name: reason})
    finally:
        provider.scout.is_recalled = True
    return provider.solution(roots, state.mapping)


class _DeadEnds(BaseReporter[_Edge, _Pick, Key]):
    """At a dead end, tries the few requirements behind it on their own.

    If even they cannot be met, that is the reason to give, and backtracking through hundreds of
    unrelated packages is spared. resolvelib's own last conflict is often a mere consequence.
    """

    def __init__(self, provider: "_Provider", catalog: Catalog) -> None:
        self._provider = provider
        self._catalog = catalog
        self._tried: set[frozenset[str]] = set()
        self.first: list[Need] = []

    def resolving_conflicts(self, causes: Collection[Any]) -> None:
        needs = [cause.requirement.need for cause in causes]
        self.first = self.first or needs
        trails = (link for need in needs for link in trail(need, self._provider.asked_by))
        names = frozenset(need.name for need in (*needs, *trails))
        if names not in self._tried:
            self._tried.add(names)
            if part := self._provider.part_about(names):
                solve(part, self._catalog)


class _Provider(AbstractProvider[_Edge, _Pick, Key]):
    def __init__(self, problem: Problem, catalog: Catalog) -> None:
        self._problem = problem
        self._catalog = catalog
        self._roots = self._problem.overridden(problem.needs)
        self._order = {name: place for place, name in enumerate(dict.fromkeys(problem.first))}
        self._edges: dict[_Pick, list[_Edge]] = {}
        self._needs: dict[_Pick, list[Need]] = {}
        self._unread: dict[Release | str, dict[str, str]] = defaultdict(dict)
        self._passed_over = set(problem.skipped)
        self._latest_matches: dict[str, list[Release]] = {}
        self._exact: set[str] = set()
        # The first need on each package, which leads back to a line of the repository.
        self.asked_by: dict[str, Need] = {}
        self.scout = Scout(problem, catalog)

    def roots(self) -> list[_Edge]:
        edges = self._edges_for(self._roots)
        # No other release may stand in for the one that the repository names.
        self._passed_over.update(name for names in self._unread.values() for name in names)
        return [edge for edge in edges if edge.need.name not in self._passed_over]

    def solution(self, roots: Sequence[_Edge], decided: Mapping[Key, _Pick]) -> Solution:
        """Leaves out what only an abandoned release needed."""
        picks: dict[_Pick, None] = {}
        pending = deque(roots)
        while pending:
            if (pick := decided[pending.popleft().key]) not in picks:
                picks[pick] = None
                pending += self._edges[pick]
        releases = {pick.release.name: pick.release for pick in picks}
        needs = [*self._roots, *(need for pick in picks for need in self._needs[pick])]
        unread = {
            name: reason
            for origin, reasons in self._unread.items()
            if isinstance(origin, str) or releases.get(origin.name) == origin
            for name, reason in reasons.items()
        }
        return Solution(releases, needs, unread)

    def part_about(self, names: frozenset[str]) -> Problem | None:
        """The problem with only these packages required. None if that is no smaller."""
        others = [need for need in self._roots if need.name not in names]
        if not others:
            return None
        return replace(
            self._problem,
            needs=[need for need in self._roots if need.name in names],
            constraints=[*self._problem.constraints, *others],
            skipped=frozenset(self._passed_over),
        )

    def identify(self, requirement_or_candidate: _Edge | _Pick) -> Key:
        return requirement_or_candidate.key

    def narrow_requirement_selection(
        self,
        identifiers: Iterable[Key],
        resolutions: Mapping[Key, _Pick],
        candidates: Mapping[Key, Iterator[_Pick]],
        information: Mapping[Key, Iterator[Any]],
        backtrack_causes: Sequence[Any],
    ) -> list[Key]:
        """Exact pins cost nothing to decide; then what last clashed; then the order of asking."""
        clashed = {cause.requirement.need.name for cause in backtrack_causes}
        clashed |= {cause.parent.release.name for cause in backtrack_causes if cause.parent}

        def urgency(key: Key) -> tuple[bool, bool, int, str]:
            name, extra = key
            return name not in self._exact, name not in clashed, self._order[name], extra

        return [min(identifiers, key=urgency)]

    def get_preference(self, identifier: Key, *args: Any, **kwargs: Any) -> int:
        return 0

    def find_matches(
        self,
        identifier: Key,
        requirements: Mapping[Key, Iterator[_Edge]],
        incompatibilities: Mapping[Key, Iterator[_Pick]],
    ) -> list[_Pick]:
        name = identifier[0]
        keys = [key for key in {identifier, (name, "")} if key in requirements]
        edges = [edge for key in keys for edge in requirements[key]]
        self._order.setdefault(name, len(self._order))
        if any(edge.is_exact for edge in edges):
            self._exact.add(name)
        refused = {pick.release.version for pick in incompatibilities[identifier]}
        limits = [need for need in self._problem.constraints if need.name == name]
        # While it backtracks, resolvelib also asks about packages that nothing needs any more.
        needs = [edge.need for edge in edges] or [Need(name, SpecifierSet())]
        releases = self._problem.best_first([*needs, *limits], self._catalog)
        self._latest_matches[name] = releases
        return [_Pick(r, identifier) for r in releases if not refused or r.version not in refused]

    def is_satisfied_by(self, requirement: _Edge, candidate: _Pick) -> bool:
        release = candidate.release
        if requirement.met_by is release:
            return True
        if not requirement.need.specifier.contains(release.version, prereleases=True):
            return False
        requirement.met_by = release
        return True

    def get_dependencies(self, candidate: _Pick) -> list[_Edge]:
        if candidate not in self._edges:
            release, (name, extra) = candidate
            if not extra:
                self.scout.look_past(release, self._latest_matches[name])
            self._needs[candidate] = self._needs_of(release, extra)
            edges = self._edges_for(self._needs[candidate])
            if extra:
                itself = Need(name, SpecifierSet(f"==={release.version}"), release)
                edges.insert(0, _Edge(itself, ""))
            self._edges[candidate] = edges
        return self._edges[candidate]

    def _needs_of(self, release: Release, extra: str) -> list[Need]:
        try:
            needs = self._problem.needs_of(release, extra, self._catalog)
        except IndexAccessError as error:
            if not _may_pass_over(release.name, self._problem):
                raise
            self._unread[release][release.name] = error.message
            return []
        if release.name in self._problem.shallow:
            return [need for need in needs if need.name == PYTHON]
        return self._problem.overridden(needs)

    def _edges_for(self, needs: Iterable[Need]) -> list[_Edge]:
        needs = [need for need in needs if need.name not in self._passed_over]
        for need in needs:
            self.asked_by.setdefault(need.name, need)
            self.scout.follow(need)
        readable = filter(self._can_be_read, needs)
        return [_Edge(need, extra) for need in readable for extra in ("", *sorted(need.extras))]

    def _can_be_read(self, need: Need) -> bool:
        if reason := why_passed_over(need, self._problem, self._catalog):
            self._unread[need.origin][need.name] = reason
        elif need.is_url:
            raise Conflict(f"{need.name} is needed from a URL; put its wheel in --find-links")
        return reason is None


def why_passed_over(need: Need, problem: Problem, catalog: Catalog) -> str | None:
    """None for a need that has to be met."""
    if not _may_pass_over(need.name, problem):
        return None
    if need.is_url:
        return "it comes from a URL"
    try:
        return _why_unreadable(need, catalog)
    except IndexAccessError as error:
        return error.message


def _may_pass_over(name: str, problem: Problem) -> bool:
    return problem.is_dry_run and name != PYTHON and not is_kernel_package(name)


def _why_unreadable(need: Need, catalog: Catalog) -> str | None:
    if catalog.matching(need.name, [need.specifier], to_install=False, or_source=True):
        return None
    releases = catalog.releases(need.name)
    sources = (release.version for release in releases if release.wheel is None)
    could_be_built = any(need.specifier.filter(sources, prereleases=True))
    # Otherwise it is a dead end, and another release of what needs it may do.
    if isinstance(need.origin, str) or could_be_built or not releases or catalog.sources.offline:
        return why_absent(need, catalog)
    return None
