"""Versions that no reader understood, held against those that the readers did."""

from collections.abc import Iterator

from pinsync.model.findings import Finding, Related
from pinsync.model.pair import PAIR
from pinsync.repository.manifests.draft import name_of
from pinsync.repository.manifests.kinds import is_image
from pinsync.repository.manifests.model import Declaration, Manifest, Sighting
from pinsync.rules.analysis import Analysis, disagree

_RULE = "unread-copy"


def unread_copies(analysis: Analysis) -> Iterator[Finding]:
    """One finding for each file and package, since a table of results repeats itself."""
    if not (seen := sightings(analysis)):
        return
    pins = _pins_by_family(analysis)
    reported: set[tuple[str, str]] = set()
    for (family, _, _), on_line in _by_line(analysis, seen).items():
        sighting = on_line[0]
        rivals = [pin for pin in pins.get(family, ()) if not _is_apart(sighting, pin)]
        # `s/old/new/` names two versions, and is right if either is in use.
        if any(_agrees(each, pin) for each in on_line for pin in rivals):
            continue
        finding = _out_of_step(sighting, rivals) if rivals else _alone(sighting)
        key = family, sighting.location.path if rivals else ""
        if finding and key not in reported:
            reported |= set() if analysis.ignores.cover(finding) else {key}
            yield finding


def sightings(analysis: Analysis) -> list[Sighting]:
    """Without those that a reader took for a pin, such as a variable in a sourced file."""
    seen = [
        each
        for file in analysis.manifests.values()
        for each in file.sightings
        if not _is_amendment(analysis, file, each)
    ]
    declared = analysis.project.repository.declarations if seen else ()
    read = {(*each.location[:2], None if each.url else each.releases) for each in declared}
    return [
        each
        for each in seen
        if read.isdisjoint((*each.location[:2], said) for said in (None, each.releases))
    ]


def _is_amendment(analysis: Analysis, file: Manifest, sighting: Sighting) -> bool:
    """Whether it stands in what uv is told about a package that is followed."""
    followed = (a for a in file.amendments if a.package in analysis.project.knowledge.followed)
    return any(
        name_of(line) == sighting.name and str(sighting.releases) in line.replace(" ", "")
        for amendment in followed
        for line in amendment.requires or ()
    )


def _family(analysis: Analysis, name: str) -> str:
    return next((group.members[0] for group in analysis.groups_of(name)), name)


def _by_line(
    analysis: Analysis, seen: list[Sighting]
) -> dict[tuple[str, str, int], list[Sighting]]:
    lines: dict[tuple[str, str, int], list[Sighting]] = {}
    for each in seen:
        lines.setdefault((_family(analysis, each.name), *each.location[:2]), []).append(each)
    return lines


def _pins_by_family(analysis: Analysis) -> dict[str, list[Declaration]]:
    """One declaration for each version in use. Ranges count only where nothing is exact."""
    found: dict[str, dict[object, Declaration]] = {}
    written = (each for each in analysis.project.repository.declarations if each.role != "mention")
    for pin in (*analysis.pins, *written):
        if pin.specifier or pin.url:
            key = pin.url or pin.releases, pin.role == "copy" and pin.location.path
            found.setdefault(_family(analysis, pin.name), {}).setdefault(key, pin)
    return {family: _deciding(list(pins.values())) for family, pins in found.items()}


def _deciding(pins: list[Declaration]) -> list[Declaration]:
    is_pinned = any(pin.exact and pin.role != "lock" for pin in pins)
    return [pin for pin in pins if pin.exact or pin.url or not is_pinned]


def _is_apart(sighting: Sighting, pin: Declaration) -> bool:
    """An image follows the manifests, but not a lock or another image."""
    path = sighting.location.path
    if pin.role == "lock":
        return is_image(path)
    return pin.role == "copy" and path != pin.location.path and is_image(path)


def _agrees(sighting: Sighting, pin: Declaration) -> bool:
    if pin.url:
        return (sighting.reference or str(sighting.releases).lstrip("=")) in pin.url
    return not (pin.exact if sighting.reference else disagree(sighting.releases, pin.releases))


def _out_of_step(sighting: Sighting, rivals: list[Declaration]) -> Finding:
    pin = min(rivals, key=lambda each: (each.role == "lock", each.name != sighting.name))
    used = f"{pin.name} from a URL" if pin.url else str(pin)
    return Finding(
        _RULE,
        "warning",
        sighting.location,
        f"this names {sighting}, but the repository uses {used}",
        "change it by hand, since pinsync does not edit this text; or ignore it if it is no pin",
        (Related(pin.location, f"{used} is declared here"),),
    )


def _alone(sighting: Sighting) -> Finding | None:
    if sighting.name not in PAIR or sighting.is_prose or "==" not in str(sighting.releases):
        return None
    return Finding(
        _RULE,
        "warning",
        sighting.location,
        f"this names {sighting}, and no manifest does, so that version was not judged",
        "state it in a requirements or constraints file too; or ignore it if it is no pin",
    )
