"""The quick reading of a Python file, at a tenth of the cost of parsing it.

It knows no scopes and no guards, so it finds too many names, and never too few. Only a file in
which it finds a doubtful one has to be parsed.
"""

import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

import stringzilla

from pinsync.repository.code.compilers import PASSED_ON
from pinsync.repository.code.marks import read_marks
from pinsync.repository.code.model import SCANNED, Marks, is_followed

_NOT_CODE = re.compile(
    "|".join(
        [
            r"#[^\n]*",
            *(rf"{q}{q}{q}[^{q}\\]*(?:(?:\\.|{q}(?!{q}{q}))[^{q}\\]*)*{q}{q}{q}" for q in "\"'"),
            *(rf"{q}[^{q}\\\n]*(?:\\.[^{q}\\\n]*)*{q}" for q in "\"'"),
        ]
    ),
    re.DOTALL,
)
_IMPORT = re.compile(r"import\b[ \t]*(\([^)]*|[^\n;]*)")
_FROM = re.compile(r"\bfrom\s+([\w.]+)\s*\Z")
_ASSIGNED_NAME = re.compile(r"=[ \t(]*+([\w.]++)[ \t)]*+[\n;]")
_ADDED = re.compile(r"""setattr\(\s*([\w.]+),\s*["'](\w+)""")
_LOOSE_DOT = re.compile(r"\.(?:(?<=\s\.)|(?=\s))")
_OPENING = re.compile(r"[ \t]*\(")
_BRACKET = re.compile(r"[][(){}]")
_BRACKETS = (("(", ")"), ("[", "]"), ("{", "}"))
_BOUND_NAMES = re.compile(r"\blambda\b[^:]*|\bfor\b.*", re.DOTALL)
_MARK = re.compile(r"\*\*?|\w+[ \t]*=(?!=)")
_MOST_MEANINGS = 64
_TO_SPACES = re.sub(rb"[^\w.\x80-\xff]", b" ", bytes(range(256)))


class Sketch(NamedTuple):
    """The names, calls and kernels that a file seems to hold."""

    # Dotted names from `cutlass` or `quack` on.
    names: list[str]
    # Names that are called, each with the shape of a call.
    calls: list[tuple[str, str]]
    marks: Marks
    # Those of the scanned packages that it imports.
    imports: list[str]
    # Whether a bracket or a quote is left open, or a merge unfinished.
    looks_broken: bool


def sketch(source: bytes, has_changed: Callable[[str], bool]) -> Sketch | None:
    """None if the file imports no scanned package. Calls count only of what `has_changed`."""
    text = source.decode("utf-8-sig", "replace").replace("\r\n", "\n").replace("\r", "\n")
    code = _NOT_CODE.sub(_blank, text) + "\n"
    joined = _join_lines(code)
    aliases = _aliases(joined)
    if not aliases:
        return None
    marks = read_marks(code, lambda word: _spellings(word, aliases))
    imports = {name.partition(".")[0] for names in aliases.values() for name in names}
    names, calls = _names_and_calls(text, joined, _followed(aliases), has_changed)
    return Sketch(sorted(names), sorted(calls), marks, sorted(imports), _looks_broken(code))


def _names_and_calls(
    text: str, code: str, aliases: dict[str, set[str]], has_changed: Callable[[str], bool]
) -> tuple[set[str], set[tuple[str, str]]]:
    if not aliases:
        return set(), set()
    words = {*_only_names(code).split(), *map(".".join, _ADDED.findall(text))}
    if "*" not in aliases:
        heads = tuple(f"{alias}." for alias in aliases)
        words = {word for word in words if word.startswith(heads)} | (words & aliases.keys())
    names, calls = set[str]().union(*aliases.values()), set[tuple[str, str]]()
    for word in words:
        for name in _spellings(word, aliases):
            names.add(name)
            if has_changed(name):
                calls.update((name, shape) for shape in _shapes(code, word))
    return names, calls


def _followed(aliases: dict[str, set[str]]) -> dict[str, set[str]]:
    kept = {alias: set(filter(is_followed, names)) for alias, names in aliases.items()}
    return {alias: names for alias, names in kept.items() if names}


def _scanned_name(imported: str) -> str | None:
    if imported.partition(".")[0] in SCANNED:
        return imported
    return PASSED_ON.get(imported.rpartition(".")[2])


def _only_names(code: str) -> str:
    """With a space for each character that is part of no dotted name."""
    spaced: bytes = stringzilla.translate(code.encode(), _TO_SPACES)
    return spaced.decode()


def _looks_broken(code: str) -> bool:
    is_open = any(stringzilla.count(code, a) != stringzilla.count(code, b) for a, b in _BRACKETS)
    return is_open or any(mark in code for mark in ('"', "'", "<<<<<<<"))


def _shapes(code: str, word: str) -> Iterator[str]:
    at = 0
    while (at := code.find(word, at)) >= 0:
        at += len(word)
        if opening := _OPENING.match(code, at):
            arguments = [each.strip() for each in _outermost(code, opening.end()).split(",")]
            marks = [_MARK.match(each) for each in arguments if each]
            words = sorted({mark[0].rstrip("= \t") for mark in marks if mark})
            yield ",".join([str(marks.count(None)), *words])


def _outermost(code: str, start: int) -> str:
    """The arguments of a call, with what they hold in brackets left out."""
    kept, depth = [], 0
    for bracket in _BRACKET.finditer(code, start):
        if not depth:
            kept.append(code[start : bracket.start()])
        depth += 1 if bracket[0] in "([{" else -1
        if depth < 0:
            break
        start = bracket.end()
    # Only in these does a comma not part two arguments.
    return _BOUND_NAMES.sub("0", "0".join(kept))


def _blank(match: re.Match[str]) -> str:
    """Keeps the count of lines, and the names in what may be an f-string."""
    text = match[0]
    if text[0] == "#":
        return ""
    if "{" in text and "f" in match.string[match.start() - 2 : match.start()].lower():
        return "[" + _only_names(text) + "\n" * text.count("\n") + "]"
    return "[" + "\n" * text.count("\n") + "]"


def _join_lines(code: str) -> str:
    pieces = _LOOSE_DOT.split(code.replace("\\\n", " "))
    # The dot of a relative import stays loose.
    return ".".join(p.strip() + (" " if p.rstrip().endswith("from") else "") for p in pieces) + "\n"


def _aliases(code: str) -> dict[str, set[str]]:
    aliases: dict[str, set[str]] = {}
    for alias, imported in _imports(code):
        if name := _scanned_name(imported):
            aliases.setdefault(alias, set()).add(name)
    matches = _ASSIGNED_NAME.finditer(code) if aliases else ()
    assigned = [(match[1].partition(".")[0], match) for match in matches]
    # Twice, as a function may use an alias that is assigned further down.
    for head, match in assigned * 2:
        if (head in aliases or "*" in aliases) and (names := _spellings(match[1], aliases)):
            for alias in _only_names(_line_before(code, match.start())).split():
                if len(known := aliases.setdefault(alias, set())) < _MOST_MEANINGS:
                    known.update(names)
    return aliases


def _imports(code: str) -> Iterator[tuple[str, str]]:
    """Each alias with what it stands for. A module that binds no name has an empty alias."""
    for match in _IMPORT.finditer(code):
        module = _FROM.search(_line_before(code, match.start()))
        for words in filter(None, map(str.split, match[1].lstrip("(").split(","))):
            name = f"{module[1]}.{words[0]}".removesuffix(".*") if module else words[0]
            if module or len(words) > 1:
                yield words[-1], name
            else:
                yield from (("", name), (name.partition(".")[0],) * 2)


def _line_before(code: str, offset: int) -> str:
    return code[code.rfind("\n", 0, offset) + 1 : offset]


def _spellings(word: str, aliases: dict[str, set[str]]) -> list[str]:
    head, dot, rest = word.partition(".")
    starred = [f"{module}.{word}" for module in aliases.get("*", ())]
    return starred + [name + dot + rest for name in aliases.get(head, ()) if head]
