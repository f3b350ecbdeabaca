"""A bisection from end to end. No installer may give its stacks, so none is recorded."""

import sys
from collections.abc import Sequence
from typing import NamedTuple

from pinsync.bisect.chase import Chase, Place, Reading, by_run, described, failing
from pinsync.bisect.search import Turn, Verdict, Versions, search
from pinsync.bisect.stacks import Resolved, ends, forced, releases_between
from pinsync.model.errors import InputError, ResolutionError
from pinsync.model.pins import Pins
from pinsync.model.text import one_line
from pinsync.model.verdicts import PASSES
from pinsync.verify.executor import Task
from pinsync.verify.narrowing import narrowed
from pinsync.verify.prover import Prover
from pinsync.verify.results import Verification


class Step(NamedTuple):
    """One stack that was tried."""

    versions: Versions
    reading: Reading
    # The bounds in metadata that it is past.
    overridden: Sequence[str] = ()
    # Whether all its results were there already.
    is_reused: bool = False


class Bisection(NamedTuple):
    """Where good turns to bad, and each stack that was tried."""

    turn: Turn
    cuda: str
    # The good end, the bad end, and the others in the order in which they were tried.
    steps: Sequence[Step]
    # Cases that fail at the bad end and were not chased, as they do not pass at the good one.
    left_out: Sequence[Place]

    def step(self, versions: Versions) -> Step:
        return next(step for step in self.steps if step.versions == versions)


def bisect(prover: Prover, good: Pins, bad: Pins) -> Bisection:
    return _Bisector(prover, good, bad).run()


class _Bisector:
    def __init__(self, prover: Prover, good: Pins, bad: Pins) -> None:
        self._prover = prover
        self._good, self._bad = ends(prover.resolver, good, bad)
        self._cuda = self._bad.candidate.cuda
        # A member that only one end has is left to the resolver.
        self._members = [name for name in self._good.versions if name in self._bad.versions]
        self._steps: list[Step] = []

    def run(self) -> Bisection:
        at_bad = self._run(self._tasks(self._bad))
        if not at_bad.failures:
            raise InputError(_no_failure(self._bad.candidate.pins, at_bad))
        at_good = self._run(narrowed(self._tasks(self._good), failing(at_bad)))
        chase = Chase(at_good, at_bad)
        if not chase.places:
            raise InputError(_no_pass(self._good.candidate.pins, at_good))
        good = self._note(self._good, chase, at_good).versions
        bad = self._note(self._bad, chase, at_bad).versions
        releases = releases_between(self._prover.resolver, good, bad)
        if not releases:
            raise InputError("both ends have the same members, so there is nothing to move")
        turn = search(good, bad, releases, lambda versions: self._judge(versions, chase))
        failed = (Place(*run, case) for run, cases in failing(at_bad).items() for case in cases)
        return Bisection(
            turn, self._cuda, self._steps, [p for p in failed if p not in chase.places]
        )

    def _judge(self, versions: Versions, chase: Chase) -> Verdict:
        known = next((step for step in self._steps if step.versions == versions), None)
        return (known or self._try(versions, chase)).reading.verdict

    def _try(self, versions: Versions, chase: Chase) -> Step:
        try:
            stack = forced(self._prover.resolver, versions, self._cuda)
            tasks = self._tasks(stack)
        except ResolutionError as error:
            return self._add(Step(versions, Reading("skipped", str(error))))
        return self._note(stack, chase, self._run(narrowed(tasks, by_run(chase.places))), versions)

    def _tasks(self, stack: Resolved) -> list[Task]:
        prover = self._prover.through(stack.resolver)
        return prover.tasks([stack.candidate], self._good.candidate.pins)

    def _run(self, tasks: Sequence[Task]) -> Verification:
        return self._prover.run(tasks, record=False)

    def _note(
        self, stack: Resolved, chase: Chase, tried: Verification, versions: Versions | None = None
    ) -> Step:
        versions = versions or {name: stack.versions[name] for name in self._members}
        is_reused = all(result.seconds is None for result in tried.results)
        return self._add(Step(versions, chase.read(tried), stack.overridden, is_reused))

    def _add(self, step: Step) -> Step:
        self._steps.append(step)
        members = self._prover.resolver.analysis.project.knowledge.members
        stack = ", ".join(f"{members[name].title} {v}" for name, v in step.versions.items())
        past = ", past the metadata's bounds" if step.overridden else ""
        print(one_line(f"{step.reading.verdict}: {stack}{past}"), file=sys.stderr)
        return step


def _no_failure(bad: Pins, tried: Verification) -> str:
    if not tried.results:
        return "no case is selected"
    if unsure := [each for each in tried.results if each.outcome.verdict == "inconclusive"]:
        return f"--bad {bad.argument} gave no verdict: {described(unsure[0])}"
    only_compiled = any(each.outcome.verdict == "compiled" for each in tried.results)
    hint = "; a failure at launch shows only on the target's GPU" if only_compiled else ""
    return f"no selected case fails with --bad {bad.argument}{hint}"


def _no_pass(good: Pins, tried: Verification) -> str:
    others = (each for each in tried.results if each.outcome.verdict not in PASSES)
    example = next((f": {described(each)}" for each in others), "")
    return f"no case that fails with --bad passes with --good {good.argument}{example}"
