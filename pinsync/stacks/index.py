"""The stack that solving on an index has found."""

from collections.abc import Mapping

from packaging.version import Version

from pinsync.knowledge.shipped import Knowledge
from pinsync.model.stack import Stack


def solved_stack(versions: Mapping[str, Version], forecast: Stack, knowledge: Knowledge) -> Stack:
    """The index knows every dependency, so its versions replace those that were forecast."""
    # Evidence and known faults are of releases, and a suffix such as +cu130 only names a build.
    releases = {name: version.public for name, version in versions.items()}
    packages = {}
    for name, member in knowledge.members.items():
        # The forecast knows whether such a member is in use, and the base may have hidden it.
        if member.everywhere and name in forecast.packages:
            packages[name] = releases.get(name, forecast.packages[name])
        elif not member.everywhere and name in releases:
            packages[name] = releases[name]
    return forecast._replace(packages=packages, unread={}, certainty="resolved", doubt=None)
