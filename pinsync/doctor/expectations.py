"""What the repository and the installed packages ask of an environment."""

from collections.abc import Collection, Mapping
from functools import cached_property

from packaging.utils import canonicalize_name
from packaging.version import Version

from pinsync.doctor.environment import STACK, Environment, is_dsl_wheel
from pinsync.judge.assess import Assessment, Judge
from pinsync.knowledge.shipped import KnownBad
from pinsync.model.pair import DSL
from pinsync.repository.installs import Install, flavour_of
from pinsync.repository.manifests.model import MAIN
from pinsync.repository.project import Project
from pinsync.stacks.environment import installed_stack


class Expectations:
    """The pins and needs that an environment should meet, and the judge for it."""

    def __init__(
        self,
        environment: Environment,
        project: Project,
        targets: Collection[str],
        install: Install | None,
    ) -> None:
        """`install` is what the environment should hold, if the repository has a say in that."""
        self.environment = environment
        self.knowledge = project.knowledge
        judge = Judge.of(project)._replace(named_targets=targets)
        self._judge = judge._replace(targets=list(targets))
        self._wide_judge = self._judge if targets else judge
        self.install = install = install or Install("", MAIN, ())
        markers = {**environment.markers, "extra": install.section.partition(":")[2]}
        self.declared = [
            each
            for name in dict.fromkeys(each.name for each in install.declarations)
            for each in install.named(name)
            if not each.url and (each.marker is None or each.marker.evaluate(markers))
        ]
        # Each installed package's requirements on the stack, unless the repository overrides them.
        self.needs = [
            (package, name, requirement.specifier)
            for package in environment.packages.values()
            for requirement in package.requirements(environment.markers)
            if (name := canonicalize_name(requirement.name)) in STACK or is_dsl_wheel(name)
            if package.is_certain and not install.is_overridden(name)
        ]

    @cached_property
    def wants_cu13(self) -> bool:
        """Whether repairs install the extra: it is there, is declared, or is the nearest cure."""
        environment = self.environment
        if environment.has_cu13 or "cu13" in map(flavour_of, self.declared):
            return True
        return environment.runs_cuda_13 and any(e.cuda == "cu12" for e in self.assess().faults)

    @cached_property
    def faults(self) -> list[KnownBad]:
        """The stack's, and those that need a package which is no member of it."""
        environment, members = self.environment, self.knowledge.members
        versions = {name: str(version) for name, version in environment.releases.items()}
        holding = self.knowledge.known_bad(versions, environment.cuda, self._judge.targets)
        # One that names cases is about kernels that such a package may never use.
        beside = (each for each in holding if each.packages.keys() - members and not each.cases)
        return [*self.assess().faults, *beside]

    def must_have(self, name: str) -> bool:
        """An extra or a group may well have been left out."""
        is_main = any(each.name == name and each.section == MAIN for each in self.declared)
        return is_main and self.install.asks_for(name)

    def assess(self) -> Assessment:
        return self._assess(self.environment.releases, self.environment.cuda, self._judge)

    def assess_repair(self, versions: Mapping[str, object], *, widely: bool = True) -> Assessment:
        """The environment after a repair that installs these versions.

        `widely` judges an unknown GPU as `check` does, on the repository's targets.
        """
        after = self.environment.releases | {n: Version(str(v)) for n, v in versions.items()}
        cuda = self.environment.flavour(after.get(DSL), self.wants_cu13)
        return self._assess(after, cuda, self._wide_judge if widely else self._judge)

    def _assess(self, versions: Mapping[str, Version], cuda: str, judge: Judge) -> Assessment:
        machine = self.environment.markers["platform_machine"]
        return judge.assess(installed_stack(versions, cuda, machine, self.knowledge))
