"""The files that differ between the base and the working tree."""

import os
from functools import cache, cached_property
from pathlib import Path, PurePosixPath

from pinsync.repository import git
from pinsync.repository.manifests.files import SIZE_LIMIT

# The share of their lines that two files must have in common to be one file, moved. As in git.
_LEAST_LIKENESS = 0.5


class ChangedFiles:
    """Paths start at the checked folder. Untracked files count, unless git ignores them."""

    def __init__(self, root: Path, commit: str) -> None:
        self._root = root
        self._commit = commit
        self.old_path = cache(self._find_old_path)
        self.old_bytes = cache(self._read_old)
        self._new_lines = cache(lambda path: _lines_of(self.new_text(path)))

    @cached_property
    def paths(self) -> frozenset[str]:
        """Those that were edited, added or removed."""
        options = ("--name-only", "--no-renames", "--no-ext-diff", "--relative", "-z")
        with git.reading_a_revision():
            edited = git.run(
                self._root, "--no-optional-locks", "diff", *options, self._commit, "--"
            )
        untracked = git.run(self._root, "ls-files", "-z", "--others", "--exclude-standard")
        return frozenset(os.fsdecode(edited + untracked).split("\0")[:-1])

    @cached_property
    def blobs(self) -> dict[str, git.Blob]:
        """All the files of the base."""
        return git.list_blobs(self._root, self._commit)

    def exists(self, path: str) -> bool:
        return bool(path) and os.path.lexists(self._root / path)

    def existed(self, path: str) -> bool:
        """Whether the base had this file or folder."""
        folder = f"{PurePosixPath(path)}/"
        return any(f"{each}/".startswith(folder) for each in self.blobs)

    def new_text(self, path: str) -> str:
        """Empty where there is no such file, or it is too large to be read."""
        file = self._root / path
        if not file.is_file() or file.stat().st_size > SIZE_LIMIT:
            return ""
        return _decoded(file.read_bytes())

    def old_text(self, path: str) -> str:
        """Empty where the base has no such file."""
        return _decoded(self.old_bytes(path))

    def _read_old(self, path: str) -> bytes:
        return git.read_blobs(self._root, [self.blobs[path].id])[0] if path in self.blobs else b""

    def _find_old_path(self, path: str) -> str:
        """What the base called a file. For a new file that is its own path, which the base lacks.

        git itself sees a rename only once the new name has been added.
        """
        if path in self.blobs:
            return path
        old = max(self._removed, key=lambda each: self._likeness(each, path), default=None)
        if old is None:
            return path
        shared, has_kept_its_name = self._likeness(old, path)
        if shared < _LEAST_LIKENESS and not has_kept_its_name:
            return path
        # A file is moved once, and whatever else is like it is a copy.
        suffix = PurePosixPath(path).suffix
        added = sorted(p for p in self.paths if p not in self.blobs and p.endswith(suffix))
        heir = max(added, key=lambda each: self._likeness(old, each), default=path)
        return old if self._likeness(old, heir) == self._likeness(old, path) else path

    def _likeness(self, old: str, new: str) -> tuple[float, bool]:
        """The share of their lines that two files have in common, and whether their name is too."""
        old_lines, new_lines = self._removed[old], self._new_lines(new)
        shared = len(old_lines & new_lines) / max(len(old_lines), len(new_lines), 1)
        return shared, PurePosixPath(old).name == PurePosixPath(new).name

    @cached_property
    def _removed(self) -> dict[str, frozenset[str]]:
        """The lines of each file that is gone."""
        gone = [path for path in sorted(self.paths) if path in self.blobs and not self.exists(path)]
        contents = git.read_blobs(self._root, [self.blobs[path].id for path in gone])
        return {path: _lines_of(_decoded(data)) for path, data in zip(gone, contents, strict=True)}


def _decoded(content: bytes) -> str:
    return content.decode("utf-8-sig", "replace")


def _lines_of(text: str) -> frozenset[str]:
    return frozenset(line.strip() for line in text.splitlines()) - {""}
