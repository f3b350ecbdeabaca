"""The interface between planning a verification and carrying it out."""

from collections.abc import Generator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol, TypeAlias

from pinsync.evidence.dependencies import Requirements
from pinsync.evidence.model import CaseResult, Conditions
from pinsync.model.probes import ProjectProbe, selects


@dataclass(frozen=True)
class Host:
    """Where a target's cases would run."""

    python: str
    torch: str
    # Empty where the candidate brings its own.
    triton: str = ""
    # Empty where the target is only compiled.
    gpu: str = ""
    driver: str = ""
    machine: str = ""


@dataclass(frozen=True)
class WheelFile:
    """A downloaded wheel."""

    name: str
    path: Path
    sha256: str


@dataclass(frozen=True)
class Reference:
    """Another stack, whose outputs are what recorded calls must give."""

    name: str
    wheels: tuple[WheelFile, ...]


@dataclass(frozen=True)
class Task:
    """One suite of probes, for one environment and target. It can be pickled."""

    # A digest of everything that could change a result.
    key: str
    conditions: Conditions
    # What goes over the base interpreter. None runs in that interpreter just as it is.
    wheels: tuple[WheelFile, ...] | None
    # The folder that holds the pinsync_kernels package.
    kernels: Path
    timeout: int
    # None for the built-in suite.
    project_probe: ProjectProbe | None = None
    project_root: Path | None = None
    # Case of the `import` probe -> its modules.
    imports: Mapping[str, Sequence[str]] = field(default_factory=dict)
    # All that the repository declares. A case names those that it imported, beside the members.
    requirements: Requirements = field(default_factory=dict)
    globs: tuple[str, ...] = ()
    # Cases whose results are known already.
    settled: frozenset[str] = frozenset()
    # For recorded calls: the repository's folders that hold their code, and on a GPU the reference.
    python_path: tuple[str, ...] = ()
    reference: Reference | None = None
    # Whether an autotuner goes on after the first configuration that fits.
    all_configs: bool = False
    # An earlier one that still holds, which spares the worker from collecting the tests.
    listing: "Listing | None" = None

    @property
    def launches(self) -> bool:
        return bool(self.conditions.gpu)

    def selects(self, case: str) -> bool:
        return selects(self.globs, case, self.project_probe)

    def to_run(self, listing: "Listing") -> list[str]:
        return [case for case in listing.cases if self.selects(case) and case not in self.settled]


@dataclass(frozen=True)
class Listing:
    """The cases that a worker has found for a task."""

    # "probe/case" -> its kernel family, if it has one; cheapest first.
    cases: Mapping[str, str | None]
    # The families that need a passing case.
    families: Sequence[str]
    # What was taken from the checkout to list the cases.
    inputs: Mapping[str, str] = field(default_factory=dict)
    # The worker's own account of pytest's collection, if another worker could start from it.
    collection: str = ""


@dataclass(frozen=True)
class Listed:
    """A task's worker is up. It comes before the task's other events, and may come again."""

    key: str
    listing: Listing


@dataclass(frozen=True)
class Finished:
    """One case has ended."""

    key: str
    case: str
    result: CaseResult
    log: str = ""
    seconds: float = 0.0


@dataclass(frozen=True)
class Stopped:
    """The task ends here, because its packages do not import or its worker is lost."""

    key: str
    result: CaseResult
    log: str = ""


Event: TypeAlias = Listed | Finished | Stopped


class Executor(Protocol):
    """Something that runs tasks, on this machine or on others."""

    def host(self, target: str) -> Host: ...

    def run(self, tasks: Sequence[Task]) -> Generator[Event, None, None]:
        """Runs each task's `to_run` cases. Closing the generator ends every process."""

    def cancel(self, key: str) -> None:
        """Drops what is left of a task. Called between two events of `run`."""
