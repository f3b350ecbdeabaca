"""The installs that one manifest gives: by section, machine and marker."""

import re
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property

from packaging.specifiers import SpecifierSet
from packaging.version import Version

from pinsync.model.members import compilers
from pinsync.model.pair import DSL, MACHINES, PAIR, TORCH, TRITON
from pinsync.repository.installs import LIMITING, Install
from pinsync.repository.manifests.draft import name_of
from pinsync.repository.manifests.graph import Graph
from pinsync.repository.manifests.hardware import is_other_back_end, names_other_hardware
from pinsync.repository.manifests.kinds import ASIDE, is_variant
from pinsync.repository.manifests.markers import are_disjoint, can_hold, holds
from pinsync.repository.manifests.model import MAIN, Declaration, Manifest
from pinsync.repository.project import Project

_DEEPEST = 10
_LISTS = ("pyproject", "requirements", "setup.cfg", "setup.py", "conda")


class InstallFinder:
    """Finds the installs of each manifest of one project."""

    def __init__(self, project: Project, graph: Graph) -> None:
        self.graph = graph
        self._project = project
        self._manifests = project.repository.manifests
        knowledge = project.knowledge
        self._followed = {*knowledge.members, *knowledge.followed}
        # In vLLM's own repository, `vllm` is the tree and not a release.
        self._own = {file.name for file in self._manifests.values()} & {*knowledge.frameworks}

    def is_installed_alone(self, manifest: Manifest) -> bool:
        """Far down a chain of includes a file is judged as a part of those at its top."""
        is_deep = manifest.kind == "requirements" and self.graph.depth(manifest.path) > _DEEPEST
        return not is_deep or manifest.path == self._project.settings.root

    def of(self, manifest: Manifest) -> Iterator[Install]:
        graph = self.graph
        governors = graph.governors(manifest)
        governing = [d for file in governors for d in file.declarations if d.role in LIMITING]
        base: list[Declaration] = []
        for section in manifest.sections:
            sections = [section] if section in (MAIN, "build") else [MAIN, section]
            declarations = list(filter(self._can_be_judged, graph.reach(manifest.path, sections)))
            is_resolved = self._is_worth_resolving(manifest, section)
            telling = declarations if is_resolved else list(filter(self._is_ours, declarations))
            # A section that adds nothing that could tell is the main list again.
            is_new = section in (MAIN, "build") or telling != base
            base = telling if section == MAIN else base
            if is_new and telling and (is_resolved or self._brings(telling)):
                whole = self._install(manifest, section, sections, declarations + governing)
                if self._is_for_other_hardware(whole, [*base, *governing]):
                    continue
                for install in self._variants(whole, manifest):
                    if is_resolved and not brings_dsl(self._project, install.declarations):
                        install = install._replace(brought=self._compilers_brought(install))
                    if install.brought or self._brings(install.declarations):
                        yield install

    def _variants(self, install: Install, manifest: Manifest) -> Iterator[Install]:
        for machine in self._machines(install):
            yield from self._alternatives(self._on(install, machine), manifest)

    def _is_worth_resolving(self, manifest: Manifest, section: str) -> bool:
        """With `--online`, even a list that names nothing of ours may bring a compiler."""
        if not self._project.settings.online:
            return False
        if manifest.kind not in _LISTS or section == "build":
            return False
        is_aside = ASIDE.search(manifest.path) and manifest.path != self._project.settings.root
        return not (is_aside or is_variant(manifest.path))

    def _is_for_other_hardware(self, install: Install, main: Sequence[Declaration]) -> bool:
        """`main` holds the declarations of the main list, which is judged by itself."""
        if (install.path, install.section) == (self._project.settings.root, MAIN):
            return False
        inherited = () if install.section == MAIN else main
        own = [each for each in install.declarations if each not in inherited]
        if any(each.name in PAIR for each in own):
            return False
        if any(map(is_other_back_end, install.unfollowed)):
            return True
        # A name is a weak sign, as in `cpu_offload/`, so it does not hide what brings the DSL.
        if brings_dsl(self._project, own):
            return False
        builds = [str(each.specifier).partition("+")[2] for each in own if each.name == TORCH]
        has_other_torch = bool(builds) and all(map(names_other_hardware, builds))
        return has_other_torch or names_other_hardware(f"{install.path} {install.section}")

    def _compilers_brought(self, install: Install) -> frozenset[str]:
        project = self._project
        assert project.settings.online
        picks = project.settings.online(project, install, {}).picks
        in_use = {DSL, *project.code.compilers}
        if picks is None:
            # It may bring any. It is kept, so that the report can say that it was not resolved.
            is_at_top = "/" not in install.path and install.section == MAIN
            return frozenset(in_use if is_at_top else ())
        return frozenset(in_use.intersection(picks.versions))

    def _is_ours(self, declaration: Declaration) -> bool:
        return declaration.name in self._followed or declaration.name.startswith(DSL)

    def _can_be_judged(self, declaration: Declaration) -> bool:
        has_unknown_option = declaration.step and declaration.step.unknown_option
        return not has_unknown_option and self._is_published(declaration)

    def _is_published(self, declaration: Declaration) -> bool:
        """A framework's build for a CPU or for ROCm has other needs than the release."""
        if declaration.name not in self._project.knowledge.frameworks:
            return True
        is_other_build = re.search(r"\+(?!cu\d)", str(declaration.specifier))
        return declaration.name not in self._own and not is_other_build

    def _brings(self, declarations: Sequence[Declaration]) -> bool:
        project = self._project
        return brings_dsl(project, declarations) or _brings_another_compiler(project, declarations)

    def _install(
        self, manifest: Manifest, section: str, sections: list[str], declared: list[Declaration]
    ) -> Install:
        graph = self.graph
        parts = [part for part, _ in graph.parts(manifest.path, sections)]
        paths = dict.fromkeys(path for path, _ in parts)
        ruling = (manifest, *graph.governors(manifest), *graph.dependents(manifest))
        return Install(
            manifest.path,
            section,
            tuple(declared),
            _requires_python(self._project, manifest),
            tuple(index for path in paths for index in self._manifests[path].indexes),
            frozenset[str]().union(*(file.exclusions for file in ruling)),
            _locked(self._project, manifest),
            tuple(amendment for file in ruling for amendment in file.amendments),
            unfollowed=self._unfollowed(parts),
            beyond_lists=self._beyond_lists(manifest),
            cutoffs=self._cutoffs(manifest),
        )

    def _unfollowed(self, parts: Iterable[tuple[str, str]]) -> tuple[str, ...]:
        names: dict[str, None] = {}
        for path, section in parts:
            names |= dict.fromkeys(map(name_of, self._manifests[path].listed.get(section, ())))
        return tuple(
            name
            for name in names
            if name and name not in self._accounted_for and not name.startswith(DSL)
        )

    @cached_property
    def _accounted_for(self) -> set[str]:
        """The followed packages, the wheels that go with them, and the repository's projects."""
        siblings = (name for group in self._project.knowledge.groups for name in group.members)
        return {*self._followed, *siblings, *(file.name for file in self._manifests.values())}

    def _beyond_lists(self, manifest: Manifest) -> tuple[str, ...]:
        if manifest.kind == "script" and not manifest.path.endswith(".py"):
            return ("what else the script installs",)
        return ("the dependencies that its build computes",) if manifest.computed else ()

    def _cutoffs(self, manifest: Manifest) -> tuple[tuple[str, str], ...]:
        """Those of the nearest uv settings, as uv finds them. A workspace's speak for a member."""
        if manifest.kind == "lock":
            return ()
        nearby = _files_above(self._project, manifest, "uv.toml", "pyproject.toml")
        ruling = [*reversed(self.graph.governors(manifest)), manifest]
        files = ruling if manifest.kind == "pyproject" else nearby
        stated = next((file.cutoffs for file in files if file.cutoffs), ())
        given = self._project.settings.exclude_newer
        return (*stated, ("", given)) if given else stated

    def _machines(self, install: Install) -> tuple[str, ...]:
        markers = [each.marker for each in install.declarations if self._is_ours(each)]
        usual, other = MACHINES
        has_own = any(can_hold(each, other) and not can_hold(each, usual) for each in markers)
        return self._project.settings.machines or (MACHINES if has_own else (usual,))

    def _on(self, install: Install, machine: str) -> Install:
        declared = install.declarations
        kept = [
            each
            for each in declared
            if not self._is_ours(each) or can_hold(each.marker, machine, install.requires_python)
        ]
        # In uv, an override whose marker fails removes the package.
        before, after = (
            {d.name for d in ds if d.role == "override" and not d.scope} for ds in (declared, kept)
        )
        exclusions = install.exclusions | (before - after)
        return install._replace(declarations=tuple(kept), machine=machine, exclusions=exclusions)

    def _alternatives(self, install: Install, manifest: Manifest) -> Iterator[Install]:
        """Splits declarations whose markers keep them apart, such as those for two Pythons."""
        declared = install.declarations
        markers = list(dict.fromkeys(d.marker for d in declared if self._is_ours(d) and d.marker))
        is_split = any(are_disjoint(one, other) for one in markers for other in markers)
        markers.sort(key=lambda marker: not holds(marker, install.machine))
        for marker in markers if is_split else [None]:
            chosen = [each for each in declared if not are_disjoint(each.marker, marker)]
            for part in self._by_framework(chosen) if manifest.kind == "script" else [chosen]:
                is_mixed = manifest.kind in ("lock", "script")
                yield install._replace(declarations=tuple(_unambiguous(part) if is_mixed else part))

    def _by_framework(self, declarations: list[Declaration]) -> list[list[Declaration]]:
        """A script's stages, jobs or branches may each install another."""
        frameworks = self._project.knowledge.frameworks
        named = (each for each in declarations if each.name in frameworks)
        engines = {(d.name, d.specifier, d.url, d.limits): d for d in named}
        rest = [each for each in declarations if each.name not in frameworks]
        return [[each, *rest, *self._limits(each)] for each in engines.values()] or [rest]

    def _limits(self, engine: Declaration) -> Iterator[Declaration]:
        for path, role in engine.limits:
            for each in self.graph.reach(path, [MAIN]) if path in self._manifests else ():
                yield each._replace(role=role)


def brings_dsl(project: Project, declarations: Iterable[Declaration]) -> bool:
    return any(
        each.name in PAIR or (each.role not in LIMITING and each.name in project.knowledge.bringers)
        for each in declarations
    )


def _brings_another_compiler(project: Project, declarations: Sequence[Declaration]) -> bool:
    """torch counts only for code that uses the Triton that it brings."""
    asked = {each.name for each in declarations if each.role not in LIMITING}
    locked = {each.name for each in declarations if each.role == "lock"}
    # A lock lists Triton wherever there is torch.
    if asked.difference(locked).intersection(compilers()):
        return True
    imported = project.code.compilers if asked else frozenset()
    return not asked.isdisjoint(imported) or (TORCH in asked and TRITON in imported)


def _unambiguous(declarations: list[Declaration]) -> list[Declaration]:
    """A lock or a script's branches can hold several versions without saying which meet."""
    versions: dict[str, set[Version | None]] = {}
    for each in declarations:
        versions.setdefault(each.name, set()).add(each.exact)
    unsure = {name for name, found in versions.items() if len(found - {None}) > 1}
    if unsure.intersection(PAIR):
        return []
    return [each for each in declarations if each.name not in unsure]


def _requires_python(project: Project, manifest: Manifest) -> SpecifierSet | None:
    """Its own, else that of the nearest project above it."""
    files = (manifest, *_files_above(project, manifest, "pyproject.toml"))
    return next((file.requires_python for file in files if file.requires_python), None)


def _files_above(project: Project, manifest: Manifest, *filenames: str) -> Iterator[Manifest]:
    """The manifests of these names in its folder and in those around it, the nearest first."""
    folders = manifest.path.split("/")[:-1]
    for depth in range(len(folders), -1, -1):
        for filename in filenames:
            if found := project.repository.manifests.get("/".join([*folders[:depth], filename])):
                yield found


def _locked(project: Project, manifest: Manifest) -> tuple[tuple[str, Version], ...]:
    """What its locks hold, oldest first. A library's users get none of it."""
    if not manifest.path.endswith(("pyproject.toml", ".in")) or project.settings.policy != "exact":
        return ()
    locks = (file for file in project.repository.manifests.values() if manifest.path in file.inputs)
    return tuple(
        sorted({(d.name, d.exact) for lock in locks for d in lock.declarations if d.exact})
    )
