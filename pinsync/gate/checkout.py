"""A copy of the base's files in the cache, which each use brings up to date."""

import fcntl
import hashlib
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path

from pinsync.model.errors import InputError
from pinsync.repository import git
from pinsync.system.cache import filling

# The copy is only read and rehearsed: it needs no hook of the repository's, and no large file.
_PLAIN = ("-c", "core.hooksPath=/dev/null", "-c", "core.splitIndex=false")
_NO_LARGE_FILES = {"GIT_LFS_SKIP_SMUDGE": "1"}
_SUBMODULE_MODE = "160000"


@contextmanager
def checked_out(root: Path, commit: str, cache: Path) -> Iterator[Path]:
    """The folder that stands for `root`. The repository itself is not written to."""
    top = Path(os.fsdecode(git.run(root, "rev-parse", "--show-toplevel").removesuffix(b"\n")))
    with filling(cache), _free_folder(top, cache) as folder:
        copy = folder / "tree"
        _bring_to(top, commit, copy)
        inside = copy / root.relative_to(top)
        inside.mkdir(parents=True, exist_ok=True)
        yield inside


def lend_built_files(root: Path, base_root: Path) -> None:
    """Links to what a build has left in packages, such as a `_version.py`, which tests import."""
    ignored = git.run(root, "ls-files", "-z", "-oi", "--exclude-standard", "--directory")
    for path in os.fsdecode(ignored).split("\0")[:-1]:
        link = base_root / path
        is_in_package = (link.parent / "__init__.py").is_file()
        if is_in_package and link.name != "__pycache__" and not os.path.lexists(link):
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
    copy.mkdir(parents=True)
    hashes = git.run(top, "rev-parse", "--show-object-format").decode().strip()
    git.run(copy, "init", "--quiet", "--template=", f"--object-format={hashes}")


def _bring_to(top: Path, commit: str, copy: Path) -> None:
    if not (copy / ".git" / "HEAD").is_file():
        _start_afresh(top, copy)
    # The folder is ours alone, so this lock can only be that of a run that was killed.
    (copy / ".git" / "index.lock").unlink(missing_ok=True)
    with git.reading_a_revision():
        _read_tree(top, commit, copy)
    # What the base's tests wrote, when they last ran.
    _in_copy(copy, "clean", "-ffdxq")
    if (copy / ".gitmodules").is_file():
        _update_submodules(top, copy)


def _update_submodules(top: Path, copy: Path) -> None:
    """Each at the base's commit of it, where the working tree's submodule has that commit."""
    for row in os.fsdecode(_in_copy(copy, "ls-files", "-z", "--stage")).split("\0"):
        facts, _, path = row.partition("\t")
        if facts.startswith(_SUBMODULE_MODE) and (top / path / ".git").exists():
            try:
                _bring_to(top / path, facts.split()[1], copy / path)
            except InputError:
                # Another commit's files would let a fault of today pass for one of the base.
                shutil.rmtree(copy / path, ignore_errors=True)


def _read_tree(top: Path, commit: str, copy: Path) -> None:
    variables = {"GIT_INDEX_FILE": str(copy / ".git" / "index"), **_NO_LARGE_FILES}
    read_tree = ("read-tree", "--reset", "-u", "--no-recurse-submodules", commit)
    git.run(top, *_PLAIN, f"--work-tree={copy}", *read_tree, variables=variables)


def _in_copy(copy: Path, *words: str) -> bytes:
    """Named outright, so that git never goes on to a repository around the cache."""
    return git.run(copy, f"--git-dir={copy / '.git'}", f"--work-tree={copy}", *words)
