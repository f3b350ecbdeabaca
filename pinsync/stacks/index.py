"""The stack that solving on an index has found."""

from collections.abc import Mapping

from pinsync.knowledge.shipped import Knowledge
from pinsync.model.stack import Stack


def solved_stack(versions: Mapping[str, object], forecast: Stack, knowledge: Knowledge) -> Stack:
    """The index knows every dependency, so its versions replace those that were forecast."""
    packages = {}
    for name, member in knowledge.members.items():
        # The forecast knows whether such a member is in use, and the base may have hidden it.
        if member.everywhere and name in forecast.packages:
            packages[name] = str(versions.get(name, forecast.packages[name]))
        elif not member.everywhere and name in versions:
            packages[name] = str(versions[name])
    return forecast._replace(packages=packages, unread={}, certainty="resolved", doubt=None)
