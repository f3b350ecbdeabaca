"""Tests that may reach kernels, and what became of those that were tried."""

from collections.abc import Mapping, Sequence
from typing import Literal, NamedTuple, TypeAlias

from pinsync.evidence.model import CaseResult
from pinsync.model.probes import ProjectProbe
from pinsync.model.verdicts import PASSES
from pinsync.repository.code.model import Kernel

Ending: TypeAlias = Literal["passed", "cut-short", "no-kernel", "skipped", "undecided", "failed"]


class Prospect(NamedTuple):
    """A test that may reach kernels."""

    # As pytest names it: "PATH::NAME".
    test: str
    # By definition, how likely it is to build that kernel, as far as the source tells.
    chances: Mapping[str, float]

    @property
    def path(self) -> str:
        return file_of(self.test)


class Attempt(NamedTuple):
    """One test as it was rehearsed for one target."""

    # A file stands for all its tests, where it could not be collected.
    test: str
    target: str
    result: CaseResult
    seconds: float
    log: str

    @property
    def ending(self) -> Ending:
        verdict, has_gap = self.result.verdict, bool(self.result.gap)
        if verdict in PASSES:
            return "cut-short" if has_gap else "passed"
        if verdict == "unsupported":
            return "skipped" if has_gap else "no-kernel"
        return "failed" if verdict == "failed" else "undecided"

    @property
    def reason(self) -> str | None:
        return None if self.ending == "passed" else self.result.gap or self.result.error

    @property
    def built(self) -> frozenset[str]:
        """The definitions of the repository's kernels that it proves."""
        if self.result.verdict not in PASSES:
            return frozenset()
        return frozenset(filter(self.result.is_own, self.result.definitions))


class Trials(NamedTuple):
    """All that was tried, in this run and in earlier ones, and what is worth keeping."""

    # Those that tests were sought for.
    kernels: Sequence[Kernel] = ()
    attempts: Sequence[Attempt] = ()
    kept: Sequence[Attempt] = ()
    # What every probe of the kept tests is given, beside its tests and its targets.
    probe: ProjectProbe = ProjectProbe("")
    # Whether the budget ended while tests were still worth trying.
    is_out_of_time: bool = False
    untried: int = 0
    # How many of the attempts an earlier run made.
    resumed: int = 0

    @property
    def reached(self) -> list[Kernel]:
        built = frozenset[str]().union(*(attempt.built for attempt in self.attempts))
        return [kernel for kernel in self.kernels if kernel.definition in built]


def file_of(test: str) -> str:
    return test.partition("::")[0]
