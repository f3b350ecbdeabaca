"""The root's install together with members that other extras, files and scripts add to it."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from packaging.specifiers import SpecifierSet

from pinsync.model.pair import DSL, PAIR
from pinsync.repository.installs import Install
from pinsync.repository.manifests.graph import Graph, image_of
from pinsync.repository.manifests.hardware import OTHER_HARDWARE
from pinsync.repository.manifests.kinds import ASIDE
from pinsync.repository.manifests.markers import can_hold
from pinsync.repository.manifests.model import Declaration
from pinsync.repository.project import Project


class _RootsWish(NamedTuple):
    """What the root says of one member. It is worked out once, as a root may include thousands."""

    is_installed: bool
    is_exact: bool
    limit: SpecifierSet
    declared: frozenset[SpecifierSet]

    @classmethod
    def of(cls, root: Install, name: str) -> "_RootsWish":
        return cls(
            is_installed=root.asks_for(name) or bool(root.locks(name)),
            is_exact=bool(root.exact(name)),
            limit=root.specifier(name),
            declared=frozenset(each.releases for each in root.named(name)),
        )


def combinations(
    project: Project, graph: Graph, root: Install, installed: Mapping[str, str]
) -> Iterator[Install]:
    """One for each addition, and one for all that the manifests add to what is `installed`."""
    groups: dict[tuple[str, str], list[Declaration]] = {}
    for each in _additions(project, graph, root):
        if _changes(each, installed):
            groups.setdefault((each.location.path, each.section), []).append(each)
    for group in groups.values():
        group += _cu13_beside(project, root, group, installed)
        # A script's branches may hold several versions of one package.
        is_ambiguous = len({(d.name, d.exact) for d in group}) > len({d.name for d in group})
        for added in [[each] for each in group] if is_ambiguous else [group]:
            yield _combined(root, added, installed)
    listed = [group for group in groups.values() if group[0].role == "requirement"]
    if len(listed) > 1:
        yield _combined(root, [each for group in listed for each in group], installed)


def _cu13_beside(
    project: Project, root: Install, group: Sequence[Declaration], installed: Mapping[str, str]
) -> list[Declaration]:
    """A list that adds a member also brings the cu13 extra that it asks of the root's DSL."""
    first = group[0]
    is_asked = any("cu13" in each.extras for each in root.askers_of(DSL))
    if is_asked or DSL not in installed or any(each.name == DSL for each in group):
        return []
    found = []
    for each in project.repository.manifests[first.location.path].declarations:
        is_beside = each.role == first.role == "requirement" and each.section == first.section
        if is_beside and each.name == DSL and "cu13" in each.extras:
            is_the_roots = each.releases.contains(installed[DSL], prereleases=True)
            if is_the_roots and can_hold(each.marker, root.machine):
                found.append(each)
    return found[:1]


def _additions(project: Project, graph: Graph, root: Install) -> Iterator[Declaration]:
    members = project.knowledge.members
    wishes = {name: _RootsWish.of(root, name) for name in members if not members[name].everywhere}
    roots_own = graph.representatives(root.members or root.declarations[:1])
    for each in project.repository.declarations:
        if each.name in wishes and _is_addition(project, root, wishes[each.name], each):
            is_installed_apart = any(graph.exclusive(each, own) for own in roots_own)
            if not is_installed_apart:
                yield each


def _is_addition(project: Project, root: Install, wish: _RootsWish, each: Declaration) -> bool:
    knowledge, path = project.knowledge, each.location.path
    if each.url or each.role not in ("requirement", "copy") or each.section == "build":
        return False
    if each.step and each.step.unknown_option:
        return False
    is_new = not (each.name in PAIR or wish.is_installed)
    if knowledge.groups_of(each.name):
        # The rule `drift` holds to the root's version whatever names one.
        is_upgraded_alone = each.is_upgrade and each.no_deps and not each.exact
        moves_it = is_upgraded_alone or _settles_a_range(wish, each)
    else:
        moves_it = bool(each.exact) or each.role == "copy"
    return (
        (is_new or moves_it)
        and not _has_own_engine(project, root, each)
        and each.releases not in wish.declared
        and not (ASIDE.search(path) or OTHER_HARDWARE.search(f"{path} {each.section}"))
        and can_hold(each.marker, root.machine)
    )


def _settles_a_range(wish: _RootsWish, each: Declaration) -> bool:
    """Whether a manifest pins a member of the pair that the root leaves open."""
    if each.name not in PAIR or each.role != "requirement" or not each.exact:
        return False
    return not wish.is_exact and wish.limit.contains(each.exact, True)


def _changes(declaration: Declaration, installed: Mapping[str, str]) -> bool:
    """A script's installer leaves alone what is there and fits, unless it is told to upgrade."""
    version = installed.get(declaration.name)
    if declaration.role != "copy" or declaration.is_upgrade or version is None:
        return True
    return not declaration.releases.contains(version, prereleases=True)


def _has_own_engine(project: Project, root: Install, declaration: Declaration) -> bool:
    """Whether it lies in an image that is built around a framework or FlashInfer, not the root."""
    image, knowledge = image_of(declaration), project.knowledge
    if not image or (declaration.step and root.path in declaration.step.after_manifests):
        return False
    names = {each.name for each in project.repository.manifests[image].declarations}
    is_engine = declaration.name not in PAIR and knowledge.groups_of(declaration.name)
    return bool(is_engine or names.intersection(knowledge.frameworks))


def _combined(root: Install, added: Sequence[Declaration], installed: Mapping[str, str]) -> Install:
    """What a script installs replaces what was there before, whatever other packages need."""
    forced = [
        each._replace(role="override")
        for each in added
        if each.role == "copy" and (each.exact or each.no_deps or each.name in installed)
    ]
    replaced = {each.name for each in forced}
    kept = (each for each in root.declarations if each.name not in replaced)
    return root._replace(declarations=(*kept, *added, *forced), is_optional=True)
