"""What a replay of recorded calls installs: their wheels, and another stack to compare with."""

import sys
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from pinsync.calls.needs import needs
from pinsync.model.errors import ResolutionError
from pinsync.model.pins import Pins
from pinsync.model.probes import ProjectProbe
from pinsync.model.text import one_line
from pinsync.solve.demands import is_pair_wheel
from pinsync.solve.model import Candidate
from pinsync.solve.resolver import Resolver


def with_recorded_wheels(
    resolver: Resolver, root: Path, candidate: Candidate, probe: ProjectProbe
) -> ProjectProbe:
    """A server's wheel goes in without its dependencies, which may well forbid the candidate.

    Its release is the one that the repository gets, or else the one that was recorded.
    """
    if not probe.calls:
        return probe
    asked_for = (Requirement(text).name for text in (*probe.requires, *probe.requires_no_deps))
    present = {*map(canonicalize_name, asked_for), *(wheel.name for wheel in candidate.wheels)}
    demands = resolver.demands
    wheels = [
        name if demands.on(name) or name in demands.locked else f"{name}=={version}"
        for name, version in needs(root, probe.calls).wheels.items()
        if name not in present and not is_pair_wheel(name)
    ]
    return probe._replace(requires_no_deps=(*probe.requires_no_deps, *wheels))


def reference_for(
    resolver: Resolver, root: Path, candidate: Candidate, calls: str, current: Pins | None
) -> Candidate | None:
    """The current stack. For that stack itself, the one that made the recording, if it differs."""
    pairs = (current, needs(root, calls).pair)
    pair = next(
        (pair for pair in pairs if pair and not pair.are_met_by(candidate.pins.packages)), None
    )
    try:
        return resolver.candidate(pair, cuda=candidate.cuda) if pair else None
    except ResolutionError as error:
        note = f"the recorded calls have no stack to be compared with: {error}"
        print(f"pinsync: note: {one_line(note)}", file=sys.stderr)
        return None
