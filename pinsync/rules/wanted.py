"""What each declaration should say, for `check --fix` and `pin`."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from packaging.version import Version

from pinsync.model.pair import ABSENT, DSL, PAIR, QUACK, TRITON
from pinsync.model.pins import Pins
from pinsync.repository.installs import Install
from pinsync.repository.manifests.draft import name_of
from pinsync.repository.manifests.kinds import is_variant
from pinsync.repository.manifests.model import Declaration, Slot
from pinsync.repository.project import Project
from pinsync.rules.analysis import Analysis
from pinsync.rules.choice import best_pins
from pinsync.rules.pins import disagreements
from pinsync.rules.reach import follows_root
from pinsync.rules.stacks import errors_against

_Move = tuple[Declaration, Version]


class Addition(NamedTuple):
    """An exact pin to write beside the dependency that brings its package."""

    name: str
    version: Version
    beside: Declaration
    # Such as "[cu13]".
    extras: str = ""


def wanted_versions(analysis: Analysis, pins: Pins | None = None) -> list[_Move]:
    """The edits that bring a project to these pins, or with None to what the policy chooses.

    Each declaration has a slot, no slot comes twice, and what is right already is left out.
    """
    by_slot: dict[Slot, _Move] = {}
    for declaration, version in _moves(analysis, pins):
        if declaration.slot:
            by_slot.setdefault(declaration.slot, (declaration, version))
    return sorted(by_slot.values(), key=lambda move: move[0].location)


def unmovable(analysis: Analysis, pins: Pins | None = None) -> list[Declaration]:
    """Declarations that should move too and cannot be edited, such as those with hashes."""
    return [pin for pin, _ in _moves(analysis, pins) if not pin.slot]


def wanted_extras(analysis: Analysis, pins: Pins | None = None) -> list[Declaration]:
    """The declarations of the DSL that are to get its cu13 extra."""
    pins = pins or next((_choose(analysis, track) for track in analysis.tracks[:1]), None)
    if not (pins and pins.adds_cu13):
        return []
    installed = (each for install in analysis.assessed.leading for each in install.askers_of(DSL))
    lacking = (each for each in installed if "cu13" not in each.extras and each.role != "lock")
    return list({each.location: each for each in lacking if follows_root(analysis, each)}.values())


def wanted_additions(analysis: Analysis, pins: Pins | None = None) -> list[Addition]:
    """The pins to add, where a dependency brings a member and leaves its version open."""
    found: dict[object, Addition] = {}
    for install in _open_to_pins(analysis):
        # A pin that is added anywhere has to agree with those of the root.
        is_led = install.path != analysis.tracks[0].path and analysis.tracks[0].members
        pins = pins or (None if is_led else _choose(analysis, install))
        fits = pins and not analysis.assessed.of(install.with_pins(pins)).clash
        if pins and (fits or install is analysis.tracks[0]):
            for each in _additions(analysis, install, pins):
                found.setdefault((each.name, each.beside.location), each)
    return list(found.values())


def can_add(project: Project, addition: Addition) -> bool:
    """Not beside hashes, which the new pin would need too, and not into code."""
    beside = addition.beside
    before = beside.location.excerpt[: beside.location.column - 1]
    kind = project.repository.manifests[beside.location.path].kind
    if kind == "pyproject":
        return bool(beside.slot) and name_of(beside.location.excerpt[len(before) :]) == beside.name
    is_own_line = re.fullmatch(r"\s*(?:-\s+)?", before)
    return bool(beside.slot and is_own_line and kind in ("requirements", "setup.cfg", "conda"))


def _open_to_pins(analysis: Analysis) -> Iterator[Install]:
    """The installs of the root's manifest, then others to which a framework brings a bad stack."""
    for install in analysis.assessed.leading:
        if install.path == analysis.tracks[0].path and not install.is_optional:
            yield install
    for install in analysis.installs:
        is_listed = analysis.manifests[install.path].kind not in ("lock", "script")
        is_other = install.path != analysis.tracks[0].path and not is_variant(install.path)
        is_open = is_listed and is_other and not install.members
        has_framework = any(map(install.asks_for, analysis.project.knowledge.frameworks))
        if is_open and has_framework and errors_against(analysis, [analysis.assessed.of(install)]):
            yield install


def _additions(analysis: Analysis, track: Install, pins: Pins) -> Iterator[Addition]:
    # A build's own tools do not decide what the project runs with.
    if track.section == "build" or (analysis.settings.policy == "range" and track.members):
        return
    added: list[str] = []
    # QuACK first, since its metadata may leave only one DSL.
    for name in sorted(pins.packages, key=lambda name: name != QUACK):
        pinned = track._replace(locked=()).with_pins(pins, added)
        stacks = [each.stack for each in analysis.assessed.of(pinned).assessments]
        origins = [stack.origins[name] for stack in stacks if name in stack.origins]
        if not origins or track.named(name):
            continue
        # torch brings the Triton that suits it, and on machines that have none it brings none.
        is_there = all(Pins.of({name: pins.versions[name]}).are_met_by(s.packages) for s in stacks)
        if name == TRITON and is_there:
            continue
        bringers = [d for d in pinned.declarations if d.location == origins[0].location]
        is_left_open = any(each.how == "forecast" for each in origins)
        extras = "[cu13]" if name == DSL and pins.adds_cu13 else ""
        if is_left_open or extras or not any(each.exact for each in bringers):
            added.append(name)
            yield Addition(name, pins.versions[name], bringers[0], extras)


def _moves(analysis: Analysis, pins: Pins | None) -> Iterator[_Move]:
    chosen = {} if pins else {id(track): _choose(analysis, track) for track in analysis.tracks}
    # With a pin added both members are declared, and so both must be exact.
    first = next(iter(chosen.values()), None)
    is_asked = pins is not None or bool(
        first and list(_additions(analysis, analysis.tracks[0], first))
    )
    settled = set()
    for pin in analysis.pins:
        if pin.url or (pins and not follows_root(analysis, pin)):
            continue
        target = pins or chosen.get(id(analysis.track_of(pin)))
        if target and (member := _member_followed(analysis, pin, target)):
            settled.add(pin)
            version = dict(target.items)[member]
            if version != ABSENT and _should_move(analysis, pin, version, is_asked=is_asked):
                yield pin, version
    for track, target in _targets(analysis, pins, chosen):
        for name, version in target.versions.items():
            if not analysis.groups_of(name):
                yield from _moves_of_a_loner(analysis, track, name, version)
    for pin, leader in () if pins else disagreements(analysis):
        is_kept_apart = analysis.ignores.silence("drift", pin.location) if leader.exact else True
        if pin not in settled and leader.exact and not is_kept_apart:
            yield pin, leader.exact


def _targets(
    analysis: Analysis, pins: Pins | None, chosen: dict[int, Pins | None]
) -> Iterator[tuple[Install | None, Pins]]:
    if pins:
        yield next(iter(analysis.installs), None), pins
    for track in analysis.tracks:
        if target := chosen.get(id(track)):
            yield track, target


def _member_followed(analysis: Analysis, pin: Declaration, pins: Pins) -> str | None:
    """The pinned member whose version this declaration shares."""
    groups = analysis.groups_of(pin.name)
    return next((n for n in pins.names if any(g in groups for g in analysis.groups_of(n))), None)


def _moves_of_a_loner(
    analysis: Analysis, track: Install | None, name: str, version: Version
) -> Iterator[_Move]:
    """For a package that is in no group, so that its declarations may differ without drift.

    The track's own become exact. Another follows if it would rule the new version out. But torch
    and the frameworks often differ on purpose, so of those only a copy of the track's pin follows.
    """
    own = track.named(name) if track else []
    old = {each.exact.public for each in own if each.exact}
    member = analysis.project.knowledge.members.get(name)
    may_differ = bool(own) and (member is None or member.everywhere)
    places = {each.location for each in own}
    for pin in analysis.project.repository.declarations:
        if pin.name != name or pin.url or pin.role in ("lock", "mention"):
            continue
        if not follows_root(analysis, pin) or analysis.ignores.silence("drift", pin.location):
            continue
        # A build such as +cu130 stays that build.
        build = pin.exact.local if pin.exact and not version.local else None
        wanted = Version(f"{version}+{build}") if build else version
        is_ruled_out = not pin.releases.contains(wanted, prereleases=True)
        if pin.location in places:
            must_be_exact = analysis.settings.policy == "exact" and pin.role != "constraint"
            should_move = is_ruled_out or (must_be_exact and not pin.exact)
        else:
            is_copy = pin.exact is not None and pin.exact.public in old
            should_move = is_ruled_out and (is_copy or not may_differ)
        if should_move:
            yield pin, wanted


def _choose(analysis: Analysis, track: Install) -> Pins | None:
    """None where the install's pins stay as they are, and others only follow them."""
    if any(each.role == "lock" for each in track.members):
        return None
    track = _in_step(track)
    assessed = analysis.assessed
    judged = assessed.with_pins(track, track.pair) if track.pair else [assessed.of(track)]
    if errors_against(analysis, judged):
        # A library's ranges are its author's to redraw.
        is_exact = all(track.exact(each.name) for each in track.members)
        return (
            best_pins(analysis, track) if is_exact or analysis.settings.policy == "exact" else None
        )
    if any(map(analysis.must_be_exact, track.members)):
        return track.pair or best_pins(analysis, track)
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


def _is_only_limited(analysis: Analysis, pin: Declaration) -> bool:
    """Whether ranges in constraints are all that speaks of a package that another brings."""
    return all(d.role == "constraint" and not d.exact for d in analysis.pins if d.name == pin.name)


def _should_move(analysis: Analysis, pin: Declaration, version: Version, *, is_asked: bool) -> bool:
    if analysis.is_loose(pin):
        return not analysis.ignores.silence("loose-pin", pin.location)
    if pin.exact == version or analysis.ignores.silence("drift", pin.location):
        return False
    if not pin.releases.contains(version, prereleases=True):
        return True
    if analysis.settings.policy != "exact":
        return False
    if pin.name not in PAIR:
        is_member = pin.name in analysis.project.knowledge.members
        is_the_roots = any(pin in root.askers_of(pin.name) for root in analysis.installs[:1])
        return is_member and is_the_roots
    if _is_only_limited(analysis, pin):
        return True
    # `pin` makes half a pair exact too, which `check` does not ask for.
    return is_asked and pin.role != "constraint" and not analysis.is_held_by_constraint(pin)
