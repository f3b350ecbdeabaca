"""A probe for tests that no setting names."""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path

from pinsync.adopt.import_folders import import_folders, python_files, python_path_for
from pinsync.adopt.reach import is_test_file
from pinsync.adopt.submodules import with_submodules
from pinsync.evidence.wording import NAMED_TESTS
from pinsync.model.errors import InputError
from pinsync.model.probes import ProjectProbe
from pinsync.repository.project import Project
from pinsync.system.paths import contained_path


def blank_probe(project: Project, places: Sequence[str] = (".",)) -> ProjectProbe:
    """One with no tests yet, and with all that the repository's probes of tests were given.

    It is for tests in `places`, which are files and folders.
    """
    probes = [probe for probe in project.settings.probes if probe.pytest]
    paths = python_files(project)
    kernels = (kernel.path for kernel in project.code.kernels if kernel.is_shipped)
    folders = python_path_for(kernels, import_folders(project, paths))
    python_path = _joined([folders, *(probe.python_path for probe in probes)])
    starts = tuple("" if place == "." else f"{place}/" for place in places)
    tests = (p for p in paths if p in places or (is_test_file(p) and p.startswith(starts)))
    return ProjectProbe(
        NAMED_TESTS,
        requires=_joined(probe.requires for probe in probes),
        requires_no_deps=_joined(probe.requires_no_deps for probe in probes),
        python_path=with_submodules(project, python_path, tests),
    )


def with_only_tests(project: Project, nodes: Sequence[str]) -> Project:
    """`nodes` are as pytest takes them: folders, files, tests or single parameter sets."""
    selected = tuple(dict.fromkeys(_from_top(project.root, node) for node in nodes))
    probe = blank_probe(project, [node.partition("::")[0] for node in selected])._replace(
        pytest=selected
    )
    return project._replace(settings=project.settings._replace(probes=(probe,)))


def _from_top(root: Path, node: str) -> str:
    """Its path may start at the repository's top or at the working directory."""
    path, colons, test = node.partition("::")
    for start in (root, Path.cwd()) if path else ():
        if (place := start / path).exists():
            inside = os.path.relpath(place.parent.resolve() / place.name, root)
            return contained_path(root, inside) + colons + test
    raise InputError(f"--test {node}: there is no such file or folder")


def _joined(lists: Iterable[Sequence[str]]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(word for words in lists for word in words))
