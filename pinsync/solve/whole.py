"""What the whole repository would install, as it stands or with other pins."""

from collections.abc import Collection, Sequence
from dataclasses import replace

from pinsync.index.background import Once
from pinsync.index.catalog import Catalog
from pinsync.index.model import Need, Release
from pinsync.model.pair import DSL, PAIR, QUACK
from pinsync.model.pins import Pins
from pinsync.solve.demands import Demands, is_pair_wheel, is_replaced_by
from pinsync.solve.explain import Conflict
from pinsync.solve.model import Problem, Solution
from pinsync.solve.scout import Scout
from pinsync.solve.solver import solve


class WholeSolver:
    """The first solution is found whole. A later one is found by changing that as little as
    possible, since a pair touches a dozen of a large repository's hundreds of packages."""

    def __init__(self, demands: Demands, catalog: Catalog, members: Collection[str]) -> None:
        self._demands = demands
        self._catalog = catalog
        self._members = members
        self._has_begun = False
        self._known: Solution | None = None
        self._without_pair = Once(self._solve_without_pair)
        self.solve = Once(self._solve)

    def expect(self, pins: Pins | None) -> None:
        """Start fetching what `solve` will need."""
        problem = self._demands.whole(pins)
        scout = Scout(problem, self._catalog)
        for need in problem.overridden(problem.needs):
            if pins is None or is_replaced_by(pins, need.name):
                scout.follow(need)

    def without_pair(self) -> Solution:
        """A Conflict here is one that no pair can mend."""
        return self._without_pair(None)

    def _solve_without_pair(self, _: None) -> Solution:
        problem = self._demands.whole(None)
        pair_wheels = {DSL, QUACK, *(n.name for n in problem.needs if is_pair_wheel(n.name))}
        return solve(replace(problem, skipped=problem.skipped | pair_wheels), self._catalog)

    def _solve(self, pins: Pins | None) -> Solution:
        problem = self._demands.whole(pins)
        # An index that is down must not pass for one that lacks every package.
        self._catalog.releases(DSL)
        # What is in conflict without the pair may be just what these pins move.
        moves_others = pins is not None and not set(pins.names) <= set(PAIR)
        if pins is None or not self._has_begun or (moves_others and self._known is None):
            self._has_begun = True
            self._known = solve(problem, self._catalog)
            return self._known
        known = self._known or self.without_pair()
        moving = {DSL, QUACK, *pins.names, *filter(is_pair_wheel, known.releases)}
        moving.update(_dependents(known, moving))
        # The other pins may have held a member back at a release that does not need the DSL.
        moving.update(known.releases.keys() & self._members)
        try:
            return self._adjust(problem, known, moving)
        except Conflict:
            # A clash among these alone ends it here, and spares backtracking through all the rest.
            solve(_part(problem, known, moving), self._catalog)
            # Something that was held still may be able to give way.
            return solve(replace(problem, first=sorted(moving)), self._catalog)

    def _adjust(self, problem: Problem, known: Solution, moving: set[str]) -> Solution:
        held = {name: release for name, release in known.releases.items() if name not in moving}
        held_needs = [
            need
            for need in known.needs
            if isinstance(need.origin, Release) and need.origin.name in held
        ]
        changed = solve(_part(problem, known, moving, held_needs), self._catalog)
        if unmet := {n.name for n in changed.needs if n.name in held and not _meets(known, n)}:
            return self._adjust(problem, known, moving | unmet)
        return Solution(
            {**held, **changed.releases},
            [*held_needs, *changed.needs],
            {**known.unread, **changed.unread},
        )


def _part(
    problem: Problem, known: Solution, moving: set[str], more: Sequence[Need] = ()
) -> Problem:
    """The problem without the known packages that are not `moving`."""
    return replace(
        problem,
        needs=[need for need in (*problem.needs, *more) if need.name in moving],
        skipped=problem.skipped.union(known.releases.keys() - moving, known.unread),
    )


def _dependents(solution: Solution, names: set[str]) -> set[str]:
    origins = (need.origin for need in solution.needs if need.name in names)
    return {origin.name for origin in origins if isinstance(origin, Release)}


def _meets(solution: Solution, need: Need) -> bool:
    if not need.specifier.contains(solution.releases[need.name].version, prereleases=True):
        return False
    return all(
        any(other.name == need.name and extra in other.extras for other in solution.needs)
        for extra in need.extras
    )
