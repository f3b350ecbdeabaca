"""What a scan finds in a Python file."""

from collections.abc import Sequence
from typing import Literal, NamedTuple, TypeAlias

from pinsync.knowledge.names import PACKAGE_OF
from pinsync.model.pair import DSL
from pinsync.repository.code.compilers import COMPILERS

# The packages whose names are judged, and all those for whose sake a file is scanned.
ROOTS = tuple(PACKAGE_OF)
SCANNED = tuple(dict.fromkeys((*ROOTS, *(each.module for each in COMPILERS.values()))))

# Some names, and whether all of them must exist or at least one must not. A question about a
# version, as `versions.py` spells it, stands for a name that exists where the answer is yes.
Condition: TypeAlias = tuple[Sequence[str], bool]
# A `call` is of a function that is imported, and a `local` one of the file's own.
StepKind: TypeAlias = Literal["import", "call", "local", "shim"]


class Use(NamedTuple):
    """One place at which the code uses a name of the DSL, QuACK or Triton."""

    # Spelled out from the package, whatever alias the file has for it.
    name: str
    # How many of its first parts cannot fail here: they come from an alias and are judged where
    # that is bound, or they are a module whose absence is handled.
    aliased: int
    # As `pinsync.knowledge.names_calls` writes it; empty where the name is not called.
    call: str
    line: int
    # Offsets into the line, in bytes.
    start: int
    end: int
    at_import: bool
    # The use is reached only where these hold.
    conditions: Sequence[Condition] = ()
    # The function that it is in; empty outside any.
    function: str = ""
    is_import: bool = False


class Step(NamedTuple):
    """Something that code does, which may add a name to a package or lead to code that does."""

    kind: StepKind
    name: str
    line: int
    function: str
    conditions: Sequence[Condition]


class Kernel(NamedTuple):
    """One function in the source that a compiler makes a kernel of."""

    path: str
    line: int
    # Its `__qualname__`.
    name: str
    # The member's name.
    compiler: str = DSL
    # Its place among the file's functions of that name, from 1; 0 where it is the only one.
    ordinal: int = 0
    # False in tests, examples, benchmarks and loose scripts.
    is_shipped: bool = True

    @property
    def definition(self) -> str:
        """As evidence spells it."""
        return f"{self.path}:{self.name}" + (f"#{self.ordinal}" if self.ordinal else "")


class Marked(NamedTuple):
    """A function with the mark of a kernel, which may yet be only a helper of kernels."""

    line: int
    name: str
    compiler: str
    ordinal: int
    # What its own file does with it.
    is_called: bool
    is_launched: bool


class Marks(NamedTuple):
    """What one file tells about the tree's kernels."""

    marked: Sequence[Marked]
    # Functions of other files, by their last name: those that its kernels call, and that it
    # launches.
    called: Sequence[str]
    launched: Sequence[str]


def is_followed(name: str) -> bool:
    return name.partition(".")[0] in ROOTS
