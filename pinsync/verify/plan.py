"""From packages to tasks: one for each suite of probes and target."""

import hashlib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from types import MappingProxyType
from typing import NamedTuple

from pinsync.calls.needs import needs
from pinsync.evidence.dependencies import Requirements
from pinsync.evidence.model import BUILT_IN, BUILT_IN_PROBES, Conditions
from pinsync.evidence.sources import digest_definition
from pinsync.model.errors import InputError
from pinsync.model.members import Member
from pinsync.model.pair import DSL, QUACK
from pinsync.model.probes import ProjectProbe, could_match
from pinsync.model.settings import Settings
from pinsync.model.targets import products_for
from pinsync.verify.environments import wheels_digest
from pinsync.verify.executor import Executor, Reference, Task, WheelFile
from pinsync.verify.probe_source import ProbeSource


class Subject(NamedTuple):
    """What a suite is tried with."""

    # Those that the evidence names.
    packages: Mapping[str, str]
    cuda: str
    # None for an environment that exists already.
    wheels: tuple[WheelFile, ...] | None
    reference: Reference | None = None
    # All that the repository declares.
    requirements: Requirements = MappingProxyType({})
    # Of those, the (name, version) of each that the base interpreter provides.
    from_base: tuple[tuple[str, str], ...] = ()


@dataclass(frozen=True)
class Planner:
    """Makes the tasks for one repository and one executor."""

    root: Path
    settings: Settings
    members: Mapping[str, Member]
    globs: tuple[str, ...]
    timeout: int
    source: ProbeSource
    executor: Executor
    all_configs: bool = False

    def suites(self) -> list[ProjectProbe | None]:
        """Those that the globs could reach. None is the built-in suite, which comes last."""
        names = [*BUILT_IN_PROBES, *(probe.name for probe in self.settings.probes)]
        for glob in self.globs:
            if not any(could_match(name, [glob]) for name in names):
                raise InputError(f"--probe {glob} matches no probe; there are {', '.join(names)}")
        built_in = any(could_match(name, self.globs) for name in BUILT_IN_PROBES)
        own = [probe for probe in self.settings.probes if could_match(probe.name, self.globs)]
        return [*filter(self._targets, own), *([None] if built_in else [])]

    def tasks(self, subject: Subject, probe: ProjectProbe | None) -> Iterator[Task]:
        source = digest_definition(self.root, probe) if probe else self.source.digest
        wheels = wheels_digest(subject.wheels or ())
        imports = self._imports(subject)
        python_path = needs(self.root, probe.calls).python_path if probe and probe.calls else ()
        for target, product in self._products(probe):
            host = self.executor.host(target)
            reference = subject.reference if host.gpu else None
            conditions = Conditions(
                tuple(sorted(subject.packages.items())),
                subject.cuda,
                probe.name if probe else BUILT_IN,
                target,
                *(host.python, host.torch, source, host.gpu, host.driver, host.machine),
                product,
            )
            all_configs = self.all_configs and probe is not None
            harness = (self.source.digest, host.triton, imports, all_configs)
            identity = repr((tuple(conditions), wheels, subject.from_base, harness))
            if reference:
                identity += wheels_digest(reference.wheels)
            yield Task(
                key=hashlib.sha256(identity.encode()).hexdigest()[:20],
                conditions=conditions,
                wheels=subject.wheels,
                kernels=self.source.folder,
                timeout=self.timeout,
                project_probe=probe,
                project_root=self.root.absolute() if probe else None,
                imports=imports,
                requirements=dict(subject.requirements),
                globs=self.globs,
                python_path=python_path,
                reference=reference,
                all_configs=all_configs,
            )

    def launches(self, probe: ProjectProbe) -> bool:
        return any(self.executor.host(target).gpu for target in self._targets(probe))

    def _imports(self, subject: Subject) -> dict[str, list[str]]:
        """The pair shares one case. Each other member has its own."""
        cases: dict[str, list[str]] = {"pair": []} if DSL in subject.packages else {}
        for name, member in self.members.items():
            if name in subject.packages and member.modules:
                case = "pair" if name in (DSL, QUACK) else member.import_case.partition("/")[2]
                cases.setdefault(case, []).extend(member.modules)
        return cases

    def _products(self, probe: ProjectProbe | None) -> Iterator[tuple[str, str]]:
        """Built-in cases are the same for every product, and a real GPU is what it is."""
        for target in self._targets(probe):
            if probe is None or self.executor.host(target).gpu:
                yield target, ""
            else:
                products = products_for(target, probe.products, self.settings.products)
                yield from ((target, product) for product in products)

    def _targets(self, probe: ProjectProbe | None) -> list[str]:
        wanted = dict.fromkeys(self.settings.targets)
        return [t for t in wanted if not (probe and probe.targets) or t in probe.targets]
