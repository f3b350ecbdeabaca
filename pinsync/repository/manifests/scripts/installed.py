"""The repository's files that a script hands to an installer."""

import posixpath
import re
from bisect import bisect_right
from collections.abc import Iterator
from operator import itemgetter

from pinsync.repository.manifests.files import Files
from pinsync.repository.manifests.kinds import kind_of
from pinsync.repository.manifests.model import Role
from pinsync.repository.manifests.scripts.commands import Command, command_at
from pinsync.repository.manifests.text import Text

_OPTION = re.compile(
    r"""(?:\s(?P<flag>-[rc]|--(?:requirement|constraint|override)s?)(?:[\s=\\]+|(?<=-[rc]))"""
    r"""|_CONSTRAINT[=: ]+)(?P<file>(?:\$\([^)]*\)|\$\{\{.*?\}\}|[^\s;&|)])+)"""
)
_PROJECT = re.compile(
    r"""(?P<sync>\buv sync\b|\bpoetry install\b)"""
    r"""|(?:\s(?:-e|--editable)[ =]+["']?|\s["']?(?=\.))"""
    r"""(?P<folder>[\w./${}-]+)(?=[\s"'\[;]|$)"""
)
_PROJECT_FILES = ("pyproject.toml", "setup.py", "setup.cfg")
_ENTERS_A_CLONE = re.compile(r"(?s)\bgit clone\s.*\b(?:cd|pushd|WORKDIR)\s")
_CLONE_REACH = 500
_FRESH_START = re.compile(
    r"(?m)^(?i:FROM)(?:\s+--\S+)*\s+(?P<image>\S+)(?:[ \t]+(?i:AS)\s+(?P<stage>\S+))?"
    r"|^[ ]*runs-on:|(?:\buv|-m) venv\b|\bvirtualenv\s|\bconda create\b"
)


def installed_files(text: Text, files: Files) -> Iterator[tuple[str, Role]]:
    """Those that their names alone do not give away."""
    for option in _OPTION.finditer(text.content):
        if kind_of(option["file"].strip("\"'")) or text.is_comment(option.start("file")):
            continue
        if option["flag"] and not command_at(text, option.start()).installs:
            continue
        if path := files.locate(option["file"], text):
            yield path, _role(option)


def limiting_files(command: Command, text: Text, files: Files) -> Iterator[tuple[str, Role]]:
    """The constraints and overrides of one command."""
    for option in _OPTION.finditer(command.before + command.after):
        if _role(option) != "requirement" and (path := files.locate(option["file"], text)):
            yield files.real_path(path) or path, _role(option)


def _role(option: re.Match[str]) -> Role:
    flag = option["flag"] or ""
    return "requirement" if "-r" in flag else "override" if "-o" in flag else "constraint"


class ProjectInstalls:
    """The commands of a script that install the repository's own manifests."""

    def __init__(self, text: Text, files: Files) -> None:
        self._text = text
        # The position of each command, with the manifest that it installs.
        found = sorted(_own_manifests(text, files))
        self._steps = [(position, path) for position, path, _ in found]
        # Where each manifest is named.
        self.offsets = [offset for _, _, offset in found]
        self._fresh_starts = list(_fresh_starts(text))

    def environment(self, position: int) -> int:
        """Where the environment begins in which the command at a position runs."""
        earlier = bisect_right(self._fresh_starts, position)
        return self._fresh_starts[earlier - 1] if earlier else 0

    def until(self, position: int) -> tuple[tuple[int, str], ...]:
        """Those that have filled the environment in which the command at a position runs."""
        start = self.environment(position)
        first, last = (bisect_right(self._steps, at, key=itemgetter(0)) for at in (start, position))
        # A manifest's latest install is the one that counts.
        latest = {path: at for at, path in self._steps[first:last]}
        return tuple((at, path) for path, at in latest.items())


def _own_manifests(text: Text, files: Files) -> Iterator[tuple[int, str, int]]:
    for option in _OPTION.finditer(text.content):
        if _role(option) == "requirement" and not text.is_comment(option.start("file")):
            command = command_at(text, option.start())
            if command.installs and (path := files.locate(option["file"], text)):
                yield command.position, path, option.start("file")
    for match in _PROJECT.finditer(text.content):
        command = command_at(text, match.start())
        is_install = match["sync"] or (command.installs and not command.skips_dependencies)
        if is_install and not (text.is_comment(match.end() - 1) or command.is_prose):
            for path in _project_files(match["folder"] or ".", match.start(), text, files):
                yield command.position, path, match.end() - 1


def _project_files(folder: str, offset: int, text: Text, files: Files) -> Iterator[str]:
    if _ENTERS_A_CLONE.search(text.content, max(offset - _CLONE_REACH, 0), offset):
        return
    for name in _PROJECT_FILES:
        written = posixpath.normpath(f"{folder}/{name}")
        path = files.locate(written, text)
        # The folder must be the repository's too, since every project has files of these names.
        if path and f"/{path}".endswith(f"/{written.lstrip('./')}"):
            yield path


def _fresh_starts(text: Text) -> Iterator[int]:
    """Where a new stage, job or virtual environment begins. A stage built on another is none."""
    stages = set()
    for match in _FRESH_START.finditer(text.content):
        if (match["image"] or "").lower() not in stages and not text.is_comment(match.end() - 1):
            yield match.start()
        if match["stage"]:
            stages.add(match["stage"].lower())
