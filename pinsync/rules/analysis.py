"""What several rules need to know about a project, worked out once."""

from collections.abc import Callable
from functools import cache, cached_property, partial

from packaging.specifiers import SpecifierSet

from pinsync.judge.assess import Judge
from pinsync.judge.missing_names import Change, MissingName
from pinsync.model.pair import PAIR
from pinsync.model.settings import Group
from pinsync.repository.discovery import installs
from pinsync.repository.installs import Install
from pinsync.repository.manifests.graph import Graph, image_of, platform_of
from pinsync.repository.manifests.markers import never_holds
from pinsync.repository.manifests.model import Declaration
from pinsync.repository.manifests.repository import GENERATED_CONSTRAINTS
from pinsync.repository.project import Project
from pinsync.rules.assessed import AssessedRepository
from pinsync.rules.baseline import baseline
from pinsync.rules.ignores import Ignores


class Analysis:
    """A project's installs, pins and assessed stacks."""

    def __init__(
        self,
        project: Project,
        before: "Analysis | None" = None,
        is_new: Callable[[MissingName], bool] = lambda use: False,
    ) -> None:
        """`before` is the base of a change, and `is_new` tells the uses that its code lacked."""
        self.before = before
        self.project = project
        self.settings = project.settings
        self.manifests = project.repository.manifests
        self.graph = Graph(project.repository)
        self.installs = installs(project, self.graph)
        self.generated = project.settings.constraints_file or GENERATED_CONSTRAINTS
        self.groups_of = cache(project.knowledge.groups_of)
        self.ignores = Ignores(project)
        change = Change(
            before=lambda: baseline((before or self).assessed),
            is_new=is_new,
            is_ignored=partial(self.ignores.silence, "missing-name"),
        )
        self.judge = Judge.of(project, change)

    @cached_property
    def assessed(self) -> AssessedRepository:
        return AssessedRepository(self.project, self.graph, self.installs, self.tracks, self.judge)

    @cached_property
    def pins(self) -> list[Declaration]:
        """What people wrote about members of groups. The root's come first and copies last."""
        places: dict[object, int] = {}
        for install in self.installs:
            for each in install.declarations:
                places.setdefault((each.location.path, each.section), len(places))
        return sorted(
            (
                each
                for each in self.project.repository.declarations
                if each.role not in ("lock", "mention") and self.groups_of(each.name)
                if not self._is_never_installed(each)
            ),
            key=lambda each: (
                each.role == "copy",
                places.get((each.location.path, each.section), len(places)),
                each.location.path.count("/"),
            ),
        )

    def _is_never_installed(self, declaration: Declaration) -> bool:
        """By its marker, or because its own manifest tells uv to leave the package out."""
        manifest = self.manifests[declaration.location.path]
        if never_holds(declaration.marker) or declaration.name in manifest.exclusions:
            return True
        if manifest.kind != "pyproject":
            return False
        named = (each for each in manifest.declarations if each.name == declaration.name)
        overrides = [each for each in named if each.role == "override" and not each.scope]
        return bool(overrides) and all(never_holds(each.marker) for each in overrides)

    def pins_of(self, group: Group) -> list[Declaration]:
        """In the order in which they lead: a disagreement is the later one's fault."""
        pins = [each for each in self.pins if group in self.groups_of(each.name) and not each.url]
        return sorted(pins, key=lambda each: (each.role == "copy", each.name != group.members[0]))

    @cached_property
    def tracks(self) -> list[Install]:
        """The root's install, and each that can never be installed beside an earlier one here."""
        return [track for track, _ in self._tracks]

    @cached_property
    def _tracks(self) -> list[tuple[Install, list[Declaration]]]:
        """Each with one member for each scope."""
        tracks: list[tuple[Install, list[Declaration]]] = []
        # An image is apart from every other, so those are never compared.
        by_image: dict[str, list[list[Declaration]]] = {"": []}
        for install in self.installs:
            members = self.graph.representatives(install.members)
            own = by_image.setdefault(min(map(image_of, members), default=""), [])
            rivals = [*by_image[""], *own, *(root for _, root in tracks[:1])]
            if all(self._are_apart(members, others) for others in rivals):
                tracks.append((install, members))
                own.append(members)
        return tracks

    def track_of(self, declaration: Declaration) -> Install | None:
        """The install whose pair a declaration follows."""
        return next(
            (t for t, members in self._tracks if not self._are_apart([declaration], members)), None
        )

    def must_be_exact(self, declaration: Declaration) -> bool:
        return (
            self.settings.policy == "exact"
            and declaration.name in PAIR
            and platform_of(declaration) in self._platforms_with_both
        )

    def is_loose(self, declaration: Declaration) -> bool:
        return (
            self.must_be_exact(declaration)
            and not (declaration.exact or declaration.url)
            # A constraint only narrows what something else asks for.
            and declaration.role != "constraint"
            and not self.is_held_by_constraint(declaration)
        )

    def is_held_by_constraint(self, declaration: Declaration) -> bool:
        """Whether its own file names a constraints file that pins it, as `-c pins.txt` does."""
        path = declaration.location.path
        return (
            declaration.role == "requirement"
            and self._has_constraints
            and any(
                each.name == declaration.name and each.exact
                for (place, _), limits in self.graph.parts(path, [declaration.section])
                for each in (self.manifests[place].declarations if limits else ())
                if each.role != "mention"
            )
        )

    @cached_property
    def _has_constraints(self) -> bool:
        return any(i.how == "constraint" for file in self.manifests.values() for i in file.includes)

    @cached_property
    def _platforms_with_both(self) -> set[str]:
        """Scripts count only where no manifest speaks: a CI job may add QuACK to a DSL library."""
        pins = [each for each in self.pins if each.name in PAIR]
        pins = [each for each in pins if each.role != "copy"] or pins
        dsl, quack = ({platform_of(d) for d in pins if d.name == name} for name in PAIR)
        return dsl & quack

    def _are_apart(self, first: list[Declaration], second: list[Declaration]) -> bool:
        return any(self.graph.exclusive(a, b) for a in first for b in second)


def disagree(first: SpecifierSet, second: SpecifierSet) -> bool:
    return first is not second and _are_disjoint(first, second)


_are_disjoint = cache(SpecifierSet.is_disjoint)
