"""What one command of a script installs into an environment that is not empty."""

from collections.abc import Mapping

from packaging.version import Version

from pinsync.knowledge.shipped import Knowledge
from pinsync.model.resolution import Picks
from pinsync.repository.installs import Install
from pinsync.repository.manifests.model import Step
from pinsync.stacks.search import Domain, Search


def picks_of_step(
    command: Install, step: Step, installed: Mapping[str, str], knowledge: Knowledge
) -> Picks | None:
    """An installer has forgotten earlier pins. It only keeps what is there, where that fits."""
    upgraded = step.upgraded_packages | {d.name for d in command.declarations if d.is_upgrade}
    staying = {} if step.upgrades_dependencies else installed
    staying = {name: version for name, version in staying.items() if name not in upgraded}
    known = tuple((name, Version(version)) for name, version in staying.items())
    search = Search(command._replace(locked=known), knowledge)
    newest = search.solve({})
    if newest is None:
        return None
    kept: dict[str, Domain] = {
        name: (version,) for name, version in staying.items() if version in search.declared(name)
    }
    # What the command asks for is decided first, and its dependencies have to follow.
    asked = {name: kept.get(name, (newest.versions[name],)) for name in search.asked}
    return search.solve(search.holding(asked | kept))
