"""Rules about a change: a bump of one member or of one file."""

from collections.abc import Iterator

from packaging.specifiers import SpecifierSet

from pinsync.gate.stacks import StackChange
from pinsync.model.findings import Finding, Related
from pinsync.model.pair import PAIR
from pinsync.repository.installs import Install
from pinsync.repository.manifests.model import Declaration
from pinsync.rules.survey import Survey, disagree


class _History:
    """What the base said in the places where today's pins stand."""

    def __init__(self, survey: Survey) -> None:
        self._said: dict[object, list[SpecifierSet]] = {}
        for pin in survey.pins:
            if not pin.url:
                self._said.setdefault(self._place(pin), []).append(pin.releases)

    def said(self, pin: Declaration) -> list[SpecifierSet]:
        return self._said.get(self._place(pin), [])

    def is_bumped(self, pin: Declaration) -> bool:
        """Making a range exact at a version that it admitted is no bump."""
        said, version = self.said(pin), pin.exact
        return bool(said and version and not any(s.contains(version, True) for s in said))

    def is_unchanged(self, pin: Declaration) -> bool:
        return not pin.url and pin.releases in self.said(pin)

    def describe(self, pin: Declaration) -> str:
        return f"{pin.name} moved from {str(self.said(pin)[0]).removeprefix('==')} to {pin.exact}"

    @staticmethod
    def _place(pin: Declaration) -> object:
        return pin.location.path, pin.name, pin.role, pin.section, pin.marker


def pin_findings(stacks: StackChange) -> Iterator[Finding]:
    survey, history = stacks.after, _History(stacks.before)
    yield from _one_file(survey, history)
    for track in survey.tracks:
        if track.is_whole:
            yield from _one_sided(stacks, history, track)


def _one_sided(stacks: StackChange, history: _History, track: Install) -> Iterator[Finding]:
    survey = stacks.after
    for name, partner in (PAIR, PAIR[::-1]):
        moved = next(filter(history.is_bumped, track.named(name)), None)
        stayed = track.named(partner)
        if not moved or not all(map(history.is_unchanged, stayed)):
            continue
        is_proven = bool(track.pair) and any(
            each.is_proven for each in survey.judgments.of(track).assessments
        )
        yield Finding(
            "one-sided-bump",
            "warning" if is_proven or stacks.is_way_back else "error",
            moved.location,
            f"{history.describe(moved)}, and {partner} did not move",
            f"nothing, if that is meant: {track.pair} is proven"
            if is_proven
            else "run `pinsync resolve` to see which pairs fit, and move both with `pinsync pin`; "
            "or prove this pair with `pinsync verify`",
            (Related(stayed[0].location, f"{stayed[0]} is unchanged"),),
        )


def _one_file(survey: Survey, history: _History) -> Iterator[Finding]:
    # A file may differ on purpose, and then says so by ignoring drift.
    pins = [pin for pin in survey.pins if not survey.ignores.silence("drift", pin.location)]
    unchanged = list(filter(history.is_unchanged, pins))
    reported = set()
    for moved in filter(history.is_bumped, pins):
        if (moved.name, moved.exact) in reported:
            continue
        if left := [pin for pin in unchanged if _is_left_behind(survey, history, pin, moved)]:
            reported.add((moved.name, moved.exact))
            paths = list(dict.fromkeys(pin.location.path for pin in left))
            more = f" and {len(paths) - 1} more" if paths[1:] else ""
            yield Finding(
                "one-file-bump",
                "error",
                moved.location,
                f"{history.describe(moved)} here, and not in {paths[0]}{more}",
                _how_to_follow(survey, moved),
                tuple(Related(pin.location, f"{pin} is unchanged") for pin in left[:5]),
            )


def _is_left_behind(
    survey: Survey, history: _History, pin: Declaration, moved: Declaration
) -> bool:
    return (
        pin.location.path != moved.location.path
        and any(group in survey.groups_of(moved.name) for group in survey.groups_of(pin.name))
        and disagree(pin.releases, moved.releases)
        and any(not disagree(pin.releases, said) for said in history.said(moved))
        and not survey.graph.exclusive(pin, moved)
    )


def _how_to_follow(survey: Survey, moved: Declaration) -> str:
    if not survey.member_followed_by(moved.name):
        return "move the other copies too"
    pair = next((each.pair for each in survey.installs if moved in each.members), None)
    return f"run `pinsync pin {pair.argument if pair else 'DSL,QUACK'}` to move every copy"
