"""The folders that a repository's own modules are imported from."""

import posixpath
from collections.abc import Iterable, Sequence

from pinsync.repository.code.files import own_files
from pinsync.repository.manifests.globs import Globs
from pinsync.repository.manifests.listing import list_files
from pinsync.repository.project import Project

_PROJECT_FILES = ("pyproject.toml", "setup.py", "setup.cfg")
# Larger files are generated, and lead to no test.
_LARGEST_SOURCE = 2**20


def python_files(project: Project) -> list[str]:
    excluded = Globs(project.settings.exclude)
    paths = []
    for path in own_files(list_files(project.root, lambda path: path.endswith(".py"))):
        file = project.root / path
        is_plain = file.is_file() and not file.is_symlink()
        if is_plain and path not in excluded and file.stat().st_size <= _LARGEST_SOURCE:
            paths.append(path)
    return paths


def import_folders(project: Project, paths: Sequence[str]) -> list[str]:
    """The top, and each folder of a project or its src/, unless that lies in a package."""
    files = (posixpath.split(path) for path in project.repository.manifests)
    homes = {"", *(folder for folder, name in files if name in _PROJECT_FILES)}
    folders = {*homes, "python", *(posixpath.join(home, "src") for home in homes)}
    packages = tuple(p.removesuffix("__init__.py") for p in paths if p.endswith("/__init__.py"))
    return sorted(folder for folder in folders if not f"{folder}/".startswith(packages))


def python_path_for(files: Iterable[str], folders: Sequence[str]) -> tuple[str, ...]:
    """The folders that these files are imported from, without the repository's top."""
    needed = set()
    for path in files:
        around = (folder for folder in folders if path.startswith(f"{folder}/"))
        needed.add(max(around, key=len, default=""))
    return tuple(sorted(needed - {""}))
