"""The stacks that an installer gives for an install, forecast offline."""

from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

from pinsync.knowledge.shipped import Knowledge
from pinsync.model.pair import PAIR
from pinsync.model.resolution import Link, Picks
from pinsync.model.settings import Settings
from pinsync.model.stack import Stack
from pinsync.repository.installs import Install
from pinsync.repository.manifests.draft import name_of
from pinsync.repository.manifests.model import Declaration
from pinsync.stacks.from_picks import stacks_of
from pinsync.stacks.search import Domain, Search, is_prerelease


class Clash(NamedTuple):
    """Why installers refuse: requirements on one package that cannot all be met."""

    name: str
    # Empty where the declarations contradict each other.
    links: tuple[Link, ...] = ()
    # How the packages that state them were brought.
    chain: tuple[Link, ...] = ()
    # In words, where links cannot say it: a cut-off date, or what the index has shown.
    reason: str = ""


class Forecast(NamedTuple):
    """The stacks that an install can give, or why it gives none."""

    # The likeliest first.
    stacks: list[Stack]
    clash: Clash | None = None
    # Why `--online` had to leave it a forecast.
    unresolved: str = ""


def forecast(
    install: Install, knowledge: Knowledge, settings: Settings, imported: Collection[str] = ()
) -> Forecast:
    """Every stack that pip or uv may pick; under the range policy also the lowest.

    `imported` holds the compilers that the repository's code imports.
    """
    search = _first_that_installs(install, knowledge, settings)
    if install.is_lock:
        found = [_as_pinned(install)]
    elif contradiction := _contradiction(search, knowledge):
        return Forecast([], contradiction)
    else:
        is_library = settings.policy == "range"
        found = _resolved(search, knowledge, is_library=is_library)
        if any(_passes_over_a_final(search, picks) for picks in found):
            as_uv = Search(search.install, knowledge, is_uv=True)
            found += _resolved(as_uv, knowledge, is_library=is_library)
    if not found and _is_script(install, knowledge):
        found = [_as_pinned(install)]
    if not found:
        return Forecast([], _clash(search))
    unseen = () if install.is_lock else _unseen(search.install, found, knowledge, settings)
    return Forecast(stacks_of(search.install, found, knowledge, settings, imported, unseen))


def installer_view(install: Install, knowledge: Knowledge, settings: Settings) -> Install:
    """With what the command line adds, and a script's steps in the order in which they win."""
    return _first_that_installs(install, knowledge, settings).install


def _first_that_installs(install: Install, knowledge: Knowledge, settings: Settings) -> Search:
    search = Search(install.adding(settings.with_requirements, knowledge.members), knowledge)
    if not _is_script(install, knowledge) or search.solve({}):
        return search
    steps = (Search(each, knowledge) for each in _step_by_step(search.install, knowledge))
    return next((each for each in steps if each.solve({})), search)


def _is_script(install: Install, knowledge: Knowledge) -> bool:
    """Whether only a script's commands ask for what brings the DSL."""
    bringing = tuple(each for each in install.declarations if each.name in knowledge.bringers)
    return install._replace(declarations=bringing or install.declarations).is_script


def _unseen(
    install: Install, found: Sequence[Picks], knowledge: Knowledge, settings: Settings
) -> list[str]:
    """All that has a say in an install, and that the shipped metadata does not tell."""
    added = map(name_of, settings.with_requirements)
    unseen = [*install.unfollowed, *(name for name in added if name not in knowledge.followed)]
    for name in knowledge.frameworks:
        if install.asks_for(name) or any(name in picks.versions for picks in found):
            unseen.append(f"{name}'s other dependencies")
    unseen += install.beyond_lists
    outcomes = {frozenset(picks.versions.items()) for picks in found}
    if len(outcomes) > (2 if settings.policy == "range" else 1):
        unseen.append("the choice of installer")
    return unseen


def _step_by_step(install: Install, knowledge: Knowledge) -> Iterator[Install]:
    """A script's later step replaces what its framework gave, and that what an earlier one did."""
    engine = next((d for d in install.declarations if d.name in knowledge.frameworks), None)
    if engine:
        others = [each for each in install.declarations if each is not engine]
        earlier = [each for each in others if _precedes(each, engine)]
        later = [each for each in others if each not in earlier]
        forced = [
            each._replace(role="override")
            for each in later
            if each.role == "copy" and each.specifier
        ]
        for kept in (earlier, []):
            yield install._replace(declarations=(*kept, engine, *later, *forced))


def _precedes(declaration: Declaration, other: Declaration) -> bool:
    """Where a variable holds the version, its place says nothing about the order of the steps."""
    place = declaration.location
    is_in_command = name_of(place.excerpt[place.column - 1 :]) == declaration.name
    return is_in_command and place.line < other.location.line


def _as_pinned(install: Install) -> Picks:
    return Picks({d.name: str(d.exact) for d in install.declarations if d.exact and not d.url}, ())


def _contradiction(search: Search, knowledge: Knowledge) -> Clash | None:
    for name in filter(search.install.asks_for, (*knowledge.members, *knowledge.frameworks)):
        is_published = not any(each.url for each in search.install.named(name))
        if is_published and not search.declared(name) and search.limit(name).is_unsatisfiable():
            return Clash(name)
        if search.is_too_new(name):
            asked = f"{name}{search.limit(name)}"
            return Clash(name, reason=f"exclude-newer rules out every release of {asked}")
    return None


def _resolved(search: Search, knowledge: Knowledge, *, is_library: bool) -> list[Picks]:
    bounds = search.holding(_locked(search, knowledge))
    found = search.frontier(bounds)
    return (
        [*search.frontier(_floors(search, bounds))[:1], *found] if found and is_library else found
    )


def _passes_over_a_final(search: Search, picks: Picks) -> bool:
    early = (name for name, version in picks.versions.items() if is_prerelease(version))
    return any(not all(map(is_prerelease, search.declared(name))) for name in early)


def _locked(search: Search, knowledge: Knowledge) -> dict[str, Domain]:
    locks = {name: search.install.locks(name) for name in search.order}
    wished = {
        name: domain
        for name in filter(locks.get, locks)
        if (domain := tuple(each for each in search.declared(name) if each in locks[name]))
    }
    # A framework that is new to the lock gets its newest release, and the lock has to follow.
    new = [name for name in knowledge.frameworks if name in search.asked and name not in wished]
    fresh = search.solve({}) if wished and new else None
    return {name: (fresh.versions[name],) for name in new if fresh} | wished


def _floors(search: Search, bounds: dict[str, Domain]) -> dict[str, Domain]:
    """Holds each declared member of the pair at the lowest release that can be installed."""
    for name in PAIR:
        if name in search.asked and search.install.specifier(name):
            tries = (bounds | {name: (version,)} for version in reversed(search.declared(name)))
            bounds = next(filter(search.solve, tries))
    return bounds


def _clash(search: Search) -> Clash:
    if search.dead_end is None:
        yanked = (name for name in search.asked if search.is_all_yanked(name))
        name = next(yanked, search.asked[0])
        return Clash(name, reason=f"all that fits {name}{search.limit(name)} is yanked")
    name, picks = search.dead_end
    links = tuple(link for link in picks.links if link.needed == name and link.specifier)
    chain = (each for link in links for each in picks.chain(link.package))
    return Clash(name, links, tuple(each for each in chain if each.needed not in search.asked))
