"""Notes what a case depends on, as it runs. pinsync turns the notes into a result's `inputs`."""

from collections.abc import Iterable
from pathlib import Path

from pinsync_kernels.inputs import files, imports, variables
from pinsync_kernels.inputs.tracker import READ, read_journal

__all__ = ["READ", "read_journal", "watch"]


def watch(root: Path, foreign: Iterable[str]) -> None:
    """Lasts as long as the process. `foreign` folders may lie in the checkout, and are no part."""
    READ.start(root, foreign)
    files.watch()
    imports.watch()
    variables.watch()
    READ.listen()
