"""Cached folders of installed wheels, one for each set of wheels."""

import errno
import hashlib
import os
import shutil
import tempfile
from collections.abc import Iterable, Sequence
from pathlib import Path

from filelock import FileLock
from uv import find_uv_bin

from pinsync.index.model import Wheel
from pinsync.model.errors import MachineError
from pinsync.model.pair import DSL
from pinsync.system import process
from pinsync.system.files import sha256_of
from pinsync.verify.executor import WheelFile

# Libraries tell installed code from a user's by this name in its path.
SITE = "site-packages"
_SEAL = ".pinsync-seal"
# In DSL 4.4 and 4.5 this wheel shares files with -libs-base, and its copies must win.
_INSTALLED_LAST = f"{DSL}-libs-cu13"


def wheel_files(wheels: Iterable[Wheel], paths: Iterable[Path]) -> tuple[WheelFile, ...]:
    return tuple(
        WheelFile(wheel.name, path, wheel.sha256 or sha256_of(path))
        for wheel, path in zip(wheels, paths, strict=True)
    )


def wheels_digest(wheels: Iterable[WheelFile]) -> str:
    return hashlib.sha256(" ".join(sorted(w.sha256 for w in wheels)).encode()).hexdigest()[:20]


def environment_folder(wheels: Iterable[WheelFile], cache: Path) -> Path:
    return cache / "environments" / wheels_digest(wheels)


def ensure_environment(wheels: Sequence[WheelFile], python: Path, cache: Path) -> Path:
    """Gives the folder that holds the packages."""
    folder = environment_folder(wheels, cache)
    ensure_installed(folder, wheels, python, cache)
    return folder / SITE


def ensure_installed(folder: Path, wheels: Sequence[WheelFile], python: Path, cache: Path) -> None:
    """The folder appears whole or not at all, whatever is killed and whoever else is installing."""
    folder.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(folder.with_name(f".{folder.name}.lock")):
        if not is_intact(folder):
            for leftover in (folder, *folder.parent.glob(f".{folder.name}-*")):
                shutil.rmtree(leftover, ignore_errors=True)
            with tempfile.TemporaryDirectory(dir=folder.parent, prefix=f".{folder.name}-") as work:
                draft = Path(work, "draft")
                # The base may hold all of a stack, so that there is nothing to install.
                draft.mkdir()
                site = draft / SITE
                site.mkdir(parents=True)
                _install([w for w in wheels if w.name != _INSTALLED_LAST], site, python, cache)
                _install([w for w in wheels if w.name == _INSTALLED_LAST], site, python, cache)
                (draft / _SEAL).write_text(_census(draft))
                draft.rename(folder)
        # `pinsync cache prune` goes by this time.
        folder.touch()


def is_intact(folder: Path) -> bool:
    """A file lost from the cache would look just like a broken release."""
    seal = folder / _SEAL
    return (folder / SITE).is_dir() and seal.is_file() and seal.read_text() == _census(folder)


def _census(folder: Path) -> str:
    sizes = [
        Path(parent, name).lstat().st_size
        for parent, _, names in os.walk(folder)
        for name in names
        if name != _SEAL and not name.endswith(".pyc")
    ]
    return f"{len(sizes)} files, {sum(sizes)} bytes\n"


def _install(wheels: Sequence[WheelFile], folder: Path, python: Path, cache: Path) -> None:
    if not wheels:
        return
    requirements = "".join(
        f"{wheel.name} @ {wheel.path.absolute().as_uri()} --hash=sha256:{wheel.sha256}\n"
        for wheel in wheels
    )
    command = [
        *(find_uv_bin(), "pip", "install", "--quiet", "--no-config", "--offline", "--no-index"),
        *("--no-deps", "--require-hashes", "--requirements", "-"),
        *("--python", str(python), "--target", str(folder), "--cache-dir", str(cache / "uv")),
    ]
    done = process.run(command, input=requirements.encode(), env=process.variables_without_uv())
    if done.returncode:
        said = " ".join(done.stderr.decode(errors="replace").split())
        for number in (errno.ENOSPC, errno.EDQUOT):
            if f"(os error {number})" in said:
                raise OSError(number, said)
        raise MachineError(f"uv could not install the wheels: {said}")
