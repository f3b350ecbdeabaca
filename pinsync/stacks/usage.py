"""Which of the members that get installed belong to a repository's stack."""

from collections.abc import Collection, Mapping

from pinsync.knowledge.shipped import Knowledge
from pinsync.model.members import compilers
from pinsync.model.pair import PAIR
from pinsync.repository.installs import Install


def members_in_use(
    versions: Mapping[str, str], install: Install, knowledge: Knowledge, imported: Collection[str]
) -> dict[str, str]:
    """`imported` holds the compilers that the repository's code imports.

    Nearly everything brings torch, and torch brings Triton. So those two count only where the
    repository asks for them, has kernels that depend on them, or runs on a framework.
    """
    members = knowledge.members
    has_framework = any(name in versions for name in knowledge.frameworks)
    has_kernels_for_one = any(members[name].everywhere for name in imported)

    def is_in_use(name: str) -> bool:
        if not members[name].everywhere:
            return True
        return has_framework or has_kernels_for_one or install.asks_for(name)

    return {name: versions[name] for name in members if name in versions and is_in_use(name)}


def has_compiler_in_use(
    packages: Collection[str], install: Install, imported: Collection[str]
) -> bool:
    """Whether these members make a stack. The DSL always does, however it arrives."""
    if any(name in packages for name in PAIR):
        return True
    present = (name for name in compilers() if name in packages)
    return any(name in imported or install.asks_for(name) for name in present)
