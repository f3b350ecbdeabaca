"""The cores that `resolve` has considered, each with why it wins or loses."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal, TypeAlias

from pinsync.judge.assess import Assessment
from pinsync.judge.choose import Merit, merit_of
from pinsync.model.pair import QUACK
from pinsync.model.pins import Pins

Status: TypeAlias = Literal[
    "chosen",
    "fits",
    "other-series",
    "conflict",
    "known-bad",
    "missing-name",
    "failed",
    "inconclusive",
]
SOUND: tuple[Status, ...] = ("chosen", "fits", "other-series")


@dataclass
class Option:
    """One core, and why it wins or loses."""

    core: Pins
    # The core, and the members that must move out of its way.
    pins: Pins
    status: Status = "fits"
    reasons: list[str] = field(default_factory=list)
    # What the repository would get with these pins: one stack for each CUDA flavour.
    assessments: Sequence[Assessment] = ()

    @property
    def beside(self) -> dict[str, str]:
        packages = self.assessments[0].stack.packages if self.assessments else {}
        return {name: version for name, version in packages.items() if name not in self.core.names}

    @property
    def is_proven(self) -> bool:
        return self.status in SOUND and all(each.is_proven for each in self.assessments)

    @property
    def proven_kernels(self) -> list[str]:
        """Whose kernels have passed with it: the "built-in" ones, the "project" ones, or both."""
        if self.status not in SOUND or not self.assessments:
            return []
        whose = ["built-in"] if self.is_proven else []
        if all(each.is_proven_by_project for each in self.assessments):
            whose.append("project")
        return whose

    @property
    def merit(self) -> Merit:
        if self.status not in SOUND:
            return Merit()
        return merit_of(self.assessments, moves_others=self.pins != self.core)

    def reject(self, status: Status, *reasons: str) -> None:
        self.status = status
        self.reasons[:0] = reasons


@dataclass
class Ranking:
    """The options in order, beside the one that is installed today."""

    # What the repository installs today, or asks for if that cannot be installed.
    current: Pins
    # Whether each member that the repository declares is pinned exactly.
    is_exact: bool
    latest: bool
    # Best first.
    options: list[Option]
    # Dependency -> why its metadata could not be had.
    unread: dict[str, str]
    notes: list[str] = field(default_factory=list)

    @property
    def chosen(self) -> Option | None:
        return next((option for option in self.options if option.status == "chosen"), None)

    @property
    def is_undecided(self) -> bool:
        return any(option.status == "inconclusive" for option in self.options)

    def is_today(self, option: Option) -> bool:
        return option.pins == self.current

    def ways_out(self) -> dict[str, Pins]:
        """From a bad stack: the best that only moves forward, and the best that only goes back."""
        sound = [option for option in self.options if option.status in SOUND]
        if any(map(self.is_today, sound)):
            return {}
        ways: dict[str, Pins] = {}
        for option in sound:
            steps = [(v, self.current.versions[n]) for n, v in option.core.versions.items()]
            if all(new >= old for new, old in steps):
                ways.setdefault("forward", option.pins)
            elif all(new <= old for new, old in steps):
                ways.setdefault("back", option.pins)
        return {way: ways[way] for way in ("forward", "back") if way in ways}

    def choose(self, winner: Option) -> None:
        winner.status = "chosen"
        for option in self.options:
            if option.status == "fits":
                option.reasons.insert(0, self._why_outranked(option, winner))

    def _why_outranked(self, option: Option, winner: Option) -> str:
        best = winner.core
        if not self.latest and self.is_exact and best == self.current:
            return f"the policy keeps {best}, which is exact and not known bad"
        if not self.latest and winner.merit.moves_nothing_else > option.merit.moves_nothing_else:
            return f"{best} moves no other member"
        if not self.latest and winner.merit > option.merit:
            by = "by the project's probes" if option.is_proven else "by the built-in kernels"
            return f"{best} is proven {by}, and this pair is not"
        if any(version.is_prerelease for _, version in option.core.items):
            return f"{best} needs no pre-release"
        newer = QUACK if best.quack > option.core.quack else best.names[0]
        return f"{best} has a newer {newer}"
