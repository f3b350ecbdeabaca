"""Reading single settings, so that every complaint has a line and the nearest right word."""

from collections.abc import Callable, Collection
from typing import TypeVar

from pinsync.errors import InputError
from pinsync.manifests.toml import Node

_T = TypeVar("_T")


def table(node: Node, known: Collection[str]) -> dict[str, Node]:
    entries = dict(node.items())
    for key, entry in entries.items():
        if key not in known:
            raise entry.error(f"is not a setting; {_advice(key, known)}")
    return entries


def text(node: Node, convert: Callable[[str], _T]) -> _T:
    if not node.string.strip():
        raise node.error("is empty")
    return converted(node, node.string, convert)


def texts(node: Node, convert: Callable[[str], _T]) -> tuple[_T, ...]:
    return tuple(text(element, convert) for element in node.elements())


def converted(node: Node, word: str, convert: Callable[[str], _T]) -> _T:
    try:
        return convert(word)
    except InputError as error:
        raise node.error(f"is wrong: {error.message}") from None


def choice(node: Node, choices: Collection[_T]) -> _T:
    by_word = {str(each): each for each in choices}
    if node.string not in by_word:
        raise node.error(f"cannot be {node.string!r}; {_advice(node.string, by_word)}")
    return by_word[node.string]


def _advice(word: str, choices: Collection[str]) -> str:
    from difflib import get_close_matches

    if nearest := get_close_matches(word.lower().replace("_", "-"), list(choices), n=1):
        return f"did you mean `{nearest[0]}`?"
    return f"choose from {', '.join(sorted(choices))}"
