"""What has taken the place of a missing name, where the tables make that plain."""

from collections.abc import Collection, Iterator, Mapping, Sequence

from pinsync.knowledge.names import PAIR_ROOTS, Release
from pinsync.knowledge.names_calls import objection

# Shorter names, such as `exp` and `create`, mean different things in different modules.
_TELLING_LENGTH = 8


def replacement(
    name: str, releases: Mapping[str, Release], uses: Collection[tuple[str, str]] = ()
) -> str | None:
    """`releases` are the stack's, by root.

    `uses` are what the code does with the name: the attributes after it, and the shape of a call.
    """
    root = name.partition(".")[0]
    if root not in releases:
        return None
    related = PAIR_ROOTS if root in PAIR_ROOTS else [root]
    own, stack = releases[root], [releases[each] for each in related if each in releases]
    for release, candidate in _candidates(name, own, stack):
        if all(_takes(release, candidate + attributes, call) for attributes, call in uses):
            return candidate
    return None


def _candidates(name: str, own: Release, stack: Sequence[Release]) -> Iterator[tuple[Release, str]]:
    """The likeliest first."""
    owner, _, word = name.rpartition(".")
    for candidate in (*_in_parents(owner, word, own), *_renamed(name, own)):
        yield own, candidate
    if len(word) < _TELLING_LENGTH:
        return
    kinds = set(map(_kind, own.table.trace(name).entries))
    homes = {
        module: release
        for release in stack
        for module, entry in release.table.modules_with(word, release.bit)
        if _kind(entry) in kinds and "._" not in module
    }
    # A module that merely imports the name for its own use is further down, or in QuACK.
    for module in sorted(homes, key=lambda m: (m.startswith("quack"), m.count("."), len(m))):
        yield homes[module], f"{module}.{word}"


def _takes(release: Release, name: str, call: str) -> bool:
    signatures = release.table.trace(name).signatures
    own = (text for text, mask in signatures.items() if mask & release.bit)
    is_refused = call and any(objection(call, text) for text in own)
    return release.has(name) is not False and not is_refused


def _kind(entry: str) -> str:
    """A function, known by its parameters, or else a class, a module or something else."""
    signature, _, namespace = entry.partition(">")
    return "class" if ":" in namespace else signature or ("module" if namespace else "")


def _in_parents(owner: str, word: str, release: Release) -> Iterator[str]:
    while owner := owner.rpartition(".")[0]:
        if len(word) > 3 and release.has(f"{owner}.{word}"):
            yield f"{owner}.{word}"


def _renamed(name: str, release: Release) -> list[str]:
    """The one neighbour that starts with the same word and has the very same parameters."""
    owner, _, word = name.rpartition(".")
    signatures = {s for s in release.table.trace(name).signatures if len(s.partition("*")[0]) > 16}
    neighbours = [
        f"{owner}.{other}"
        for other, entry in release.table.attributes(owner, release.bit).items()
        if entry in signatures and other.partition("_")[0] == word.partition("_")[0]
    ]
    return neighbours if len(neighbours) == 1 else []
