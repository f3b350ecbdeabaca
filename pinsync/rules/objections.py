"""Why `pin` should not write some pins."""

from collections.abc import Iterator

from pinsync.model.findings import Finding
from pinsync.model.pins import Pins
from pinsync.repository.manifests.model import Declaration
from pinsync.rules.analysis import Analysis
from pinsync.rules.pins import by_hand
from pinsync.rules.reach import assessed_after_pin, follows_root, is_moved_by_pin
from pinsync.rules.sightings import sightings
from pinsync.rules.stacks import errors_against
from pinsync.rules.unreadable import left_out
from pinsync.rules.wanted import can_add, unmovable, wanted_additions

# How many lines apart two arguments of one command may be.
_SAME_COMMAND = 3


def objections(analysis: Analysis, pins: Pins, *, keeps_file: bool = False) -> list[Finding]:
    """The errors that `check` would find in the new stack, and pins that could not follow.

    With `keeps_file` the constraints file states the pair, even if no manifest does.
    """
    project = analysis.project
    if project.repository.absent:
        return [left_out(project.repository.absent, "error")]
    if not analysis.installs:
        return []
    additions = wanted_additions(analysis, pins)
    errors = errors_against(analysis, assessed_after_pin(analysis, pins))
    # The lines that these point at still hold the old pair.
    found = list(dict.fromkeys(each._replace(location=None, related=()) for each in errors))
    found += [
        Finding(
            "loose-pin",
            "error",
            each.beside.location,
            f"{each.beside.name} brings {each.name}, and no pin can be written beside it here",
            f"add {each.name}=={each.version} by hand, with its hashes if it needs any",
        )
        for each in additions
        if not can_add(project, each)
    ]
    found += _from_urls(analysis, pins)
    found += _beside_the_unknown(analysis, pins)
    if not (additions or keeps_file):
        found += _undeclared(analysis, pins)
    return found + [
        Finding(
            "drift",
            "error",
            pin.location,
            f"{pin} cannot be edited, and would be left behind",
            by_hand(pin),
        )
        for pin in unmovable(analysis, pins)
    ]


def _beside_the_unknown(analysis: Analysis, pins: Pins) -> Iterator[Finding]:
    """One command may pin the DSL for the sake of a release of FA4 that could not be read."""
    for pin in analysis.pins:
        would_change = pin.name in pins.packages and str(pin.exact) != pins.packages[pin.name]
        if not (pin.role == "copy" and would_change and is_moved_by_pin(analysis, pin)):
            continue
        for each in analysis.manifests[pin.location.path].unread:
            is_near = abs(each.location.line - pin.location.line) <= _SAME_COMMAND
            if is_near and each.package in analysis.project.knowledge.bringers:
                yield Finding(
                    "unreadable",
                    "error",
                    pin.location,
                    f"{pin} is installed with a release of {each.package} that could not be "
                    "read, and that may not work with the new pair",
                    "write that version out, or keep this with `# pinsync: ignore[drift] REASON`",
                )


def _from_urls(analysis: Analysis, pins: Pins) -> Iterator[Finding]:
    for pin in (*analysis.pins, *_outside_groups(analysis, pins)):
        is_excused = analysis.ignores.silence("unreadable", pin.location)
        if pin.url and pin.name in pins.packages and follows_root(analysis, pin) and not is_excused:
            yield Finding(
                "unreadable",
                "error",
                pin.location,
                f"{pin.name} comes from a URL or a folder, and would be left behind",
                f"write {pin.name}=={pins.packages[pin.name]} in its place",
            )


def _outside_groups(analysis: Analysis, pins: Pins) -> Iterator[Declaration]:
    """The root's declarations of the pinned packages that `Analysis.pins` does not hold."""
    for name in pins.names:
        if not analysis.groups_of(name):
            yield from (each for each in analysis.installs[0].named(name) if each.role != "lock")


def _undeclared(analysis: Analysis, pins: Pins) -> Iterator[Finding]:
    """A member whose version stands only in text that is never edited."""
    written = analysis.project.repository.declarations
    declared = {each.name for each in written if each.role not in ("lock", "mention")}
    seen = [each for each in sightings(analysis) if not each.is_prose]
    locked = [each for each in written if each.role == "lock"]
    for name, version in pins.packages.items():
        if name in declared:
            continue
        holders = [(e.location, str(e), e.releases) for e in seen if e.name == name]
        # A lock follows the member that is declared, once it is made again.
        if declared.isdisjoint(pins.packages):
            holders += [(d.location, str(d), d.releases) for d in locked if d.name == name]
        for location, held, releases in holders:
            is_in_step = releases.contains(version, prereleases=True)
            if not (is_in_step or analysis.ignores.silence("unread-copy", location)):
                yield Finding(
                    "unreadable",
                    "error",
                    location,
                    f"{location.path} holds {held}, and no manifest has a pin of it to move",
                    f"declare {name}=={version} in a manifest, then bring this file into step",
                )
                break
