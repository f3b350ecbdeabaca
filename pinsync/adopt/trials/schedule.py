"""Which tests to try next: those most likely to reach kernels that none has reached yet."""

import heapq
import posixpath
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from functools import cache
from typing import NamedTuple

from pinsync.adopt.architectures import suits
from pinsync.adopt.trials.model import Attempt, Prospect, file_of
from pinsync.repository.code.model import Kernel

# A test that is expected to bring less than this share of a kernel is not worth trying.
_LEAST_GAIN = 0.002
# What any test may bring, by a way that its source does not show.
_BLIND_GAIN = 0.01
_WORTH_IF_NOT_SHIPPED = 0.05
# For the other kernels of a file, once a test beside this one has reached that file.
_CHANCE_OF_A_NEIGHBOUR = 0.1
# What is left of a chance after each test of the same file that missed the kernel, after each
# that brought nothing, and after each test of that file that is planned and not yet tried.
_AFTER_A_MISS = 0.7
_AFTER_NOTHING_NEW = 0.75
_AFTER_PLANNING_ONE = 0.6
# What is left of a test's gain on a target, by how it ended on another.
_AFTER_ANOTHER_TARGET = {"skipped": 1.0, "passed": 0.3, "cut-short": 0.2, "failed": 0.5}
_AFTER_ANOTHER_DEAD_END = 0.1


class Batch(NamedTuple):
    """Tests that share a worker."""

    target: str
    tests: Sequence[str]


class Schedule:
    """Learns from each attempt."""

    def __init__(
        self, prospects: Sequence[Prospect], kernels: Sequence[Kernel], targets: Sequence[str]
    ) -> None:
        self._prospects = {prospect.test: prospect for prospect in prospects}
        self._targets = targets
        # By definition, what each kernel that is not yet reached is worth.
        self._wanted = {k.definition: 1 if k.is_shipped else _WORTH_IF_NOT_SHIPPED for k in kernels}
        self._suits = cache(suits)
        self._attempts: dict[str, dict[str, Attempt]] = defaultdict(dict)
        # These two go by target and test file.
        self._misses: dict[tuple[str, str], Counter[str]] = defaultdict(Counter)
        self._fruitless: Counter[tuple[str, str]] = Counter()
        self._neighbours: dict[str, set[str]] = defaultdict(set)

    def learn(self, attempt: Attempt) -> None:
        path, built = file_of(attempt.test), attempt.built
        self._attempts[attempt.test][attempt.target] = attempt
        if built.isdisjoint(self._wanted):
            self._fruitless[attempt.target, path] += 1
        if attempt.ending == "passed" and attempt.test in self._prospects:
            expected = {*self._prospects[attempt.test].chances, *self._neighbours[path]}
            self._misses[attempt.target, path].update(expected - built)
        for definition in built:
            self._wanted.pop(definition, None)
        files = tuple({definition.rpartition(":")[0] + ":" for definition in built})
        self._neighbours[path].update(each for each in self._wanted if each.startswith(files))

    def has_tried(self, test: str, target: str) -> bool:
        return target in self._attempts[test] or target in self._attempts[file_of(test)]

    def count_untried(self) -> int:
        tried = (any(self.has_tried(test, t) for t in self._targets) for test in self._prospects)
        return len(self._prospects) - sum(tried)

    def next_batch(self, size: int) -> Batch | None:
        """For the target that promises most. None when no test is worth trying."""
        best, most = None, 0.0
        for target in self._targets:
            tests, gain = self._best_tests(target, size)
            if gain > most:
                best, most = Batch(target, tests), gain
        return best

    def _best_tests(self, target: str, size: int) -> tuple[list[str], float]:
        """Each in turn adds most to what the others are expected to bring."""
        worth = {k: each for k, each in self._wanted.items() if self._suits(k, target)}
        blind_gain = _BLIND_GAIN * max(worth.values(), default=0)
        planned: Counter[str] = Counter()

        def gain(prospect: Prospect) -> float:
            chances = self._chances(prospect, target, worth)
            expected = blind_gain + sum(worth[k] * chance for k, chance in chances.items())
            return (
                expected
                * self._trust(prospect, target)
                * _AFTER_PLANNING_ONE ** planned[prospect.path]
            )

        open_tests = (
            prospect
            for test, prospect in self._prospects.items()
            if self._suits(test, target) and not self.has_tried(test, target)
        )
        queue = [(-gain(each), order, each) for order, each in enumerate(open_tests)]
        heapq.heapify(queue)
        tests: list[str] = []
        total, least = 0.0, _LEAST_GAIN * max(worth.values(), default=1)
        while queue and len(tests) < size and -queue[0][0] >= least:
            before, order, prospect = heapq.heappop(queue)
            if (now := gain(prospect)) < -before:
                heapq.heappush(queue, (-now, order, prospect))
            elif not _clashes(prospect.path, planned):
                tests.append(prospect.test)
                total += now
                planned[prospect.path] += 1
                for definition, chance in self._chances(prospect, target, worth).items():
                    worth[definition] *= 1 - chance
        return tests, total

    def _chances(
        self, prospect: Prospect, target: str, wanted: Mapping[str, float]
    ) -> dict[str, float]:
        misses, chances = self._misses[target, prospect.path], {}
        neighbours = self._neighbours[prospect.path]
        for definition in (*prospect.chances, *sorted(neighbours)):
            if definition in wanted:
                floor = _CHANCE_OF_A_NEIGHBOUR if definition in neighbours else 0.0
                chance = max(floor, prospect.chances.get(definition, 0.0))
                chances[definition] = chance * _AFTER_A_MISS ** misses[definition]
        return chances

    def _trust(self, prospect: Prospect, target: str) -> float:
        """What is left of its gain, given how it and the tests beside it have fared."""
        trust = _AFTER_NOTHING_NEW ** self._fruitless[target, prospect.path]
        earlier = self._attempts[prospect.test] | self._attempts[prospect.path]
        for attempt in earlier.values():
            trust *= _AFTER_ANOTHER_TARGET.get(attempt.ending, _AFTER_ANOTHER_DEAD_END)
        return trust


def _clashes(path: str, planned: Mapping[str, int]) -> bool:
    """pytest may refuse to collect two files of one name together."""
    name = posixpath.basename(path)
    return any(other != path and posixpath.basename(other) == name for other in planned)
