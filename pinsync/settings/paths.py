"""Paths in settings, which may not lead out of the repository."""

import os
import posixpath
from pathlib import Path

from pinsync.errors import InputError


def is_inside(root: Path, path: str) -> bool:
    """Whether `path`, with every link followed, lies in `root`."""
    return Path(os.path.realpath(root / path)).is_relative_to(os.path.realpath(root))


def relative_pattern(text: str) -> str:
    """A path or glob with forward slashes and no `./`. A trailing slash goes too."""
    pattern = posixpath.normpath(text.replace("\\", "/"))
    if pattern.partition("/")[0] in ("", "..") or "\0" in pattern:
        raise InputError(f"{text!r} is not a path inside the repository, relative to its top")
    return pattern


def contained_path(root: Path, text: str) -> str:
    path = relative_pattern(text)
    if not is_inside(root, path):
        raise InputError(f"{text!r} leads out of the repository through a link")
    return path
