"""Rules about a change: a bump of one member or of one file."""

from collections.abc import Iterator

from packaging.specifiers import SpecifierSet

from pinsync.gate.stacks import StackChange
from pinsync.model.findings import Finding, Related
from pinsync.model.pair import PAIR
from pinsync.model.pins import Pins
from pinsync.model.text import listed
from pinsync.repository.installs import Install
from pinsync.repository.manifests.model import Declaration
from pinsync.rules.advice import pin_command
from pinsync.rules.analysis import Analysis, disagree

_MOVE_BOTH = (
    "run `pinsync resolve` to see which pairs fit, and move both with `pinsync pin`; "
    "or prove this pair with `pinsync verify`"
)


class _OldPins:
    """What the base said in the places where today's pins stand."""

    def __init__(self, analysis: Analysis) -> None:
        self._releases: dict[object, list[SpecifierSet]] = {}
        for pin in analysis.pins:
            if not pin.url:
                self._releases.setdefault(self._place(pin), []).append(pin.releases)

    def releases_at(self, pin: Declaration) -> list[SpecifierSet]:
        return self._releases.get(self._place(pin), [])

    def is_bumped(self, pin: Declaration) -> bool:
        """Making a range exact at a version that it admitted is no bump."""
        earlier, version = self.releases_at(pin), pin.exact
        if not earlier or version is None:
            return False
        return not any(releases.contains(version, prereleases=True) for releases in earlier)

    def is_unchanged(self, pin: Declaration) -> bool:
        return not pin.url and pin.releases in self.releases_at(pin)

    def describe(self, pin: Declaration) -> str:
        was = str(self.releases_at(pin)[0]).removeprefix("==")
        return f"{pin.name} moved from {was} to {pin.exact}"

    @staticmethod
    def _place(pin: Declaration) -> object:
        return pin.location.path, pin.name, pin.role, pin.section, pin.marker


def pin_findings(stacks: StackChange) -> Iterator[Finding]:
    analysis, old = stacks.after, _OldPins(stacks.before)
    yield from _one_file_bumps(analysis, old)
    for track in analysis.tracks:
        if track.is_whole:
            yield from _one_sided_bumps(stacks, old, track)


def _one_sided_bumps(stacks: StackChange, old: _OldPins, track: Install) -> Iterator[Finding]:
    analysis = stacks.after
    for name, partner in (PAIR, PAIR[::-1]):
        moved = next(filter(old.is_bumped, track.named(name)), None)
        stayed = track.named(partner)
        if not moved or not all(map(old.is_unchanged, stayed)):
            continue
        if not any(each.specifier or each.url for each in stayed):
            continue  # A bare name has no version to move.
        assessments = analysis.assessed.of(track).assessments
        is_proven = bool(assessments) and all(each.is_proven for each in assessments)
        remedy = _MOVE_BOTH
        if is_proven:
            remedy = f"nothing, if that is meant: {assessments[0].stack.core} is proven"
        yield Finding(
            "one-sided-bump",
            "warning" if is_proven or stacks.is_way_back else "error",
            moved.location,
            f"{old.describe(moved)}, and {partner} did not move",
            remedy,
            (Related(stayed[0].location, f"{stayed[0]} is unchanged"),),
        )


def _one_file_bumps(analysis: Analysis, old: _OldPins) -> Iterator[Finding]:
    # A file may differ on purpose, and then says so by ignoring drift.
    pins = [pin for pin in analysis.pins if not analysis.ignores.silence("drift", pin.location)]
    unchanged = list(filter(old.is_unchanged, pins))
    reported = set()
    for moved in filter(old.is_bumped, pins):
        if (moved.name, moved.exact) in reported:
            continue
        if left := [pin for pin in unchanged if _is_left_behind(analysis, old, pin, moved)]:
            reported.add((moved.name, moved.exact))
            paths = dict.fromkeys(pin.location.path for pin in left)
            yield Finding(
                "one-file-bump",
                "error",
                moved.location,
                f"{old.describe(moved)} here, and not in {listed(paths, most=1)}",
                _how_to_follow(analysis, moved),
                tuple(Related(pin.location, f"{pin} is unchanged") for pin in left[:5]),
            )


def _is_left_behind(
    analysis: Analysis, old: _OldPins, pin: Declaration, moved: Declaration
) -> bool:
    is_in_its_group = any(g in analysis.groups_of(moved.name) for g in analysis.groups_of(pin.name))
    if pin.location.path == moved.location.path or not is_in_its_group:
        return False
    was_in_step = any(not disagree(pin.releases, releases) for releases in old.releases_at(moved))
    is_out_of_step = disagree(pin.releases, moved.releases)
    return was_in_step and is_out_of_step and not analysis.graph.exclusive(pin, moved)


def _how_to_follow(analysis: Analysis, moved: Declaration) -> str:
    """`moved` may be a sibling wheel, whose group's first member is the one to pin."""
    leader = analysis.groups_of(moved.name)[0].members[0]
    if leader not in analysis.project.knowledge.members or not moved.exact:
        return "move the other copies too"
    pair = next((each.pair for each in analysis.installs if moved in each.members), None)
    return f"run `{pin_command(pair or Pins.of({leader: moved.exact}))}` to move every copy"
