"""What a probe is made of. Probes describe work; the harness runs and judges it."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Literal, TypeAlias

from pinsync_kernels.outcome import Outcome
from pinsync_kernels.targets import Target

if TYPE_CHECKING:
    import torch

Family: TypeAlias = Literal["attention", "fp8-gemm", "w4a16"]
Tensors: TypeAlias = "torch.Tensor | Sequence[torch.Tensor]"


class Unsupported(Exception):
    """Raised while building a case that does not exist for this target or version."""


@dataclass(frozen=True)
class Bounds:
    """An output passes below `relative_error` and at or above `cosine`."""

    relative_error: float
    cosine: float
    why: str


DEFAULT_BOUNDS = Bounds(
    relative_error=0.005,
    cosine=0.9999,
    why="Rounding to BF16 costs about 0.0014 each time; this allows a few such roundings.",
)


@dataclass(frozen=True)
class Context:
    """Given to a case's builder. The harness has already seeded torch's generators.

    Make tensors with `device="cuda"`. When `launches` is false the GPU is simulated: kernels
    are compiled and their launches checked, but none runs, so what they write is made up.
    """

    target: Target
    launches: bool


@dataclass(frozen=True)
class Comparison:
    """How a launch compared with the same launch under another stack."""

    # That stack's name. None if nothing was compared; then `why_not` says why.
    reference: str | None = None
    figures: dict[str, float] = field(default_factory=dict)
    why_not: str | None = None


@dataclass(frozen=True)
class Trial:
    """One set of inputs, ready to launch any number of times."""

    launch: Callable[[], Tensors]
    # Called only on a GPU. Without one, a case can be `compiled` but never `ran`.
    reference: Callable[[], Tensors] | None = None
    # Filled with NaN before each judged launch, so that an unwritten element fails.
    outputs: Sequence[torch.Tensor] = ()
    # In place of the case's bounds.
    bounds: Bounds | None = None
    # `launch` compares values itself and raises if they are wrong, as a test does.
    checks_itself: bool = False
    # In place of `reference`: launches, and raises if another stack's outputs differ.
    compare: Callable[[], Comparison] | None = None


@dataclass(frozen=True)
class Case:
    """One named piece of work, and how to judge it."""

    name: str
    build: Callable[[Context], Trial]
    bounds: Bounds = DEFAULT_BOUNDS
    family: Family | None = None
    # The case is built once per seed and judged on the worst.
    seeds: int = 1
    # A second launch must give the same bits.
    deterministic: bool = False
    # False only for a case that proves an import. Any other must compile a kernel to pass.
    has_kernels: bool = True
    # Has the last word on the outcome, to add what only the case knows.
    annotate: Callable[[Outcome], Outcome] | None = None
    # A repository's test, which gives each of its parameter sets a time limit of its own.
    is_test: bool = False


@dataclass(frozen=True)
class Probe:
    """A named set of cases."""

    name: str
    cases: Sequence[Case]
    # Imported once before the worker forks, so that no case pays for them.
    preload: Sequence[str] = ()
    while_preloading: Callable[[], AbstractContextManager[object]] = nullcontext
    # Path -> digest, for the repository's files that were read to list the cases.
    inputs: Mapping[str, str] = field(default_factory=dict)
