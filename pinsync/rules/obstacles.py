"""Moving the members that stand in the way of a core, as few and as little as will do."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from packaging.version import Version

from pinsync.judge.assess import Assessment
from pinsync.model.pair import DSL, PAIR
from pinsync.model.pins import Pins
from pinsync.model.stack import Stack
from pinsync.repository.installs import Install, flavour_of
from pinsync.rules.analysis import Analysis
from pinsync.rules.assessed import AssessedInstall
from pinsync.rules.reach import assessed_after_pin
from pinsync.stacks.manifests import Clash

_MOST_MOVES = 3


class Obstacle(NamedTuple):
    """One reason why some pins do not install, or are not sound."""

    name: str
    # The packages of which another release might remove it.
    packages: Sequence[str]
    is_of_cu12: bool = False
    is_a_clash: bool = False


class Attempt(NamedTuple):
    """What an install gives with some pins."""

    pins: Pins
    # Empty where it cannot be installed.
    assessments: Sequence[Assessment]
    obstacles: Sequence[Obstacle]

    @property
    def is_clear(self) -> bool:
        return bool(self.assessments) and not self.obstacles

    @property
    def is_proven(self) -> bool:
        return self.is_clear and all(each.is_proven for each in self.assessments)


def as_declared(analysis: Analysis, install: Install) -> Install:
    """The repository's own install, of which this one may be a trial with other pins."""
    place = install.path, install.section, install.machine
    same = (each for each in analysis.installs if (each.path, each.section, each.machine) == place)
    return next(same, install) if install.is_trial else install


def asked_for(analysis: Analysis, install: Install) -> Pins:
    """What a trial moves. That is what somebody wants, so the rest gives way first."""
    if not install.is_trial:
        return Pins()
    declared, moved = as_declared(analysis, install), {}
    knowledge = analysis.project.knowledge
    for name in (*knowledge.members, *knowledge.frameworks):
        version = install.exact(name)
        if version and version != declared.exact(name):
            moved[name] = version
    return Pins.of(moved)


class Clearing(NamedTuple):
    """Clears the way for cores in one install, from the shipped metadata."""

    analysis: Analysis
    install: Install
    # As a last resort a member may leave its declared range, or go back from an exact pin.
    is_last_resort: bool = False
    is_published: Callable[[str, Version], bool] = lambda name, version: True
    # Whether every other install that `pin` would move must be sound too.
    is_everywhere: bool = False

    def clear(self, pins: Pins, moves_left: int = _MOST_MOVES) -> Attempt | None:
        """`pins`, with what else must move for a sound stack. None if nothing will do."""
        attempt = self.attempt(pins)
        if attempt.is_clear:
            return attempt
        if not (moves_left and attempt.obstacles and self._may_be_cleared(attempt)):
            return None
        if self.is_everywhere and not self._may_be_cleared(self._elsewhere(pins)):
            return None
        obstacle = attempt.obstacles[0]
        with_cu13 = pins._replace(adds_cu13=True)
        if self._may_add_cu13(attempt, obstacle) and (
            found := self.clear(with_cu13, moves_left - 1)
        ):
            return found
        return self._move_a_member(attempt, obstacle, moves_left)

    def attempt(self, pins: Pins) -> Attempt:
        assessed = self.analysis.assessed
        if clash := assessed.of(self.install.with_pins(pins)).clash:
            return Attempt(pins, (), [_of_clash(clash)])
        attempt = self._summed_up(pins, assessed.with_pins(self.install, self._with_asked(pins)))
        if self.is_everywhere and attempt.is_clear:
            elsewhere = self._elsewhere(pins)
            return elsewhere if elsewhere.obstacles else attempt
        return attempt

    def _elsewhere(self, pins: Pins) -> Attempt:
        return self._summed_up(pins, assessed_after_pin(self.analysis, self._with_asked(pins)))

    def _with_asked(self, pins: Pins) -> Pins:
        """The other installs are as declared, and would move for what was asked for too."""
        return asked_for(self.analysis, self.install).updated(pins)

    def _summed_up(self, pins: Pins, judged: Sequence[AssessedInstall]) -> Attempt:
        if clashes := [each.clash for each in judged if each.clash]:
            return Attempt(pins, (), list(map(_of_clash, clashes)))
        assessments = [assessment for each in judged for assessment in each.assessments]
        return Attempt(pins, assessments, [o for each in assessments for o in self._against(each)])

    def _move_a_member(self, start: Attempt, obstacle: Obstacle, moves_left: int) -> Attempt | None:
        """A release that is proven there is preferred, and otherwise the nearest later one."""
        clear: list[Attempt] = []
        # For each member, the nearest release that removes this obstacle and leaves others.
        halfway: dict[str, Pins] = {}
        # What somebody has asked for may need an older release by its metadata.
        must_follow = obstacle.is_a_clash and self.install.is_trial
        for name in self._movable(start, obstacle):
            on_record = self._on_record(start, name)
            for version, is_later in self._other_releases(start, name, must_follow):
                needs_no_proof = is_later or must_follow
                has_a_good_one = any(not _has_warnings(each) for each in clear)
                if version not in on_record and (has_a_good_one or not needs_no_proof):
                    continue
                attempt = self.attempt(start.pins.updated(Pins.of({name: version})))
                if attempt.is_proven:
                    return attempt
                # An older release is mostly one that nobody has measured, so it needs a proof.
                if needs_no_proof and attempt.is_clear:
                    clear.append(attempt)
                elif is_later and obstacle.name not in (each.name for each in attempt.obstacles):
                    halfway.setdefault(name, attempt.pins)
        if clear:
            return min(clear, key=_has_warnings)
        further = (self.clear(pins, moves_left - 1) for pins in halfway.values())
        return next(filter(None, further), None)

    def _on_record(self, attempt: Attempt, name: str) -> set[Version]:
        """The releases of a member that some record of this core has. No other can be proven."""
        stack = (
            attempt.assessments[0].stack
            if attempt.assessments
            else Stack(attempt.pins.packages, "")
        )
        records = self.analysis.project.evidence.about(stack)
        return set(map(Version, {r.conditions.versions.get(name, "0") for r in records}))

    def _other_releases(
        self, attempt: Attempt, name: str, must_follow: bool
    ) -> Iterator[tuple[Version, bool]]:
        """Each with whether it is later than today's. The later ones come first, nearest first."""
        install = self.install
        ranges = [each.specifier for each in install.named(name) if not each.exact]
        known = self.analysis.project.knowledge.versions(name)
        today = self._version_in(attempt, name) or max(
            install.specifier(name).filter(known), default=None
        )
        if today is None:
            return
        may_go_back = must_follow or self.is_last_resort or not install.exact(name)
        later = [version for version in known if version > today]
        earlier = [version for version in reversed(known) if version < today and may_go_back]
        for version in (*later, *earlier):
            is_allowed = self.is_last_resort or all(r.contains(version, True) for r in ranges)
            is_as_final = today.is_prerelease or not version.is_prerelease
            if is_allowed and is_as_final and self.is_published(name, version):
                yield version, version > today

    def _version_in(self, attempt: Attempt, name: str) -> Version | None:
        versions = (each.stack.packages.get(name) for each in attempt.assessments)
        version = next(filter(None, versions), None)
        return self.install.exact(name) or (Version(version) if version else None)

    def _may_be_cleared(self, attempt: Attempt) -> bool:
        return all(
            self._may_add_cu13(attempt, obstacle) or self._movable(attempt, obstacle)
            for obstacle in attempt.obstacles
        )

    def _movable(self, attempt: Attempt, obstacle: Obstacle) -> list[str]:
        """Members that the repository declares, or that arrive at a version that nothing fixes."""
        members, movable = self.analysis.project.knowledge.members, []
        for name in dict.fromkeys(obstacle.packages):
            if name not in members or name in PAIR or name in attempt.pins.names:
                continue
            if name in asked_for(self.analysis, self.install).names and not self.is_last_resort:
                continue
            declared = self.install.named(name)
            origins = (each.stack.origins.get(name) for each in attempt.assessments)
            is_left_open = any(origin and origin.how != "brought" for origin in origins)
            if all(each.slot for each in declared) and (declared or is_left_open):
                movable.append(name)
        return movable

    def _may_add_cu13(self, attempt: Attempt, obstacle: Obstacle) -> bool:
        """Not for a repository that has chosen cu12, as against merely getting it."""
        pins, install = attempt.pins, self.install
        if not obstacle.is_of_cu12 or pins.adds_cu13 or DSL not in pins.names:
            return False
        has_chosen = self.analysis.settings.cuda or "cu12" in map(flavour_of, install.declarations)
        return not has_chosen and all(each.extras_column for each in install.askers_of(DSL))

    def _against(self, assessment: Assessment) -> Iterator[Obstacle]:
        for entry in assessment.blocking:
            yield Obstacle(entry.id, list(entry.packages), entry.cuda == "cu12")
        if assessment.blocking:
            return
        for missing in assessment.blocking_names:
            yield Obstacle(missing.name, [missing.member] if missing.member else [])
        members = self.analysis.project.knowledge.members.values()
        for failure in assessment.failures:
            owners = [member.name for member in members if member.owns(failure.case)]
            yield Obstacle(failure.case, owners)


def _has_warnings(attempt: Attempt) -> bool:
    return any(each.faults for each in attempt.assessments)


def _of_clash(clash: Clash) -> Obstacle:
    askers = (link.package for link in (*clash.links, *clash.chain))
    return Obstacle(f"clash on {clash.name}", [clash.name, *askers], is_a_clash=True)
