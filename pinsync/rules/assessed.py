"""Which of a repository's installs are judged, and their stacks' assessments."""

from collections.abc import Iterable, Sequence
from functools import cache, cached_property
from typing import NamedTuple

from packaging.version import Version

from pinsync.judge.assess import Assessment, Judge
from pinsync.judge.missing_names import NameJudge
from pinsync.model.pins import Pins
from pinsync.model.settings import Settings
from pinsync.model.stack import Stack
from pinsync.repository.combinations import combinations
from pinsync.repository.installs import Install
from pinsync.repository.manifests.graph import Graph
from pinsync.repository.manifests.model import Declaration
from pinsync.repository.project import Project
from pinsync.rules.code_owners import CodeOwners
from pinsync.stacks.manifests import Clash, Forecast, forecast


class AssessedInstall(NamedTuple):
    """The stacks that one install can give, assessed."""

    install: Install
    assessments: list[Assessment]
    clash: Clash | None


class AssessedStack(NamedTuple):
    """One stack, with the first install that gives it."""

    install: Install
    assessment: Assessment


class AssessedRepository:
    """The assessed stacks of one repository."""

    def __init__(
        self,
        project: Project,
        graph: Graph,
        installs: Sequence[Install],
        tracks: Sequence[Install],
        judge: Judge,
    ) -> None:
        self._project = project
        self._graph = graph
        self._declared = installs
        self._tracks = tracks
        self._judge = judge
        self._first: dict[object, Assessment] = {}
        self.forecast = cache(self._forecast)
        self.of = cache(self._assess_install)
        self._indirect_requirements = cache(self._find_indirect_requirements)

    @cached_property
    def leading(self) -> list[Install]:
        """What the repository ships, and so needs evidence for. The root's install is first."""
        if not self._declared:
            return []
        root = self._declared[0]
        beside = [i for i in self._declared if i.path == root.path and i.section != "build"]
        return list(dict.fromkeys([*self._tracks, *beside, *self._additions_to(root)]))

    @cached_property
    def code_owners(self) -> CodeOwners:
        leading = set(self.leading)
        others = [each for each in self._declared if each not in leading]
        return CodeOwners(
            self._project, self.leading, others, lambda each: self.forecast(each).stacks
        )

    @cached_property
    def installs(self) -> list[AssessedInstall]:
        """The leading installs, and each other one that can be installed by itself."""
        others: dict[object, Install] = {}
        # Copies of one list give the same stacks, so the first speaks for them all.
        for install in filter(self._stands_alone, self._declared):
            others.setdefault((install.facts, self.settings_for(install).cuda), install)
        return list(map(self.of, dict.fromkeys([*self.leading, *others.values()])))

    @cached_property
    def stacks(self) -> list[AssessedStack]:
        """Every stack that is judged, once."""
        found: dict[object, AssessedStack] = {}
        for install, assessments, _ in self.installs:
            for each in assessments:
                found.setdefault(each.stack.key, AssessedStack(install, each))
        return list(found.values())

    @cached_property
    def shipped(self) -> list[AssessedStack]:
        """The leading installs' stacks, less those that are only a part of another."""
        leading = set(self.leading)
        found = [each for each in self.stacks if each.install in leading]
        stacks = [each.assessment.stack for each in found]

        def is_part_of_another(stack: Stack) -> bool:
            return any(other is not stack and other.covers(stack) for other in stacks)

        return [each for each in found if not is_part_of_another(each.assessment.stack)]

    def with_pins(self, track: Install, pins: Pins) -> list[AssessedInstall]:
        """The track, and the installs that would follow it, with other pins."""
        places = {each.location for each in track.members}
        moving = [track]
        for install, _, _ in self.installs:
            shares_a_pin = any(each.location in places for each in install.members)
            if (install.is_optional or shares_a_pin) and self._follows(install, track):
                moving.append(install)
        moved = [self.of(each.with_pins(pins)) for each in dict.fromkeys(moving)]
        return [each for each in moved if not (each.clash and each.install.is_optional)]

    def assessments(self, track: Install, pins: Pins) -> list[Assessment]:
        """Of all that `with_pins` gives; none where any of it cannot be installed."""
        if self.of(track.with_pins(pins)).clash:
            return []
        moved = self.with_pins(track, pins)
        if any(each.clash for each in moved):
            return []
        return [assessment for each in moved for assessment in each.assessments]

    def _additions_to(self, root: Install) -> Iterable[Install]:
        if self._kind(root) == "lock":
            return ()
        installed = next((each.packages for each in self.forecast(root).stacks), {})
        return combinations(self._project, self._graph, root, installed)

    def _follows(self, install: Install, track: Install) -> bool:
        ours, theirs = (self._graph.representatives(each.members) for each in (install, track))
        return not any(self._graph.exclusive(one, other) for one in ours for other in theirs)

    def _stands_alone(self, install: Install) -> bool:
        """Half a pair beside a root is only a part of its install, unless it gets another pin."""
        root, frameworks = self._declared[0], self._project.knowledge.frameworks
        is_led = bool(root.members) or any(map(root.asks_for, frameworks))
        is_complete = install.is_whole or any(map(install.asks_for, frameworks))
        if is_complete or install.brought or self._kind(install) == "lock" or not is_led:
            return True
        return self._has_unjudged_pin(install)

    def _has_unjudged_pin(self, install: Install) -> bool:
        """Whether it installs an exact release of a member that no leading stack has."""
        knowledge = self._project.knowledge
        for name in knowledge.bringers.intersection(knowledge.members):
            version = install.exact(name) if install.asks_for(name) else None
            if version and (name, version) not in self._leading_releases:
                return True
        return False

    @cached_property
    def _leading_releases(self) -> set[tuple[str, Version]]:
        """With the pins of a leading install that cannot be installed, which has its finding."""
        releases = set()
        for install in self.leading:
            for stack in self.forecast(install).stacks:
                releases |= {(name, Version(text)) for name, text in stack.packages.items()}
            if not install.is_optional:
                releases |= {(d.name, d.exact) for d in install.declarations if d.exact}
        return releases

    def _kind(self, install: Install) -> str:
        return self._project.repository.manifests[install.path].kind

    def _assess_install(self, install: Install) -> AssessedInstall:
        found = self.forecast(install)
        judge = self._judge._replace(names=self._names_for(install))
        return AssessedInstall(
            install, [self._assess(each, judge) for each in found.stacks], found.clash
        )

    def _names_for(self, install: Install) -> NameJudge:
        owners = self.code_owners
        return self._judge.names.for_package(owners.package_held_by(install), owners.package_of)

    def _forecast(self, install: Install) -> Forecast:
        project, settings = self._project, self.settings_for(install)
        if settings.online and not install.is_trial:
            from pinsync.stacks.online import resolved

            return resolved(project, install, settings)
        if settings.online:
            indirect = self._indirect_requirements(install.path, install.section)
            install = install._replace(declarations=(*install.declarations, *indirect))
        return forecast(install, project.knowledge, settings, project.code.compilers)

    def _find_indirect_requirements(self, path: str, section: str) -> list[Declaration]:
        from pinsync.stacks.online import indirect_requirements

        for install in self._declared:
            if (install.path, install.section) == (path, section):
                return indirect_requirements(self._project, install)
        return []

    def _assess(self, stack: Stack, judge: Judge) -> Assessment:
        key = stack.key, frozenset(stack.removed), frozenset(stack.ranges.items())
        assessment = judge.assess(stack, self._first.get(key))
        self._first.setdefault(key, assessment)
        return assessment

    def settings_for(self, install: Install) -> Settings:
        """A project inside the root's is installed with it, and so gets the root's cu13 too."""
        settings, root = self._project.settings, self._declared[0]
        folder, inner = (each.path.rpartition("/")[0] for each in (root, install))
        is_project = self._project.repository.manifests[install.path].name
        is_component = (
            is_project and install.members and inner != folder and inner.startswith(folder)
        )
        if settings.cuda or not is_component or not self._follows(install, root):
            return settings
        flavours = {each.cuda for each in self.forecast(root).stacks}
        return settings._replace(cuda=("cu13",) if flavours == {"cu13"} else ())
