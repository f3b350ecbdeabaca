"""The declarations and installs that `pin` reaches."""

from pinsync.model.pins import Pins
from pinsync.repository.installs import Install
from pinsync.repository.manifests.graph import platform_of
from pinsync.repository.manifests.model import Declaration
from pinsync.rules.judgments import Judgment
from pinsync.rules.survey import Survey


def follows_root(survey: Survey, pin: Declaration) -> bool:
    """Other platforms' roots differ on purpose, unless the repository has no other."""
    return platform_of(pin) in ("", *(install.path for install in survey.installs[:1]))


def is_moved_by_pin(survey: Survey, pin: Declaration) -> bool:
    is_kept_apart = survey.ignores.silence("drift", pin.location)
    return pin.role != "lock" and follows_root(survey, pin) and not is_kept_apart


def judgments_after_pin(survey: Survey, pins: Pins) -> list[Judgment]:
    """Of the root, and of every other install in which these pins would move a declaration."""
    touched = [survey.installs[0]]
    for install, _, _ in survey.judgments.everything[1:]:
        if not install.is_optional and _is_touched(survey, install, pins):
            touched.append(install)
    return [each for install in touched for each in survey.judgments.with_pins(install, pins)]


def _is_touched(survey: Survey, install: Install, pins: Pins) -> bool:
    members = survey.project.knowledge.members
    # torch and the frameworks differ from file to file, and only the root's must move.
    names = [name for name in pins.names if name in members and not members[name].everywhere]
    return any(is_moved_by_pin(survey, pin) for name in names for pin in install.named(name))
