"""The releases that uv would try first.

Where several sets of releases fit, pip lets a later package move an earlier one. uv keeps the
earlier one and tries older releases of the later one, until that has failed five times; then it
takes that one back and puts it last, while the other decisions stay. This walk does the same. It
decides nothing: the solver only tries its picks first.
"""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace

from pinsync.index.catalog import PYTHON, Catalog, is_exact
from pinsync.index.model import Need, Release
from pinsync.model.errors import IndexAccessError
from pinsync.solve.model import Problem
from pinsync.solve.scout import Scout

_CONFLICTS_BEFORE_A_SWAP = 5
_MOST_WALKS = 100


def as_uv_prefers(problem: Problem, catalog: Catalog) -> Problem:
    walker = _Walker(problem, catalog)
    try:
        is_settled = any(walker.walk() for _ in range(_MOST_WALKS))
    finally:
        walker.scout.is_recalled = True
    if not is_settled:
        return problem
    preferred = {name: release.version for name, release in walker.decided.items()}
    return replace(problem, preferred=preferred, first=list(preferred))


class _Walker:
    def __init__(self, problem: Problem, catalog: Catalog) -> None:
        self._problem = problem
        self._catalog = catalog
        self.scout = Scout(problem, catalog)
        # These last from one walk to the next.
        self._first_seen: dict[str, int] = {}
        self._counted: set[Release] = set()
        self._held_back: Counter[str] = Counter()
        self._in_the_way: Counter[str] = Counter()
        self._dead_ends: set[Release] = set()
        self._standing: list[str] = []
        # These are of the current walk.
        self.decided: dict[str, Release] = {}
        self._needs: dict[str, list[Need]] = {}
        self._pinned: set[str] = set()
        self._waiting: set[str] = set()

    def walk(self) -> bool:
        """Decides one package after another. False if it has to start again."""
        self.decided, self._needs, self._pinned, self._waiting = {}, {}, set(), set()
        self._add(self._problem.overridden(self._problem.needs))
        standing = iter(self._standing)
        while self._waiting:
            still_needed = (each for each in standing if each in self._waiting)
            name = next(still_needed, None) or min(self._waiting, key=self._priority)
            self._waiting.remove(name)
            if not self._decide(name):
                return False
        return True

    def _priority(self, name: str) -> tuple[int, int]:
        if name in self._pinned:
            rank = 0
        elif self._held_back[name] >= _CONFLICTS_BEFORE_A_SWAP:
            rank = 1
        else:
            rank = 3 if self._in_the_way[name] >= _CONFLICTS_BEFORE_A_SWAP else 2
        return rank, self._first_seen[name]

    def _decide(self, name: str) -> bool:
        line = self._matching(self._needs[name])
        extras = {"", *(extra for need in self._needs[name] for extra in need.extras)}
        obstacles = []
        for release in line:
            if release in self._dead_ends:
                continue
            self.scout.look_past(release, line)
            needs = self._needs_of(release, sorted(extras))
            unmet = next(filter(self._is_unmet, needs), None)
            if unmet is None:
                self.decided[name] = release
                self._add(needs)
                return True
            obstacles.append(unmet)
            if self._swaps(release, unmet.name):
                return False
        return self._steps_over(name, obstacles) if line else True

    def _swaps(self, refused: Release, culprit: str) -> bool:
        """Counts a conflict. True if it is the one that puts a decided package last."""
        if refused in self._counted:
            return False
        self._counted.add(refused)
        before = self._priority(culprit) if culprit in self.decided else None
        self._held_back[refused.name] += 1
        self._in_the_way[culprit] += 1
        if before is None or self._priority(culprit) == before:
            return False
        self._dead_ends.clear()
        self._standing = [name for name in self.decided if name != culprit]
        return True

    def _steps_over(self, name: str, unmet: Sequence[Need]) -> bool:
        """No release fits, so the latest decision that had a say is taken back, if there is one."""
        first, *later = self._needs[name]
        causes = [first, *(need for need in later if need.specifier)]
        involved = set()
        for need in unmet:
            # A decided package is in the way by its own version, whoever else needs it.
            if need.name in self.decided:
                involved.add(need.name)
            else:
                earlier = self._needs.get(need.name, [])
                causes += [each for each in earlier if not self._matching([each, need])] or earlier
        involved.update(each.origin.name for each in causes if isinstance(each.origin, Release))
        latest = next((each for each in reversed(self.decided) if each in involved), None)
        if latest is None:
            return True
        release = self.decided[latest]
        self._dead_ends.add(release)
        decided_earlier = (each for each in self.decided if each in involved and each != latest)
        if rivals := [each for each in decided_earlier if each not in self._pinned]:
            self._swaps(release, rivals[-1])
        return False

    def _is_unmet(self, need: Need) -> bool:
        if need.name in self.decided:
            return not need.specifier.contains(self.decided[need.name].version, prereleases=True)
        if need.name == PYTHON:
            return True
        earlier = self._needs.get(need.name, [])
        is_limited = earlier or any(each.name == need.name for each in self._problem.constraints)
        # A package that the index lacks altogether is the solver's to pass over.
        return bool(is_limited and not self._matching([*earlier, need]) and self._matching([need]))

    def _add(self, needs: Iterable[Need]) -> None:
        for need in needs:
            if need.name in self._problem.skipped or need.is_url:
                continue
            self.scout.follow(need)
            earlier = self._needs.setdefault(need.name, [])
            new_extras = need.extras.difference(*(each.extras for each in earlier))
            earlier.append(need)
            self._first_seen.setdefault(need.name, len(self._first_seen))
            if is_exact(need.specifier):
                self._pinned.add(need.name)
            if need.name in self.decided:
                self._add(self._needs_of(self.decided[need.name], sorted(new_extras)))
            else:
                self._waiting.add(need.name)

    def _needs_of(self, release: Release, extras: Sequence[str]) -> list[Need]:
        try:
            needs = [n for e in extras for n in self._problem.needs_of(release, e, self._catalog)]
        except IndexAccessError:
            return []
        kept = (need for need in needs if need.name not in self._problem.skipped)
        return self._problem.overridden(kept)

    def _matching(self, needs: Sequence[Need]) -> list[Release]:
        """uv takes a pre-release only where it must."""
        name = needs[0].name
        limits = [each for each in self._problem.constraints if each.name == name]
        try:
            releases = self._problem.best_first([*needs, *limits], self._catalog)
        except IndexAccessError:
            return []
        return sorted(releases, key=lambda each: each.version.is_prerelease)
