"""The entries of a case's ledger."""

from typing import NamedTuple, TypeAlias

from pinsync_kernels.harness.cubin import Cubin, Kernel
from pinsync_kernels.harness.definitions import Definition
from pinsync_kernels.harness.limits import Launch
from pinsync_kernels.outcome import Outcome


class Built(NamedTuple):
    """A kernel became machine code."""

    # The member of the stack that compiled it.
    compiler: str
    # What results call the compile, which may have built several kernels.
    name: str
    cubin: Cubin
    kernel: Kernel
    definition: Definition | None
    # What a launch would ask for, as far as the code shows that.
    dynamic_shared_bytes: int = 0
    tensor_memory_columns: int = 0
    # One of the sizes that went into it may have been made up.
    follows_a_guess: bool = False


class Launched(NamedTuple):
    """A launch that the GPU took, or would take."""

    launch: Launch
    # Tells one run of an autotuner from another. Empty outside of any.
    tuning: str = ""


class Failed(NamedTuple):
    """A build or a launch failed, whatever the program then did with the error."""

    id: str
    # What the case's outcome would be, if it ended with this.
    outcome: Outcome
    definitions: tuple[Definition, ...] = ()
    # The launch, where that broke one of the target's limits.
    refused: Launch | None = None
    tuning: str = ""


class Accounted(NamedTuple):
    """These failures were not swallowed: the test expected them, or ended with them."""

    ids: tuple[str, ...]


class PartEnded(NamedTuple):
    """The end of a case, or of one of a test's parameter sets."""

    # With an error that may well follow from a failure before it.
    has_raised: bool


class LeftOut(NamedTuple):
    """Something that the rehearsal did not model."""

    what: str


class Steered(NamedTuple):
    """A made-up value decided what the code did."""

    place: str


Event: TypeAlias = Built | Launched | Failed | Accounted | PartEnded | LeftOut | Steered
