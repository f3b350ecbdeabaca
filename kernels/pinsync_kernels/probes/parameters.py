"""Chooses among a test's parameter sets those that may compile something new."""

import random
from collections import Counter
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence

# Parameter -> its value, or what stands for that.
Choice = Mapping[str, Hashable]

# This many sets in a row must compile nothing new, before the rest are taken for repeats.
PATIENCE = 24
# How many sets are compared at each step, since a test can have tens of thousands.
_MOST_COMPARED = 256


class Sweep:
    """Yields positions in `choices`. Call `compiled` after each that gave a new kernel.

    First comes every value of every parameter, each in the set that is most like the first. That
    shows which values matter. Then come all the combinations of those, and then the rest, for as
    long as they still compile something now and then.
    """

    def __init__(self, choices: Sequence[Choice]) -> None:
        self._choices = choices
        self._untried = dict.fromkeys(range(len(choices)))
        self._mattering: set[tuple[str, Hashable]] = set()
        self._tried_values: set[tuple[str, Hashable]] = set()
        self._new_values: set[tuple[str, Hashable]] = set()
        self._repeats = 0

    def compiled(self) -> None:
        self._mattering |= self._new_values
        self._repeats = 0

    def __iter__(self) -> Iterator[int]:
        first = self._choices[0].items()
        for position in sorted(self._untried, key=lambda p: len(self._choices[p].items() - first)):
            if position == 0 or not self._choices[position].items() <= self._tried_values:
                yield self._take(position)
        self._mattering |= first
        for position in list(self._untried):
            if self._choices[position].items() <= self._mattering:
                yield self._take(position)
        self._repeats = 0
        # Neighbours differ in one parameter only, so a spread finds more.
        rest = list(self._untried)
        stride = len(rest) // PATIENCE + 1
        for position in (p for start in range(stride) for p in rest[start::stride]):
            if self._repeats >= PATIENCE:
                return
            yield self._take(position)

    def skipped(self) -> None:
        """The last set did not run, so its values are still to be tried in another."""
        self._tried_values -= self._new_values
        self._repeats -= 1

    def _take(self, position: int) -> int:
        del self._untried[position]
        self._new_values = self._choices[position].items() - self._tried_values
        self._tried_values |= self._new_values
        self._repeats += 1
        return position


class Spread:
    """Yields positions in `choices`, each as unlike those before it as can be.

    It ends once `repeats` sets have run without reaching a kernel that no other had, so it finds
    a test's kernels quickly, and leaves most of their variants unbuilt.
    """

    def __init__(
        self, choices: Sequence[Choice], repeats: int, count_kernels: Callable[[], int]
    ) -> None:
        self._choices = choices
        self._repeats_left = repeats
        self._count_kernels = count_kernels
        self._was_skipped = False

    def compiled(self) -> None:
        """Another variant of a known kernel is a repeat too."""

    def skipped(self) -> None:
        self._was_skipped = True

    def __iter__(self) -> Iterator[int]:
        untried = [
            0,
            *random.Random(0).sample(range(1, len(self._choices)), len(self._choices) - 1),
        ]
        uses: Counter[tuple[str, Hashable]] = Counter()

        def likeness(position: int) -> int:
            return sum(uses[value] for value in self._choices[position].items())

        while untried and self._repeats_left:
            position = min(untried[:_MOST_COMPARED], key=likeness)
            untried.remove(position)
            kernels_before, self._was_skipped = self._count_kernels(), False
            yield position
            uses.update(self._choices[position].items())
            if not self._was_skipped and self._count_kernels() == kernels_before:
                self._repeats_left -= 1
