"""Which installs each file of code is held to: those of its own package."""

from collections.abc import Callable, Sequence

from pinsync.judge.missing_names import ROOT_PACKAGE
from pinsync.model.pair import DSL, PAIR
from pinsync.model.stack import Stack
from pinsync.repository.installs import Install
from pinsync.repository.manifests.kinds import ASIDE
from pinsync.repository.project import Project

_PACKAGES = ("pyproject", "setup.py", "setup.cfg")


class CodeOwners:
    """The root's package owns all code, but for that of a subproject with a stack of its own."""

    def __init__(
        self,
        project: Project,
        leading: Sequence[Install],
        others: Sequence[Install],
        stacks_of: Callable[[Install], Sequence[Stack]],
    ) -> None:
        self._project = project
        self._stacks_of = stacks_of
        # Each install that holds code, with ROOT_PACKAGE or the folder of its subproject.
        self.packages = {each: ROOT_PACKAGE for each in leading if self._is_roots(each, leading[0])}
        self._root_folder = _folder(leading[0]) if leading else ""
        self._root_stacks = [stack for each in self.packages for stack in stacks_of(each)]
        apart = [each for each in others if self._is_subproject(each) and self._is_apart(each)]
        self._subprojects = {_folder(each) for each in apart}
        for each in others:
            if self._is_subproject(each) and _folder(each) in self._subprojects:
                self.packages[each] = _folder(each)
        self._by_place = {(each.path, each.section): p for each, p in self.packages.items()}

    def package_held_by(self, install: Install) -> str | None:
        """An install that is tried with other pins holds the code that it holds today."""
        return self._by_place.get((install.path, install.section))

    def package_of(self, path: str) -> str:
        folder = path.rpartition("/")[0]
        while folder and folder != self._root_folder:
            if folder in self._subprojects:
                return folder
            folder = folder.rpartition("/")[0]
        return ROOT_PACKAGE

    def _is_roots(self, install: Install, root: Install) -> bool:
        """An image with pins of its own runs the code only where no manifest leads."""
        if install.path == root.path or self._kind(install) != "script":
            return True
        return self._kind(root) == "script" and not ASIDE.search(install.path)

    def _is_subproject(self, install: Install) -> bool:
        if self._kind(install) not in _PACKAGES or install.section == "build":
            return False
        return _folder(install) not in ("", self._root_folder)

    def _is_apart(self, install: Install) -> bool:
        """Whether it cannot be running on a stack of the root's."""
        has_framework = any(map(install.asks_for, self._project.knowledge.frameworks))
        if has_framework:
            cores = {each.core for each in self._stacks_of(install) if not each.is_open}
            return bool(cores) and cores.isdisjoint(each.core for each in self._root_stacks)
        return bool(install.members) and not any(_admits(install, s) for s in self._root_stacks)

    def _kind(self, install: Install) -> str:
        return self._project.repository.manifests[install.path].kind


def _admits(install: Install, stack: Stack) -> bool:
    present = (name for name in PAIR if name in stack.packages)
    fits = all(install.specifier(name).contains(stack.packages[name], True) for name in present)
    return fits and DSL in stack.packages


def _folder(install: Install) -> str:
    return install.path.rpartition("/")[0]
