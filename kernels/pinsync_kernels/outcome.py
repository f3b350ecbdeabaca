"""What the worker reports about one case. It crosses the process boundary as JSON."""

from dataclasses import dataclass, field
from typing import Any, Literal, TypeAlias

Verdict: TypeAlias = Literal["ran", "compiled", "failed", "unsupported", "inconclusive"]
Stage: TypeAlias = Literal["import", "compile", "launch", "numerics", "timeout", "crash"]


@dataclass(frozen=True)
class Outcome:
    """One case's verdict, with all that the case built, measured and read."""

    verdict: Verdict
    stage: Stage | None = None
    # The cause in a few lines, or why the case is unsupported. Tracebacks go to the log.
    error: str | None = None
    # What the compiler was really given, whatever the case asked for.
    kernels: tuple[str, ...] = ()
    # registers, spill_bytes, shared_bytes, threads; on a GPU also relative_error, cosine, time_us
    # and time_noise_us.
    figures: dict[str, float] = field(default_factory=dict)
    # "PATH:QUALNAME" of each @cute.kernel that was reached.
    definitions: tuple[str, ...] = ()
    # Kernel -> a digest of its machine code.
    code: dict[str, str] = field(default_factory=dict)
    # What the numbers were compared with, where that is another version.
    reference: str | None = None
    # Notes on what the case took from the checkout. See pinsync_kernels.inputs.
    inputs: dict[str, str] = field(default_factory=dict)
    # Name -> version, for each package that the repository declares and the case imported.
    dependencies: dict[str, str] = field(default_factory=dict)
    # Why a test is no pass, whatever it compiled: it was skipped, or cut short.
    gap: str | None = None
    # One for each distinct kernel: definition, compiler, code, registers, spill_bytes,
    # shared_bytes, shared_limit, threads.
    builds: tuple[dict[str, Any], ...] = ()
    # One for each distinct launch: kernel, grid, block, cluster, shared_bytes.
    launches: tuple[dict[str, Any], ...] = ()
    # Each failed build or launch that the program swallowed.
    caught: tuple[str, ...] = ()
    # What the rehearsal did not model.
    left_out: tuple[str, ...] = ()
    # "PATH:LINE" of each place where a made-up value steered the code.
    guessed: tuple[str, ...] = ()
