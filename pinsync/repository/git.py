"""Asking git, without touching the working tree or the index."""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from io import BytesIO
from pathlib import Path
from typing import NamedTuple

from pinsync.model.errors import InputError
from pinsync.model.text import masked
from pinsync.system import process

_HOOK_VARIABLES = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE")


class Blob(NamedTuple):
    """A file in a commit."""

    id: str
    is_link: bool


def base_commit(root: Path, revision: str) -> str:
    """The commit to compare with: where this branch left `revision`.

    What has happened on `revision` since then is not this branch's change. A shallow clone may
    not know that point, and is compared with `revision` itself.
    """
    is_shallow = run(root, "rev-parse", "--is-shallow-repository") == b"true\n"
    commit = _ask(root, "rev-parse", "--verify", "--end-of-options", f"{revision}^{{commit}}")
    if commit is None or not commit.isalnum():
        advice = (
            "this clone is shallow, so run `git fetch --unshallow`, or give actions/checkout "
            "`fetch-depth: 0`"
            if is_shallow
            else "fetch it, or name a branch, tag or commit such as origin/main"
        )
        raise InputError(f"--base: git knows no commit {revision!r}; {advice}")
    return _ask(root, "merge-base", commit, "HEAD") or commit


def list_blobs(root: Path, commit: str) -> dict[str, Blob]:
    """The commit's files under `root`, by their path from there."""
    blobs = {}
    for row in run(root, "ls-tree", "-r", "-z", commit).split(b"\0")[:-1]:
        facts, _, path = row.partition(b"\t")
        mode, kind, name = facts.decode().split()
        if kind == "blob":
            blobs[os.fsdecode(path)] = Blob(name, mode == "120000")
    return blobs


def read_blobs(root: Path, names: Sequence[str]) -> list[bytes]:
    request = "".join(f"{name}\n" for name in names).encode()
    with reading_a_revision():
        stream = BytesIO(run(root, "cat-file", "--batch=%(objectsize)", request=request))
    contents = []
    for name in names:
        size = stream.readline().strip()
        if not size.isdigit():
            raise InputError(f"--base: this clone lacks the object {name}; fetch the revision")
        contents.append(stream.read(int(size) + 1)[:-1])
    return contents


@contextmanager
def reading_a_revision() -> Iterator[None]:
    """A partial clone fetches files when they are first read, which can fail."""
    try:
        yield
    except InputError as error:
        reason = error.message.partition("git says: ")[2].partition("\n")[0]
        problem = "this clone lacks some of the revision's files, or they cannot be copied"
        raise InputError(f"--base: {problem}; git says: {reason}") from None


def is_unborn(root: Path) -> bool:
    """Whether the branch has no commit yet."""
    is_on_branch = _ask(root, "symbolic-ref", "HEAD")
    return bool(is_on_branch) and not _ask(root, "rev-parse", "--verify", "HEAD")


def is_tracked(root: Path, path: Path) -> bool:
    return bool(_ask(root, "--literal-pathspecs", "ls-files", "--", str(path)))


def _ask(root: Path, *words: str) -> str | None:
    try:
        return run(root, *words).decode().strip()
    except InputError:
        return None


def run(
    root: Path, *words: str, request: bytes = b"", variables: Mapping[str, str] | None = None
) -> bytes:
    # In a hook, git sets these for the top of the checkout, and `root` may lie below that.
    env = {name: value for name, value in os.environ.items() if name not in _HOOK_VARIABLES}
    env.update(variables or {})
    # A repository's configuration can name a program as its file monitor.
    command = ["git", "-c", "core.fsmonitor=false", *words]
    done = process.run(command, cwd=root, env=env, input=request)
    if done.returncode:
        reason = masked(done.stderr.decode(errors="replace").strip().removeprefix("fatal: "))
        raise InputError(f"pinsync needs a git repository that it can read; git says: {reason}")
    return done.stdout
