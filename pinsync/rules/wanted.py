"""What each declaration should say, for `check --fix` and `pin`."""

from collections.abc import Iterator

from packaging.version import Version

from pinsync.installs import MEMBERS, Install
from pinsync.manifests.graph import platform_of
from pinsync.manifests.model import Declaration, Slot
from pinsync.pair import Pair
from pinsync.project import Project
from pinsync.rules.choice import best_pair
from pinsync.rules.offline import Outlook
from pinsync.rules.pairs import judge
from pinsync.rules.pins import disagreements
from pinsync.rules.survey import Survey

_Move = tuple[Declaration, Version]


def wanted_versions(project: Project, pair: Pair | None = None) -> list[_Move]:
    """The edits that bring a project to a pair, or with None to what the policy chooses.

    Each declaration has a slot, no slot comes twice, and what is right already is left out.
    """
    by_slot: dict[Slot, _Move] = {}
    for declaration, version in _moves(Survey(project), pair):
        if declaration.slot:
            by_slot.setdefault(declaration.slot, (declaration, version))
    return sorted(by_slot.values(), key=lambda move: move[0].location)


def unmovable(project: Project, pair: Pair | None = None) -> list[Declaration]:
    """Declarations that should move too and cannot be edited, such as those with hashes."""
    return [pin for pin, _ in _moves(Survey(project), pair) if not pin.slot]


def _moves(survey: Survey, pair: Pair | None) -> Iterator[_Move]:
    chosen = {} if pair else {id(track): _choose(survey, track) for track in survey.tracks}
    settled = set()
    for pin in survey.pins:
        member = survey.member_followed_by(pin.name)
        # Other platforms' roots differ on purpose, unless the repository has no other.
        if pair and platform_of(pin) and pin.location.path != survey.installs[0].path:
            continue
        target = member and (pair or chosen.get(id(survey.track_of(pin))))
        if member and target and not pin.url:
            settled.add(pin)
            version = target[MEMBERS.index(member)]
            if _should_move(survey, pin, version, is_asked=pair is not None):
                yield pin, version
    for pin, leader in () if pair else disagreements(survey):
        if (
            pin not in settled
            and leader.exact
            and not survey.ignores.silence("drift", pin.location)
        ):
            yield pin, leader.exact


def _choose(survey: Survey, track: Install) -> Pair | None:
    """None where the install's pins stay as they are, and others only follow them."""
    findings = judge(survey, Outlook(survey.project, track))
    is_rejected = any(f.severity == "error" and not survey.ignores.cover(f) for f in findings)
    is_exact = all(track.exact(each.name) for each in track.members)
    if any(each.role == "lock" for each in track.members):
        return None
    if is_rejected:
        return best_pair(survey, track) if is_exact or survey.settings.policy == "exact" else None
    if not survey.must_be_exact(track.members[0]):
        return None
    return _leading_pair(track) or best_pair(survey, track)


def _leading_pair(track: Install) -> Pair | None:
    """The first exact pin of each member. Drift is measured from these, not from overrides."""
    dsl, quack = (
        next((d.exact for d in track.declarations if d.name == name and d.exact), None)
        for name in MEMBERS
    )
    return Pair(dsl, quack) if dsl and quack else None


def _should_move(survey: Survey, pin: Declaration, version: Version, *, is_asked: bool) -> bool:
    if survey.is_loose(pin):
        return not survey.ignores.silence("loose-pin", pin.location)
    if pin.exact == version or survey.ignores.silence("drift", pin.location):
        return False
    if not pin.releases.contains(version, prereleases=True):
        return True
    # `pin` makes half a pair exact too, which `check` does not ask for.
    is_free = pin.role != "constraint" and not survey.is_held_by_constraint(pin)
    return is_asked and is_free and pin.name in MEMBERS and survey.settings.policy == "exact"
