"""The stack of a pasted report: what it lists, and what that brings.

No report lists it all. vLLM's leaves out QuACK, and SGLang's the DSL too.
"""

from collections.abc import Mapping

from packaging.specifiers import SpecifierSet

from pinsync.knowledge.shipped import Knowledge
from pinsync.model.errors import InputError
from pinsync.model.settings import Settings
from pinsync.model.stack import Origin, Stack
from pinsync.repository.installs import Install
from pinsync.repository.manifests.model import MAIN, Amendment, Declaration
from pinsync.stacks.manifests import forecast
from pinsync.stacks.paste_text import Listed, Paste


def listed_once(paste: Paste, knowledge: Knowledge) -> dict[str, Listed]:
    """Of a package's entries, the one that says most, such as 2.11.0+cu130 beside 2.11.0."""
    found: dict[str, Listed] = {}
    # Reports name torch in many places, and not all of them mean what is installed.
    everywhere = {name for name, member in knowledge.members.items() if member.everywhere}
    decisive = tuple(name for name in knowledge.followed if name not in everywhere)
    for each in paste.listed:
        first = found.setdefault(each.name, each)
        if each.name.startswith(decisive) and _differ(first.release, each.release):
            raise InputError(
                f"{each.name} is {each.version} here, and {first.version} on line"
                f" {first.location.line}; keep only the environment that fails",
                *each.location[:2],
            )
        says_more = len(str(each.version or "")) > len(str(first.version or ""))
        if says_more and not _differ(first.release, each.release):
            found[each.name] = each
    return found


def _differ(first: str | None, second: str | None) -> bool:
    """People write 4.6 for 4.6.2."""
    parts = zip(first.split("."), second.split("."), strict=False) if first and second else ()
    return any(one != other for one, other in parts)


def pasted_stack(listed: Mapping[str, Listed], machine: str, knowledge: Knowledge) -> Stack:
    """A member that is not listed is what an installer would give today, and its origin says so."""
    install = Install(
        "",
        MAIN,
        tuple(_declaration(each) for each in listed.values()),
        # What is installed stays, whatever the other installed packages ask for.
        amendments=tuple(Amendment(n, SpecifierSet(), without=frozenset(listed)) for n in listed),
        machine=machine,
    )
    stacks = forecast(install, knowledge, Settings()).stacks if listed else []
    stack = stacks[0] if stacks else Stack({}, "cu12", machine)
    seen = {n: each for n, each in listed.items() if n in knowledge.members and each.version}
    return stack._replace(
        packages={**stack.packages, **{n: str(each.release) for n, each in seen.items()}},
        origins={**stack.origins, **{n: Origin("installed", e.location) for n, e in seen.items()}},
    )


def _declaration(entry: Listed) -> Declaration:
    if entry.release is None:
        return Declaration(entry.name, SpecifierSet(), entry.location, url="a URL")
    return Declaration(entry.name, SpecifierSet(f"=={entry.release}"), entry.location)
