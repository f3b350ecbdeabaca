"""Proves candidates: plans their tasks, runs them, and compares them with the current stack."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from copy import copy
from dataclasses import replace

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from pinsync.evidence.model import CaseResult
from pinsync.model.pair import TRITON
from pinsync.model.pins import Pins
from pinsync.model.platform import Interpreter
from pinsync.model.probes import ProjectProbe
from pinsync.repository.project import Project
from pinsync.repository.requirements import requirements_in
from pinsync.solve.model import Candidate
from pinsync.solve.own_dependencies import with_own_dependencies
from pinsync.solve.resolver import Resolver
from pinsync.solve.selection import with_probe
from pinsync.verify.environments import wheel_files
from pinsync.verify.executor import Reference, Task
from pinsync.verify.name_census import learn_names
from pinsync.verify.plan import Planner, Subject
from pinsync.verify.recorded_calls import (
    reference_for,
    with_plain_dependencies,
    with_recorded_compilers,
    with_recorded_wheels,
)
from pinsync.verify.regressions import regressions
from pinsync.verify.results import Result, TaskReport, Verification
from pinsync.verify.runner import RunOptions, TaskRunner


class Prover:
    """Takes candidates to their results."""

    def __init__(
        self,
        resolver: Resolver,
        planner: Planner,
        options: RunOptions,
        project: Project,
        base: Interpreter,
    ) -> None:
        self.resolver = resolver
        self.executor = planner.executor
        self._planner = planner
        self._options = options
        self._project = project
        self._base = base
        self._so_far: list[Result] = []

    def prove(
        self,
        candidates: Sequence[Candidate],
        *,
        control: Pins | None = None,
        fail_fast: bool = False,
        excused: Callable[[Result], bool] | None = None,
    ) -> Verification:
        """Spills and times are compared with `control`'s, from any call or from the evidence."""
        tasks = self.tasks(candidates, control)
        learn_names(self._project.code, tasks, self._base)
        fail_fast = fail_fast or self._options.fail_fast
        options = replace(self._options, fail_fast=fail_fast, excused=excused)
        verification = Verification(TaskRunner(tasks, self.executor, options).run())
        self._so_far += verification.results
        if control is None:
            return verification
        members = self._planner.members
        named = Pins(tuple(each for each in control.items if not members[each[0]].from_base))
        warnings = regressions(
            (r for r in verification.results if not named.are_met_by(r.conditions.versions)),
            [r for r in self._so_far if named.are_met_by(r.conditions.versions)],
            [
                r
                for r in self._project.evidence.records(named.core)
                if named.are_met_by(r.conditions.versions)
            ],
        )
        return replace(verification, warnings=tuple(warnings))

    def through(self, resolver: Resolver) -> "Prover":
        """For the candidates of another resolver."""
        other = copy(self)
        other.resolver = resolver
        return other

    def run(self, tasks: Sequence[Task], *, record: bool = True) -> Verification:
        """Runs tasks as they are. Without `record`, the evidence is left alone."""
        options = self._options if record else replace(self._options, evidence=None)
        return Verification(TaskRunner(tasks, self.executor, options).run())

    def explore(self, task: Task, take: Callable[[Result, CaseResult], bool]) -> TaskReport:
        """Runs a task until `take` has had enough, and records no evidence."""
        options = replace(self._options, evidence=None)
        return TaskRunner([task], self.executor, options).follow(take)[0]

    def tasks_of(self, candidate: Candidate, probe: ProjectProbe) -> list[Task]:
        """For a probe that no setting names."""
        return list(self._planner.tasks(self._subject(candidate, probe), probe))

    def tasks(self, candidates: Sequence[Candidate], control: Pins | None = None) -> list[Task]:
        """Downloads whatever wheels they need."""
        suites = self._planner.suites()
        return [
            task
            for candidate in candidates
            for probe in suites
            for task in self._planner.tasks(self._compared(candidate, probe, control), probe)
        ]

    def _compared(
        self, candidate: Candidate, probe: ProjectProbe | None, control: Pins | None
    ) -> Subject:
        """With the stack that its recorded calls are compared with, where they are launched."""
        subject, planner = self._subject(candidate, probe), self._planner
        if not (probe and probe.calls and planner.launches(probe)):
            return subject
        other = reference_for(self.resolver, planner.root, candidate, probe.calls, control)
        wheels = self._subject(other, probe).wheels if other else None
        reference = Reference(str(other.pins), wheels) if other and wheels is not None else None
        return subject._replace(reference=reference)

    def _subject(self, candidate: Candidate, probe: ProjectProbe | None) -> Subject:
        members, root = self._planner.members, self._planner.root
        candidate = with_recorded_compilers(root, candidate, probe.calls if probe else None)
        # A Triton that is there only because QuACK imports it is no part of the stack.
        pinned = {n: v for n, v in candidate.pins.packages.items() if not members[n].from_base}
        asked_for = [name for name in members if name in pinned or not members[name].everywhere]
        asked_for += self._planner.settings.with_requirements
        if probe:
            probe = with_recorded_wheels(self.resolver, root, candidate, probe)
            asked_for += [*probe.requires, *probe.requires_no_deps]
            candidate = with_probe(self.resolver, candidate, probe)
            candidate = with_plain_dependencies(
                self.resolver, root, candidate, probe, self._base.installed
            )
            candidate = with_own_dependencies(
                self.resolver, candidate, probe, self._project, self._base.installed
            )
        versions = pinned | {wheel.name: wheel.version for wheel in candidate.wheels}
        files = wheel_files(candidate.wheels, self.resolver.download(candidate.wheels))
        packages = recorded_packages(versions, asked_for)
        # Whichever Triton builds the repository's kernels, the record must not speak for another.
        triton = versions.get(TRITON) or self._base.installed.get(TRITON)
        if probe and triton and TRITON in self._project.code.compilers:
            packages[TRITON] = triton
        requirements = requirements_in(self._project.repository) if probe else {}
        installed = self._base.installed
        provided = sorted(installed.keys() & requirements.keys() - {*versions, "torch"})
        from_base = tuple((name, installed[name]) for name in provided)
        return Subject(packages, candidate.cuda, files, None, requirements, from_base)


def recorded_packages(versions: Mapping[str, str], asked_for: Iterable[str]) -> dict[str, str]:
    """Of all that is installed, the packages that a verdict is said to belong to."""
    names = (canonicalize_name(Requirement(text).name) for text in asked_for)
    return {name: versions[name] for name in names if name in versions}
