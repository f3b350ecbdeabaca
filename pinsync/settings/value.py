"""A value in a settings file that knows its line, so that every complaint can name it."""

from collections.abc import Callable, Collection, Iterator
from typing import Any, NamedTuple, Self, TypeVar

import toml_rs

from pinsync.errors import InputError
from pinsync.findings import Location

_T = TypeVar("_T")


class Value(NamedTuple):
    path: str
    document: str
    # The dotted key, for messages.
    name: str
    content: Any
    # The matching node of toml-rs's metadata.
    node: Any

    @classmethod
    def parse(cls, path: str, text: str) -> Self:
        try:
            parsed = toml_rs.load_with_metadata(text, toml_version="1.1.0")
        except toml_rs.TOMLDecodeError as error:
            reason = error.msg.splitlines()[-1]
            raise InputError(f"invalid TOML: {reason}", path, error.lineno) from None
        return cls(path, text, "", parsed.value, parsed.meta["nodes"])

    @property
    def location(self) -> Location:
        line = _first_line(self.node) or 1
        return Location(self.path, line, excerpt=self.document.split("\n")[line - 1].rstrip("\r"))

    def error(self, message: str) -> InputError:
        return InputError(message, self.path, self.location.line)

    def find(self, *keys: str) -> "Value | None":
        value = self
        for key in keys:
            if not isinstance(value.content, dict) or key not in value.content:
                return None
            value = value._child(key)
        return value

    def table(self, known: Collection[str] | None = None) -> dict[str, "Value"]:
        self._expect(dict, "a table")
        entries = {key: self._child(key) for key in self.content}
        for key, entry in entries.items():
            if known is not None and key not in known:
                raise entry.error(f"unknown setting `{entry.name}`; {_advice(key, known)}")
        return entries

    def items(self) -> Iterator["Value"]:
        self._expect(list, "a list")
        for content, node in zip(self.content, self.node["value"], strict=True):
            yield self._replace(content=content, node=node)

    def text(self, convert: Callable[[str], _T]) -> _T:
        """A string, passed through `convert`, whose complaint is given this line."""
        self._expect(str, "a string")
        if not self.content.strip():
            raise self.error(f"`{self.name}` is empty")
        try:
            return convert(self.content)
        except InputError as error:
            raise self.error(f"`{self.name}`: {error.message}") from None

    def texts(self, convert: Callable[[str], _T]) -> tuple[_T, ...]:
        return tuple(item.text(convert) for item in self.items())

    def choice(self, choices: Collection[_T]) -> _T:
        word = self.text(str)
        by_word = {str(choice): choice for choice in choices}
        if word not in by_word:
            raise self.error(f"`{self.name}` cannot be {word!r}; {_advice(word, by_word)}")
        return by_word[word]

    def _child(self, key: str) -> "Value":
        # Inline tables and items of lists wrap their entries; plain tables do not.
        entries = self.node["value"] if _line_of(self.node) else self.node
        name = f"{self.name}.{key}" if self.name else key
        return self._replace(name=name, content=self.content[key], node=entries[key])

    def _expect(self, kind: type, description: str) -> None:
        if not isinstance(self.content, kind):
            raise self.error(f"`{self.name}` needs {description} here, not {self.content!r:.60}")


def _line_of(node: dict[str, Any]) -> int | None:
    line = node.get("key_line", node.get("value_line"))
    first = line[0] if isinstance(line, tuple) else line
    return first if isinstance(first, int) else None


def _first_line(node: dict[str, Any]) -> int | None:
    """A plain table has no position of its own, so its first entry stands for it."""
    return _line_of(node) or min(filter(None, map(_first_line, node.values())), default=None)


def _advice(word: str, choices: Collection[str]) -> str:
    from difflib import get_close_matches

    if nearest := get_close_matches(word.lower().replace("_", "-"), list(choices), n=1):
        return f"did you mean `{nearest[0]}`?"
    return f"choose from {', '.join(sorted(choices))}"
