"""What each declaration should say, for `check --fix` and `pin`."""

from collections.abc import Iterator
from typing import NamedTuple

from packaging.version import Version

from pinsync.model.pair import ABSENT, DSL, PAIR, QUACK
from pinsync.model.pins import Pins
from pinsync.repository.installs import Install
from pinsync.repository.manifests.graph import platform_of
from pinsync.repository.manifests.kinds import is_variant
from pinsync.repository.manifests.model import Declaration, Slot
from pinsync.rules.choice import best_pair
from pinsync.rules.pins import disagreements
from pinsync.rules.stacks import errors_against
from pinsync.rules.survey import Survey

_Move = tuple[Declaration, Version]


class Addition(NamedTuple):
    """An exact pin to write beside the dependency that brings its package."""

    name: str
    version: Version
    beside: Declaration


def wanted_versions(survey: Survey, pair: Pins | None = None) -> list[_Move]:
    """The edits that bring a project to a pair, or with None to what the policy chooses.

    Each declaration has a slot, no slot comes twice, and what is right already is left out.
    """
    by_slot: dict[Slot, _Move] = {}
    for declaration, version in _moves(survey, pair):
        if declaration.slot:
            by_slot.setdefault(declaration.slot, (declaration, version))
    return sorted(by_slot.values(), key=lambda move: move[0].location)


def unmovable(survey: Survey, pair: Pins | None = None) -> list[Declaration]:
    """Declarations that should move too and cannot be edited, such as those with hashes."""
    return [pin for pin, _ in _moves(survey, pair) if not pin.slot]


def wanted_additions(survey: Survey, pair: Pins | None = None) -> list[Addition]:
    """The pins to add, where a dependency brings a member and leaves its version open."""
    found: dict[object, Addition] = {}
    for install in _open_to_pins(survey):
        # A pin that is added anywhere has to agree with those of the root.
        is_led = install.path != survey.tracks[0].path and survey.tracks[0].members
        pair = pair or (None if is_led else _choose(survey, install))
        fits = pair and not survey.judgments.of(install.with_pins(pair)).clash
        if pair and (fits or install is survey.tracks[0]):
            for each in _additions(survey, install, pair):
                found.setdefault((each.name, each.beside.location), each)
    return list(found.values())


def _open_to_pins(survey: Survey) -> Iterator[Install]:
    """The installs of the root's manifest, then others to which a framework brings a bad stack."""
    for install in survey.judgments.leading:
        if install.path == survey.tracks[0].path and not install.is_optional:
            yield install
    for install in survey.installs:
        is_listed = survey.manifests[install.path].kind not in ("lock", "script")
        is_other = install.path != survey.tracks[0].path and not is_variant(install.path)
        is_open = is_listed and is_other and not install.members
        has_framework = any(map(install.asks_for, survey.project.knowledge.frameworks))
        if is_open and has_framework and errors_against(survey, [survey.judgments.of(install)]):
            yield install


def follows_pair(survey: Survey, pin: Declaration) -> bool:
    """Other platforms' roots differ on purpose, unless the repository has no other."""
    return platform_of(pin) in ("", *(install.path for install in survey.installs[:1]))


def _additions(survey: Survey, track: Install, pair: Pins) -> Iterator[Addition]:
    # A build's own tools do not decide what the project runs with.
    if track.section == "build" or (survey.settings.policy == "range" and track.members):
        return
    added: list[str] = []
    # QuACK first, since its metadata may leave only one DSL.
    for name in (QUACK, DSL):
        pinned = track._replace(locked=()).with_pins(pair, added)
        stacks = [each.stack for each in survey.judgments.of(pinned).assessments]
        origins = [stack.origins[name] for stack in stacks if name in stack.origins]
        if not origins or name not in pair.packages or track.named(name):
            continue
        bringers = [d for d in pinned.declarations if d.location == origins[0].location]
        if any(each.how == "forecast" for each in origins) or not any(d.exact for d in bringers):
            added.append(name)
            yield Addition(name, pair.versions[name], bringers[0])


def _moves(survey: Survey, pair: Pins | None) -> Iterator[_Move]:
    chosen = {} if pair else {id(track): _choose(survey, track) for track in survey.tracks}
    # With a pin added both members are declared, and so both must be exact.
    first = next(iter(chosen.values()), None)
    is_asked = pair is not None or bool(first and list(_additions(survey, survey.tracks[0], first)))
    settled = set()
    for pin in survey.pins:
        member = survey.member_followed_by(pin.name)
        if not member or pin.url or (pair and not follows_pair(survey, pin)):
            continue
        if target := pair or chosen.get(id(survey.track_of(pin))):
            settled.add(pin)
            version = target.versions.get(member, ABSENT)
            if version != ABSENT and _should_move(survey, pin, version, is_asked=is_asked):
                yield pin, version
    for pin, leader in () if pair else disagreements(survey):
        if (
            pin not in settled
            and leader.exact
            and not survey.ignores.silence("drift", pin.location)
        ):
            yield pin, leader.exact


def _choose(survey: Survey, track: Install) -> Pins | None:
    """None where the install's pins stay as they are, and others only follow them."""
    if any(each.role == "lock" for each in track.members):
        return None
    track = _in_step(track)
    judgments = survey.judgments
    judged = judgments.with_pins(track, track.pair) if track.pair else [judgments.of(track)]
    if errors_against(survey, judged):
        # A library's ranges are its author's to redraw.
        is_exact = all(track.exact(each.name) for each in track.members)
        return best_pair(survey, track) if is_exact or survey.settings.policy == "exact" else None
    if any(map(survey.must_be_exact, track.members)):
        return track.pair or best_pair(survey, track)
    return None


def _in_step(track: Install) -> Install:
    """The install as it is once each member follows its first exact pin."""
    leading = {d.name: d.specifier for d in track.declarations[::-1] if d.exact and not d.url}
    return track._replace(
        declarations=tuple(
            each._replace(specifier=leading.get(each.name, each.specifier))
            for each in track.declarations
        )
    )


def _is_only_limited(survey: Survey, pin: Declaration) -> bool:
    """Whether ranges in constraints are all that speaks of a package that another brings."""
    return all(d.role == "constraint" and not d.exact for d in survey.pins if d.name == pin.name)


def _should_move(survey: Survey, pin: Declaration, version: Version, *, is_asked: bool) -> bool:
    if survey.is_loose(pin):
        return not survey.ignores.silence("loose-pin", pin.location)
    if pin.exact == version or survey.ignores.silence("drift", pin.location):
        return False
    if not pin.releases.contains(version, prereleases=True):
        return True
    if pin.name in PAIR and survey.settings.policy == "exact" and _is_only_limited(survey, pin):
        return True
    # `pin` makes half a pair exact too, which `check` does not ask for.
    is_free = pin.role != "constraint" and not survey.is_held_by_constraint(pin)
    return is_asked and is_free and pin.name in PAIR and survey.settings.policy == "exact"
