"""What a move or a change is compared with, to tell which names it loses."""

from collections.abc import Mapping

from pinsync.rules.assessed import AssessedRepository


def baseline(assessed: AssessedRepository) -> dict[str, list[Mapping[str, str]]]:
    """The packages of each stack that holds code, by the package that owns the code."""
    found: dict[str, list[Mapping[str, str]]] = {}
    for install, package in assessed.code_owners.packages.items():
        stacks = assessed.forecast(install).stacks
        found.setdefault(package, []).extend(each.packages for each in stacks)
        # Pins that clash still say what the code was made for.
        if install.pair and not stacks:
            found[package].append(install.pair.packages)
    return found
