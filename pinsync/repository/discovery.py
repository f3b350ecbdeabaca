"""Finding a repository's installs, and the one that leads it."""

from pinsync.model.members import compilers
from pinsync.model.pair import DSL, PAIR
from pinsync.repository.install_finder import InstallFinder, brings_dsl
from pinsync.repository.installs import Install
from pinsync.repository.manifests.graph import Graph
from pinsync.repository.manifests.kinds import ASIDE, is_variant
from pinsync.repository.manifests.model import MAIN
from pinsync.repository.manifests.repository import GENERATED_CONSTRAINTS
from pinsync.repository.project import Project


def root_install(project: Project) -> Install | None:
    return next(iter(installs(project)), None)


def installs(project: Project, graph: Graph | None = None) -> list[Install]:
    """Each install that names a compiler in use or something that brings one, the root first."""
    finder = InstallFinder(project, graph or Graph(project.repository))
    files = filter(finder.is_installed_alone, project.repository.manifests.values())
    found = [each for file in files for each in finder.of(file)]
    found.sort(key=lambda install: _precedence(project, install))
    found = _with_other_compilers(project, found)
    if found and found[0].members and not found[0].is_whole:
        found.insert(0, _completed(found[0], found[1:], finder.graph))
    return list(dict.fromkeys(found))


def _with_other_compilers(project: Project, found: list[Install]) -> list[Install]:
    """Of the installs without the DSL, those that are worth judging, each in its place.

    Many files name torch in passing. So one of them leads only where the repository's own list
    lacks the DSL, and the others are judged only if they ask for a compiler such as TileLang.
    """
    members = project.knowledge.members
    with_dsl = [each for each in found if _may_get_dsl(project, each)]
    without = [each for each in found if not _may_get_dsl(project, each)]
    rare = [name for name in compilers() if not members[name].everywhere]
    explicit = [each for each in without if any(map(each.asks_for, rare))]
    if not without:
        return with_dsl
    if with_dsl and not _leads(project, without[0], with_dsl[0]):
        return [*with_dsl, *explicit]
    return [*(each for each in without if each.path == without[0].path), *with_dsl, *explicit]


def _leads(project: Project, without_dsl: Install, with_dsl: Install) -> bool:
    if _is_a_side_install(project, without_dsl) or with_dsl.path == project.settings.root:
        return False
    # Such as a folder of tools that installs vLLM, in a project whose own kernels are Triton's.
    is_further_down = _depth(with_dsl.path) > _depth(without_dsl.path)
    has_no_use_for_dsl = not with_dsl.members and DSL not in project.code.compilers
    is_named_root = without_dsl.path == project.settings.root
    return (
        is_named_root
        or _is_a_side_install(project, with_dsl)
        or (is_further_down and has_no_use_for_dsl)
    )


def _depth(path: str) -> int:
    return sum(folder.lower() != "requirements" for folder in path.split("/")[:-1])


def _is_a_side_install(project: Project, install: Install) -> bool:
    """One of tests or examples, or a script or lock that pins nothing of the pair."""
    if install.path == project.settings.root:
        return False
    if install.members and DSL in project.code.compilers:
        return False
    is_derived = project.repository.manifests[install.path].kind in ("lock", "script")
    return bool(ASIDE.search(install.path)) or (is_derived and not install.members)


def _may_get_dsl(project: Project, install: Install) -> bool:
    return DSL in install.brought or brings_dsl(project, install.declarations)


def top_install(project: Project) -> Install | None:
    """A repository that names nothing that we follow may still get the pair from a dependency."""
    manifests = project.repository.manifests.values()
    usable = [file for file in manifests if file.kind not in ("lock", "script", "doc", "text")]
    tops = [file for file in usable if file.path == project.settings.root or "/" not in file.path]
    graph = Graph(project.repository)
    for file in sorted(tops, key=lambda file: (file.path != project.settings.root, file.path)):
        if declarations := tuple(graph.reach(file.path, [MAIN])):
            return Install(file.path, MAIN, declarations, indexes=file.indexes)
    return None


def _precedence(project: Project, install: Install) -> tuple[object, ...]:
    path, settings = install.path, project.settings
    kind = project.repository.manifests[path].kind
    depth = _depth(path)
    return (
        path != settings.root,
        not install.members and install.section == "build",
        not install.members and (kind in ("lock", "script") or bool(ASIDE.search(path))),
        kind == "lock",
        kind == "script",
        is_variant(path),
        not install.members,
        path == (settings.constraints_file or GENERATED_CONSTRAINTS),
        not any(map(install.asks_for, PAIR)),
        not any(map(install.asks_for, project.knowledge.bringers)),
        bool(ASIDE.search(path)),
        not install.is_whole and depth > 0,
        depth,
        not install.is_whole,
        kind != "pyproject",
        # A file that only includes the pins comes after the file that holds them.
        all(each.location.path != path for each in install.members),
        path,
        install.section == "build",
    )


def _completed(root: Install, others: list[Install], graph: Graph) -> Install:
    """A root with half a pair takes the other half from the next file that has it."""
    missing = [name for name in PAIR if not root.named(name) and name not in root.exclusions]
    # What a library's CI script adds for its tests says nothing about the library's ranges.
    foreign = ("lock",) if any(map(root.exact, PAIR)) else ("lock", "copy")
    for other in others:
        # A benchmark's image is no part of what the repository ships.
        if other.is_script and ASIDE.search(other.path):
            continue
        borrowed = [d for name in missing for d in other.named(name) if d.role not in foreign]
        if borrowed and not any(graph.exclusive(a, b) for a in borrowed for b in root.members):
            return root._replace(declarations=(*root.declarations, *borrowed))
    return root
