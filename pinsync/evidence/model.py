"""Records: what one combination of packages did on one target."""

from abc import abstractmethod
from collections.abc import Mapping
from types import MappingProxyType
from typing import Literal, NamedTuple, TypeAlias

from pinsync.evidence.inputs import has_read
from pinsync.model.pins import Pins
from pinsync.model.targets import spelled
from pinsync.model.verdicts import Verdict

Stage: TypeAlias = Literal["import", "compile", "launch", "numerics", "timeout", "crash"]

# The gap of a record whose cases were never listed, or may be others by now.
UNLISTED = "*"
BUILT_IN = "built-in"
BUILT_IN_PROBES = ("import", "canary", "quack", "fa4", "bundled")


class Build(NamedTuple):
    """One kernel as a compiler built it. A figure that is unknown is 0."""

    # "PATH:QUALNAME"
    definition: str = ""
    # A member's name.
    compiler: str = ""
    # A digest of the machine code.
    code: str = ""
    registers: int = 0
    # The stack frame.
    spill_bytes: int = 0
    shared_bytes: int = 0
    shared_limit: int = 0
    threads: int = 0


class Launch(NamedTuple):
    """The shape that a kernel was launched with. None is a size that is only known on a GPU."""

    kernel: str = ""
    grid: tuple[int | None, ...] = ()
    block: tuple[int | None, ...] = ()
    cluster: tuple[int | None, ...] = ()
    shared_bytes: int = 0


class CaseResult(NamedTuple):
    """One case's verdict, with all that the case built, measured and read."""

    verdict: Verdict
    stage: Stage | None = None
    error: str | None = None
    kernels: tuple[str, ...] = ()
    figures: Mapping[str, float] = MappingProxyType({})
    # "PATH:QUALNAME" of each @cute.kernel that was reached.
    definitions: tuple[str, ...] = ()
    # Kernel -> a digest of its machine code.
    code: Mapping[str, str] = MappingProxyType({})
    # What the numbers were compared with, where that is another version.
    reference: str | None = None
    # All that the case took from the checkout, and what each was then. See evidence.inputs.
    inputs: Mapping[str, str] = MappingProxyType({})
    # Name -> version, for each package that the repository declares and the case imported.
    dependencies: Mapping[str, str] = MappingProxyType({})
    # Why a test is among its record's gaps, whatever it compiled: it was skipped, or cut short.
    gap: str | None = None
    builds: tuple[Build, ...] = ()
    # Kept in the cache, and left out of evidence files.
    launches: tuple[Launch, ...] = ()
    # Each failed build or launch that the program swallowed.
    caught: tuple[str, ...] = ()
    # What the rehearsal did not model.
    left_out: tuple[str, ...] = ()
    # "PATH:LINE" of each place where a made-up value steered the code.
    guessed: tuple[str, ...] = ()

    def is_own(self, definition: str) -> bool:
        """Whether it is the repository's kernel. A wheel's copy has the same path and name."""
        return has_read(self.inputs, definition.rpartition(":")[0])


class Conditions(NamedTuple):
    """Everything that a verdict depends on."""

    # Sorted (name, version) pairs.
    packages: tuple[tuple[str, str], ...]
    cuda: str
    # BUILT_IN, or the name of one of the project's own probes.
    suite: str
    target: str
    python: str
    torch: str
    # A digest of the built-in suite's source, or of a project probe's definition.
    source: str
    # Empty where nothing was launched.
    gpu: str = ""
    driver: str = ""
    # x86_64 or aarch64. Empty where it is unknown, as in format 1.
    machine: str = ""
    # What the target was rehearsed as, such as "gb200". Empty for its usual product.
    product: str = ""

    @property
    def place(self) -> str:
        """The target, or the product where that is not its usual one."""
        return spelled(self.target, self.product)

    @property
    def versions(self) -> dict[str, str]:
        return dict(self.packages)

    @property
    def core(self) -> Pins:
        return Pins.core_of(self.versions)


class LazyCases(Mapping[str, CaseResult]):
    """Cases that are built when they are looked at, and that know their verdicts before that."""

    @abstractmethod
    def verdicts(self) -> dict[str, Verdict]: ...


class Record(NamedTuple):
    """The results of one suite under one set of conditions."""

    conditions: Conditions
    # "probe/case" -> result. Never inconclusive.
    cases: Mapping[str, CaseResult]
    # What kept the run from being a whole proof: cases with no result, and kernel families with
    # no pass. Stored rather than derived, so that a newer pinsync with more cases still accepts it.
    gaps: frozenset[str] = frozenset()
    # What the list of a probe's tests came from.
    inputs: Mapping[str, str] = MappingProxyType({})

    @property
    def verdicts(self) -> dict[str, Verdict]:
        if isinstance(self.cases, LazyCases):
            return self.cases.verdicts()
        return {name: case.verdict for name, case in self.cases.items()}

    @property
    def failures(self) -> dict[str, CaseResult]:
        failed = (name for name, verdict in self.verdicts.items() if verdict == "failed")
        return {name: self.cases[name] for name in failed}
