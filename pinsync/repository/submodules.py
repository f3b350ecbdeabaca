"""The git submodules that are checked out, as Python projects."""

import re
from functools import cache
from pathlib import Path
from typing import NamedTuple

from pinsync.model.settings import Settings
from pinsync.repository.manifests.model import MAIN, Declaration
from pinsync.repository.project import open_project
from pinsync.system.paths import is_inside

_PATH = re.compile(r'(?m)^\s*path\s*=\s*"?(.+?)/?"?\s*$')
_IMPORT_FOLDERS = ("", "/src", "/python")
_MANIFESTS = ("pyproject.toml", "setup.py", "setup.cfg", "requirements.txt")


class Submodule(NamedTuple):
    """`path` is from the repository's top."""

    root: Path
    path: str

    def folder_with(self, module: str) -> str | None:
        """The one from which this package of the submodule is imported."""
        folders = (self.path + inner for inner in _IMPORT_FOLDERS)
        return next(
            (f for f in folders if (self.root / f / module / "__init__.py").is_file()), None
        )

    def holds(self, folder: str) -> bool:
        return f"{folder}/".startswith(f"{self.path}/")

    @property
    def name(self) -> str:
        """Of its package, or else of its folder."""
        return _read(self.root / self.path)[0] or self.path.rpartition("/")[2].lower()

    @property
    def requirements(self) -> list[Declaration]:
        """What installing it would bring, with no extra."""
        return _read(self.root / self.path)[1]


def submodules(root: Path) -> list[Submodule]:
    file = root / ".gitmodules"
    text = file.read_text("utf-8-sig", "replace") if file.is_file() else ""
    paths = (path for path in _PATH.findall(text) if is_inside(root, path))
    return [Submodule(root, path) for path in paths if any((root / path).glob("*"))]


@cache
def _read(folder: Path) -> tuple[str | None, list[Declaration]]:
    paths = [name for name in _MANIFESTS if (folder / name).is_file()]
    project = open_project(folder, Settings(), paths=paths, need_manifests=False, everything=True)
    manifests = [
        project.repository.manifests[p] for p in paths if p in project.repository.manifests
    ]
    name = next((manifest.name for manifest in manifests if manifest.name), None)
    for manifest in manifests:
        main = (each for each in manifest.declarations if each.section == MAIN)
        if needs := [each for each in main if each.role == "requirement" and not each.url]:
            return name, needs
    return name, []
