"""The declarations and installs that `pin` reaches."""

from pinsync.model.pair import PAIR
from pinsync.model.pins import Pins
from pinsync.repository.installs import Install
from pinsync.repository.manifests.graph import platform_of
from pinsync.repository.manifests.model import Declaration
from pinsync.rules.analysis import Analysis
from pinsync.rules.assessed import AssessedInstall


def follows_root(analysis: Analysis, pin: Declaration) -> bool:
    """Other platforms' roots differ on purpose, unless the repository has no other."""
    return platform_of(pin) in ("", *(install.path for install in analysis.installs[:1]))


def is_moved_by_pin(analysis: Analysis, pin: Declaration) -> bool:
    is_kept_apart = analysis.ignores.silence("drift", pin.location)
    return pin.role != "lock" and follows_root(analysis, pin) and not is_kept_apart


def assessed_after_pin(analysis: Analysis, pins: Pins) -> list[AssessedInstall]:
    """Of the root, and of every other install in which these pins would move a declaration."""
    assessed = analysis.assessed
    found = assessed.with_pins(analysis.installs[0], pins)
    for install, _, _ in assessed.installs[1:]:
        if not install.is_optional and _is_touched(analysis, install, pins):
            # Outside the root, no pin of another member than the pair's is ever added.
            written = (each for each in pins.items if each[0] in PAIR or install.named(each[0]))
            found += assessed.with_pins(install, pins._replace(items=tuple(written)))
    return found


def _is_touched(analysis: Analysis, install: Install, pins: Pins) -> bool:
    members = analysis.project.knowledge.members
    # torch and the frameworks differ from file to file, and only the root's must move.
    names = [name for name in pins.names if name in members and not members[name].everywhere]
    return any(is_moved_by_pin(analysis, pin) for name in names for pin in install.named(name))
