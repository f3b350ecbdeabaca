"""Reading single settings, so that every complaint has a line and the nearest right word."""

from collections.abc import Callable, Collection, Mapping
from typing import Any, TypeVar

from packaging.requirements import InvalidRequirement, Requirement

from pinsync.model.errors import InputError
from pinsync.model.targets import KNOWN_TARGETS, Products, parse_target, products_in
from pinsync.repository.manifests.toml import Node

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


def read_fields(parent: Node, readers: Mapping[str, Callable[[Node], Any]]) -> dict[str, Any]:
    entries = table(parent, known=readers)
    return {key.replace("-", "_"): readers[key](node) for key, node in entries.items()}


def target_list(node: Node) -> tuple[str, ...]:
    chosen = texts(node, parse_target)
    if not chosen:
        raise node.error("is empty; leave it out to have every target")
    return tuple(target for target in KNOWN_TARGETS if target in chosen)


def products_of(node: Node) -> Products:
    """Of a list of targets that has been read already, or is absent."""
    return products_in(texts(node, str)) if node else ()


def requirement(word: str) -> str:
    try:
        Requirement(word)
    except InvalidRequirement as error:
        raise InputError(f"{word!r} is not a requirement: {str(error).splitlines()[0]}") from None
    return word
