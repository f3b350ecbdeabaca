"""Path patterns, read as git reads a .gitignore."""

import re
from collections.abc import Iterable

_PIECE = re.compile(r"\*\*/|\*\*|[*?]|\[[!^]?\w[\w.-]*\]|\\.|.", re.DOTALL)
_WILDCARDS = {"**/": "(?:.*/)?", "**": ".*", "*": "[^/]*", "?": "[^/]"}


class Globs:
    """A pattern with no slash matches at any depth, a folder stands for all that is in it, and a
    later `!pattern` takes paths back."""

    def __init__(self, patterns: Iterable[str] = ()) -> None:
        self._rules = [
            (_compile(pattern.removeprefix("!")), not pattern.startswith("!"))
            for pattern in patterns
            if pattern
        ][::-1]

    def verdict(self, path: str) -> bool | None:
        """None where no pattern speaks of the path. A folder's path ends in a slash."""
        return next((verdict for pattern, verdict in self._rules if pattern.match(path)), None)

    def __contains__(self, path: str) -> bool:
        return bool(self.verdict(path))


def _compile(pattern: str) -> re.Pattern[str]:
    if pattern == ".":
        return re.compile("")
    anywhere = "" if "/" in pattern.rstrip("/") else "(?:.*/)?"
    body = "".join(map(_translate, _PIECE.findall(re.sub(r"\*{3,}", "**", pattern.strip("/")))))
    try:
        return re.compile(anywhere + body + ("/" if pattern.endswith("/") else "(?:/|$)"))
    except re.error:
        return re.compile("(?!)")  # Such as `[z-a]`, which matches nothing in git either.


def _translate(piece: str) -> str:
    if piece.startswith("[") and len(piece) > 1:
        return piece.replace("!", "^")
    return _WILDCARDS.get(piece) or re.escape(piece[-1])
