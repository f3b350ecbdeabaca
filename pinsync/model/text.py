"""Keeping text from manifests, indexes and probes from being taken for anything else."""

import json
import re
from collections.abc import Iterable

_URL = (
    r"""(?<=://)(?P<user>[^/\s]*@|[^/\s:]*:(?!\d+/)[^\s@]{0,200}@)?(?P<host>[^/?#\s"']*)"""
    r"""(?P<path>[^?#\s"']*)(?P<query>\?[^#\s"']*)?"""
)
# Words in lower case with short numbers, a variable, or the name of a distribution's file.
_PLAIN_STEP = (
    r"(?:(?:[a-z]{0,15}\d{0,4}[a-z]?|\d\w\d{1,2}|\$\{?\w+\}?)(?:[-_.+,;:)`\\]|$))*+"
    r"|.*\.(?:whl|tar\.gz|zip)(?:\.metadata)?\W*"
)
_BEFORE_TOKEN = ("t", "token", "tokens", "priv", "key", "auth")
# Their paths name owners, repositories and commits.
_FORGES = ("github.com", "gitlab.com", "raw.githubusercontent.com")


def masked(text: str) -> str:
    """Hide what may be a token in each URL of a text, and keep every column where it was.

    That is the user and password, the values of the query, and any step of the path that does
    not read as plain words.
    """
    return re.sub(_URL, _masked_url, text) if "://" in text else text


def _masked_url(url: re.Match[str]) -> str:
    user, host, path, query = (part or "" for part in url.groups())
    if user not in ("", "git@"):
        user = f"{_stars(user[:-1])}@"
    if host and host not in _FORGES:
        path, at, revision = path.partition("@")
        steps = path.split("/")
        path = "/".join(map(_masked_step, ["", *steps], steps)) + at + revision
    query = re.sub(r"([?&](?:[\w.-]+=(?=[^&=]))?)([^&]*)", lambda m: m[1] + _stars(m[2]), query)
    return user + host + path + query


def _masked_step(previous: str, step: str) -> str:
    is_plain = previous not in _BEFORE_TOKEN and re.fullmatch(_PLAIN_STEP, step)
    return step if is_plain else _stars(step)


def _stars(secret: str) -> str:
    return "*" * len(secret)


def printable(text: str) -> str:
    """Spell out control characters, which a terminal would obey. Line breaks stay."""
    spelled = "".join(
        char if char.isprintable() or char == "\n" else char.encode("unicode_escape").decode()
        for char in text
    )
    # GitHub's runner obeys `::command` at the start of a line of the log, and `##[command]` in it.
    spelled = re.sub(r"(?m)^( *):(?=:(?!:))", r"\1:\\", spelled) if "::" in spelled else spelled
    return spelled.replace("##[", "##\\[")


def one_line(text: str) -> str:
    """As `printable`, and line breaks are spelled out too."""
    return printable(text).replace("\n", "\\n")


def json_text(document: object) -> str:
    """A JSON document, with its last newline, in which no string is a command to a runner."""
    return json.dumps(document, indent=2).replace("##[", "##\\u005b") + "\n"


def counted(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"


def listed(words: Iterable[str], most: int | None = None) -> str:
    """Such as "a, b and 3 more"."""
    every = list(words)
    shown = every[:most]
    more = len(every) - len(shown)
    return ", ".join(shown) + (f" and {more} more" if more else "")


def markdown_text(text: str) -> str:
    """Text for a paragraph or a table cell, in which no character is markup."""
    escaped = re.sub(r"[\\`*_\[\]<>|&~$#!]", r"\\\g<0>", one_line(text))
    # GitHub links mentions and bare addresses even when they are escaped; a comment parts them.
    return re.sub(r"(?i)(@|\\#|:(?=//)|www(?=\.))", r"\1<!-- -->", escaped)


def markdown_block(text: str) -> str:
    """A fenced block that no run of backticks in the text can close."""
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}text\n{printable(text)}\n{fence}"
