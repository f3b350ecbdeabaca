"""How surely an install gives a stack: exactly, as resolved from the index, or as a forecast."""

from collections.abc import Sequence

from packaging.specifiers import SpecifierSet

from pinsync.knowledge.shipped import Knowledge
from pinsync.model.pair import DSL, QUACK
from pinsync.model.resolution import Picks
from pinsync.model.stack import Certainty, Doubt, Stack
from pinsync.model.versions import admitted
from pinsync.repository.installs import Install
from pinsync.stacks.search import is_exact


def with_certainty(
    stack: Stack,
    install: Install,
    picks: Picks,
    knowledge: Knowledge,
    unseen: Sequence[str],
    *,
    is_from_index: bool = False,
) -> Stack:
    """`unseen` is all that may have a say in the install, and whose needs were not followed."""
    decided = _decided(install, picks)
    unseen = list(dict.fromkeys((*stack.unread, *unseen)))
    undecided = [name for name in stack.packages if name not in decided]
    undecided += [
        name for name in stack.unread if name in knowledge.members and name not in undecided
    ]
    if unseen:
        undecided += (n for n in _may_arrive(stack, install, knowledge) if n not in undecided)

    certainty: Certainty = "forecast"
    has_open_flavour = unseen and not is_from_index and _may_gain_cu13(stack, install)
    if not (undecided or stack.unread or has_open_flavour):
        certainty = "exact"
    elif is_from_index and not unseen:
        certainty = "resolved"

    movable = [
        name
        for name in undecided
        if knowledge.members[name].shapes_kernels
        and _has_a_choice(name, install, picks, decided, knowledge)
    ]
    doubt = Doubt(tuple(unseen), tuple(movable)) if unseen and movable else None
    ranges = stack.ranges
    if certainty == "resolved":
        # Nothing is left that could move a member, so only evidence for its version counts.
        ranges = {name: limit for name, limit in ranges.items() if name not in stack.packages}
    return stack._replace(certainty=certainty, doubt=doubt, ranges=ranges)


def _may_arrive(stack: Stack, install: Install, knowledge: Knowledge) -> list[str]:
    """The members that the stack lacks, and that a dependency that was not followed may bring."""
    absent = [
        name
        for name, member in knowledge.members.items()
        if not (name in stack.packages or name in install.exclusions or member.everywhere)
    ]
    if install.locked:
        return [name for name in absent if install.locks(name)]
    # Any member could, but only QuACK changes the DSL by being there.
    return [QUACK] if DSL in stack.packages and QUACK in absent else []


def _may_gain_cu13(stack: Stack, install: Install) -> bool:
    """A lock that holds the wheel does not say which of the lists gets it."""
    return stack.flavour == "cu12" and stack.packages.get(DSL) in install.locks(f"{DSL}-libs-cu13")


def _decided(install: Install, picks: Picks) -> set[str]:
    """The packages whose version a pin or a lock fixes, directly or through other such packages."""
    pinned = {each.name for each in install.declarations if each.exact and not each.url}
    locked = {name for name, version in install.locked if picks.versions.get(name) == str(version)}
    decided = {name for name in pinned if install.exact(name)} | locked
    exact_links = [link for link in picks.links if any(map(is_exact, link.specifier.split(",")))]
    while more := {link.needed for link in exact_links if link.package in decided} - decided:
        decided |= more
    return decided


def _has_a_choice(
    name: str, install: Install, picks: Picks, decided: set[str], knowledge: Knowledge
) -> bool:
    """A range may hold just one release, as those do that torch states for Triton."""
    if name not in picks.versions:
        return True
    firm = (each for each in picks.links if each.needed == name and each.package in decided)
    limit = install.specifier(name) & SpecifierSet(",".join(each.specifier for each in firm))
    return not limit or len(admitted(tuple(knowledge.releases(name)), str(limit))) != 1
