"""What a worker asks of each compiler."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from pinsync_kernels.targets import Target


class Setup(NamedTuple):
    """What a worker is for."""

    target: Target
    # False for a rehearsal.
    launches: bool
    # The CUDA flavour, such as "cu13".
    cuda: str
    # For this worker alone, and gone when it ends.
    scratch: Path
    # The repository's folders that come first on Python's path.
    project_paths: Sequence[str] = ()
    # Whether an autotuner goes on after the first configuration that fits.
    all_configs: bool = False


class Compiler:
    """Reports three things to the current ledger: each build, each launch, and each failure.

    Importing its module must not import the compiler itself.
    """

    # Its name among the members of a stack.
    member: str
    # The top-level module, after whose import `watch` is called.
    module: str
    # The user's variables that start so would change what is compiled, unseen by the evidence.
    variable_prefixes: tuple[str, ...] = ()

    def variables(self, setup: Setup) -> Mapping[str, str]:
        """Set before any compiler is imported."""
        return {}

    def preload(self, setup: Setup) -> None:
        """Imports what every case needs. Called only where the stack has this compiler."""

    def during_import(self, setup: Setup) -> Mapping[str, Callable[[], None]]:
        """What cannot wait for `watch`, by the module after whose import it is done."""
        return {}

    def watch(self, setup: Setup) -> None:
        """Wraps the compiler's steps. Raises `Inconclusive` where one of them has moved."""
        raise NotImplementedError

    def require_target(self) -> None:
        """At the start of each case. Raises `Unsupported` where this release lacks the target."""
