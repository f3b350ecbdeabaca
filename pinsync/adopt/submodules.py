"""Putting a git submodule on a probe's path, where nothing else provides what its tests import."""

from collections.abc import Iterable, Sequence

from packaging.utils import canonicalize_name

from pinsync.repository.project import Project, open_project
from pinsync.repository.submodules import submodules
from pinsync.solve.foreign_imports import foreign_imports
from pinsync.solve.own_dependencies import declared


def with_submodules(
    project: Project, python_path: Sequence[str], tests: Iterable[str]
) -> tuple[str, ...]:
    """`tests` are files. The repository's top goes before a submodule, which has tests too."""
    root, checked_out = project.root, submodules(project.root)
    if not checked_out:
        return tuple(python_path)
    files = {root / path for path in tests}
    files |= {
        root / folder / "conftest.py" for f in files for folder in f.relative_to(root).parents
    }
    # The project may have been read for the members alone.
    whole = open_project(root, project.settings, need_manifests=False, everything=True)
    members = project.knowledge.members.values()
    provided = {
        *declared(whole),
        *(m.partition(".")[0] for each in members for m in each.modules),
    }
    folders: dict[str, None] = {}
    searched = [*(root / each for each in python_path), root]
    imports = foreign_imports(sorted(files), searched, project.code.tables.cache)
    for module in dict.fromkeys(imports):
        for submodule in checked_out:
            folder = submodule.folder_with(module)
            names = (
                module,
                canonicalize_name(module),
                folder and canonicalize_name(submodule.name),
            )
            if folder and provided.isdisjoint(names):
                folders[folder] = None
                break
    return tuple(dict.fromkeys([*python_path, *([".", *folders] if folders else ())]))
