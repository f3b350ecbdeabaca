"""A copy of pinsync_kernels for workers to import."""

import contextlib
import shutil
import tempfile
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

from pinsync.evidence.sources import digest_files
from pinsync.model.errors import MachineError

_PACKAGE = "pinsync_kernels"


class ProbeSource(NamedTuple):
    """A fixed copy of the probes, and its digest."""

    # Holds the package and nothing else.
    folder: Path
    digest: str


def snapshot_probes(cache: Path) -> ProbeSource:
    """Workers must not see pinsync's own site-packages, nor an edit made during the run."""
    spec = find_spec(_PACKAGE)
    if spec is None or spec.origin is None:
        raise MachineError(f"{_PACKAGE} is missing; install pinsync again")
    (cache / "probes").mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=cache / "probes", prefix=".") as work:
        draft = Path(work, "copy")
        _copy_package(Path(spec.origin).parent, draft / _PACKAGE)
        digest = digest_files(draft, draft.rglob("*.py"))
        folder = cache / "probes" / digest
        if folder.exists() and digest_files(folder, folder.rglob("*.py")) != digest:
            shutil.rmtree(folder)
        # It fails where this or another run has made the same copy already.
        with contextlib.suppress(OSError):
            draft.rename(folder)
    folder.touch()
    return ProbeSource(folder, digest)


def _copy_package(package: Path, copy: Path) -> None:
    """`shutil.copytree` would go on past a full disk, and then list every file that it lost."""
    for file in package.rglob("*"):
        relative = file.relative_to(package)
        if file.is_file() and "__pycache__" not in relative.parts:
            (copy / relative).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy2(file, copy / relative)
