"""The stacks that an install gets from the index, with every dependency."""

from functools import partial

from pinsync.model.pair import DSL, PAIR
from pinsync.model.resolution import Picks, Resolution
from pinsync.model.settings import Settings
from pinsync.model.stack import Stack
from pinsync.repository.installs import Install
from pinsync.repository.manifests.draft import parse_requirement
from pinsync.repository.manifests.model import Declaration
from pinsync.repository.project import Project
from pinsync.stacks.from_picks import stacks_of
from pinsync.stacks.manifests import Clash, Forecast, forecast, installer_view


def resolved(project: Project, install: Install, settings: Settings) -> Forecast:
    """Where the index gives no answer, the forecast stands, and says why."""
    knowledge, imported = project.knowledge, project.code.compilers
    offline = partial(forecast, install, knowledge, settings, imported)
    if install.is_lock:
        return offline()
    whole = installer_view(install, knowledge, settings)
    resolution = _resolution(project, whole)
    if resolution.picks is None:
        return _unresolved(install, offline(), resolution)

    outcomes = [resolution]
    for lowest in offline().stacks[:1] if settings.policy == "range" else ():
        outcomes.insert(0, _resolution(project, whole, lowest))
    stacks: dict[object, Stack] = {}
    for outcome in outcomes:
        found = [_with_pins_passed_over(outcome.picks, whole)] if outcome.picks else []
        unseen = (*outcome.passed_over, *install.beyond_lists)
        for stack in stacks_of(whole, found, knowledge, settings, imported, unseen, online=True):
            stacks[stack.key] = stack
    return Forecast(list(stacks.values()))


def indirect_requirements(project: Project, install: Install) -> list[Declaration]:
    """What the packages that pinsync does not follow ask of those that it does.

    With these, other pins can be tried offline, where each try would take the index seconds.
    """
    picks = None if install.is_lock else _resolution(project, install).picks
    followed = project.knowledge.followed
    found = []
    for link in picks.links if picks else ():
        if picks and link.needed in followed and link.package not in followed:
            origins = (*picks.chain(link.package), link)
            named = [each for origin in origins for each in install.named(origin.package)]
            limit = parse_requirement(f"{link.needed}{link.specifier}").specifier
            location = (named or install.declarations)[0].location
            found.append(Declaration(link.needed, limit, location, extras=link.extras))
    return found


def _resolution(project: Project, install: Install, like: Stack | None = None) -> Resolution:
    assert project.settings.online
    prefer = {name: like.packages[name] for name in PAIR if like and name in like.packages}
    return project.settings.online(project, install, prefer)


def _unresolved(install: Install, offline: Forecast, resolution: Resolution) -> Forecast:
    if offline.clash:
        return offline
    # A script's commands run one after another, so they need not fit together.
    if resolution.is_stacks_fault and not install.is_script:
        return Forecast([], Clash(DSL, reason=resolution.conflict))
    return offline._replace(unresolved="" if install.is_script else resolution.conflict)


def _with_pins_passed_over(picks: Picks, install: Install) -> Picks:
    """A pinned release that the index lacks, such as a nightly, is installed all the same."""
    missing = {each.name for each in install.declarations} - picks.versions.keys()
    pinned = {name: install.exact(name) for name in missing if install.asks_for(name)}
    versions = {name: str(version) for name, version in pinned.items() if version}
    return picks._replace(versions={**versions, **picks.versions})
