"""A copy of the base's files in the cache, which each use brings up to date."""

import fcntl
import hashlib
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path

from pinsync.repository import git
from pinsync.system.cache import filling

# The copy is only read and rehearsed: it needs no hook of the repository's, and no large file.
_PLAIN = ("-c", "core.hooksPath=/dev/null", "-c", "core.splitIndex=false")
_NO_LARGE_FILES = {"GIT_LFS_SKIP_SMUDGE": "1"}


@contextmanager
def checked_out(root: Path, commit: str, cache: Path) -> Iterator[Path]:
    """The folder that stands for `root`. The repository itself is not written to."""
    top = Path(os.fsdecode(git.run(root, "rev-parse", "--show-toplevel").removesuffix(b"\n")))
    with filling(cache), _free_folder(top, cache) as folder:
        copy = folder / "tree"
        if not (copy / ".git" / "HEAD").is_file():
            _start_afresh(top, copy)
        # The folder is ours alone, so this lock can only be that of a run that was killed.
        (copy / ".git" / "index.lock").unlink(missing_ok=True)
        _update(top, commit, copy)
        inside = copy / root.relative_to(top)
        inside.mkdir(parents=True, exist_ok=True)
        yield inside


def lend_untracked_files(root: Path, base_root: Path) -> None:
    """Links to submodules and to what a build has left in packages, which tests may import."""
    ignored = git.run(root, "ls-files", "-z", "-oi", "--exclude-standard", "--directory")
    for path in os.fsdecode(ignored).split("\0")[:-1]:
        link = base_root / path
        is_in_package = (link.parent / "__init__.py").is_file()
        if is_in_package and link.name != "__pycache__" and not os.path.lexists(link):
            link.symlink_to(root / path)
    for row in os.fsdecode(git.run(base_root, "ls-files", "-z", "--stage")).split("\0"):
        facts, _, path = row.partition("\t")
        link = base_root / path
        if facts.startswith("160000") and (root / path / ".git").exists() and not link.is_symlink():
            shutil.rmtree(link, ignore_errors=True)
            link.parent.mkdir(parents=True, exist_ok=True)
            link.symlink_to(root / path)


@contextmanager
def _free_folder(top: Path, cache: Path) -> Iterator[Path]:
    """A second run takes a second folder, so that a hook never waits for a verification."""
    name = hashlib.sha256(os.fsencode(top)).hexdigest()[:16]
    for number in count(1):
        folder = cache / "checkouts" / f"{name}-{number}"
        folder.mkdir(parents=True, exist_ok=True)
        with (folder / "lock").open("w") as lock:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                continue
            yield folder
            return


def _start_afresh(top: Path, copy: Path) -> None:
    """With an index of its own the copy is a checkout, whose files git lists and cleans."""
    shutil.rmtree(copy, ignore_errors=True)
    copy.mkdir()
    hashes = git.run(top, "rev-parse", "--show-object-format").decode().strip()
    git.run(copy, "init", "--quiet", "--template=", f"--object-format={hashes}")


def _update(top: Path, commit: str, copy: Path) -> None:
    variables = {"GIT_INDEX_FILE": str(copy / ".git" / "index"), **_NO_LARGE_FILES}
    read_tree = ("read-tree", "--reset", "-u", "--no-recurse-submodules", commit)
    with git.reading_a_revision():
        git.run(top, *_PLAIN, f"--work-tree={copy}", *read_tree, variables=variables)
    # What the base's tests wrote, when they last ran.
    git.run(copy, f"--git-dir={copy / '.git'}", f"--work-tree={copy}", "clean", "-ffdxq")
