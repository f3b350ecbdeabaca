"""Command lines with which somebody else can see the failure."""

import shlex
from collections.abc import Sequence
from glob import escape

from pinsync.bisect.run import Bisection, Step
from pinsync.bisect.search import Versions
from pinsync.model.pins import Pins
from pinsync.model.text import masked


def reproducing(bisection: Bisection, added: Sequence[str]) -> list[str]:
    """`verify` takes only what metadata admits, so past its bounds `bisect` is the way.

    `added` holds the requirements of `--with`.
    """
    turn, (_, bad, *_) = bisection.turn, bisection.steps
    first = bisection.step(turn.first_bad)
    commands = []
    if first.overridden:
        last, worst = (_typed(each, turn.package) for each in (turn.last_good, turn.first_bad))
        words = ["bisect", "--good", last, "--bad", worst]
        held = [pin for pin in _pins(first) if not pin.startswith(f"{turn.package}==")]
        commands.append(_line(bisection, words, first, [*added, *held]))
    if admitted := next((step for step in (first, bad) if not step.overridden), None):
        words = ["verify", "--pair", Pins.core_of(admitted.versions).argument]
        commands.append(_line(bisection, words, admitted, [*added, *_pins(admitted)]))
    return commands


def _pins(step: Step) -> list[str]:
    core = Pins.core_of(step.versions).names
    return [f"{name}=={version}" for name, version in step.versions.items() if name not in core]


def _typed(versions: Versions, turning: str | None) -> str:
    """The core, with the member that turns."""
    moved = Pins.of({name: version for name, version in versions.items() if name == turning})
    return Pins.core_of(versions).updated(moved).argument


def _line(bisection: Bisection, words: Sequence[str], step: Step, added: Sequence[str]) -> str:
    place, _ = step.reading.failures[0]
    options = ["--probe", escape(place.case), "--target", place.target, "--cuda", bisection.cuda]
    options += [word for each in dict.fromkeys(added) for word in ("--with", masked(each))]
    return shlex.join(["pinsync", *words, *options])
