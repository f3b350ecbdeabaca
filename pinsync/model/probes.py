"""A probe that a repository defines, and the globs that select cases."""

import re
from collections.abc import Sequence
from fnmatch import fnmatchcase
from typing import NamedTuple

from pinsync.model.findings import Location
from pinsync.model.targets import Products

# Where `pinsync record` stores calls, and the probe that replays them.
CALLS_FILE = "constraints/calls.json"
CALLS_PROBE = "calls"


class ProjectProbe(NamedTuple):
    """A probe in the user's repository: a function, tests, a copy of FA4 or recorded calls."""

    name: str
    # "path/to/file.py:function"
    function: str | None = None
    pytest: tuple[str, ...] = ()
    requires: tuple[str, ...] = ()
    # Installed without their own dependencies, for a large wheel of which only kernels are used.
    requires_no_deps: tuple[str, ...] = ()
    # Globs of files that every case depends on, beside those that it is seen to read.
    sources: tuple[str, ...] = ()
    # Folders to import from, beside the repository's top.
    python_path: tuple[str, ...] = ()
    # Empty means every target.
    targets: tuple[str, ...] = ()
    location: Location | None = None
    # The folder of a vendored FA4, which holds its interface.py.
    fa4: str | None = None
    # A file that `pinsync record` wrote.
    calls: str | None = None
    # How many parameter sets of a test may run without reaching a new kernel; 0 for no limit.
    repeats: int = 0
    # Those that its `targets` name, which go before the settings' own.
    products: Products = ()


def with_recorded_calls(probes: tuple[ProjectProbe, ...]) -> tuple[ProjectProbe, ...]:
    """A recording is a probe with no setting, unless a probe has taken its name or its file."""
    if any(probe.name == CALLS_PROBE or probe.calls == CALLS_FILE for probe in probes):
        return probes
    return (*probes, ProjectProbe(CALLS_PROBE, calls=CALLS_FILE))


def selects(globs: Sequence[str], case: str, own: ProjectProbe | None) -> bool:
    """A glob matches `probe/case`, or a probe's name."""
    probe = case.partition("/")[0]
    # `PROBE/tests` stands for all of a selection's tests.
    names = (case, probe, *([f"{probe}/tests"] if own and own.pytest else []))
    return not globs or any(fnmatchcase(name, glob) for name in names for glob in globs)


def could_match(probe: str, globs: Sequence[str]) -> bool:
    """Only a worker knows the cases, so this goes by the text before a glob's first wildcard."""
    starts = [re.split(r"[*?\[]", glob)[0] for glob in globs or [""]]
    return any(f"{probe}/".startswith(start) or start.startswith(f"{probe}/") for start in starts)
