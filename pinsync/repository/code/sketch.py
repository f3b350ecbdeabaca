"""The quick reading of a Python file, at a tenth of the cost of parsing it.

It knows no scopes and no guards, so it finds too many names, and never too few. Only a file in
which it finds a doubtful one has to be parsed.
"""

import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

import stringzilla

from pinsync.repository.code.compilers import passed_on
from pinsync.repository.code.marks import read_marks
from pinsync.repository.code.model import SCANNED, Marks, is_followed
from pinsync.repository.code.outline import only_names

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
_PASSED_NAME = re.compile(r"=[ \t]*+([\w.]++)\s*+[,):]")
_UNPACKING = re.compile(r"\n[ \t(\[]*+(\w++[ \t]*+,[\w \t,()\[\]]*+)=[ \t]*+(\([^)]*+|[^\n]*+)")
_UNCALLED_NAME = re.compile(r"(?<![\w.])[\w.]++(?!\()")
# The owner, and the attribute if it is written out.
_ADDED = re.compile(r"""setattr\(\s*([\w.]+),\s*(?:["'](\w+)["']\s*,)?""")
_QUOTED_WORD = re.compile(r"""["'](\w+)["']""")
_IMPORT_CALL = re.compile(
    r"""[\w.]*(?:import_module|importorskip)\(\s*["'](\w[\w.]*)["'][^()]*\)"""
)
_GETATTR = re.compile(r"""getattr\(\s*([\w.]+),\s*["'](\w+)["']\s*\)""")
_LOOSE_DOT = re.compile(r"\.(?:(?<=\s\.)|(?=\s))")
_OPENING = re.compile(r"[ \t]*\(")
_BRACKET = re.compile(r"[][(){}]")
_BRACKETS = (("(", ")"), ("[", "]"), ("{", "}"))
_BOUND_NAMES = re.compile(r"\blambda\b[^:]*|\bfor\b.*", re.DOTALL)
_MARK = re.compile(r"\*\*?|\w+[ \t]*=(?!=)")
_BRACKETED = re.compile(r"\[.*?\]")
_LONGEST_TARGET = 200
_MOST_MEANINGS = 64


class Sketch(NamedTuple):
    """The names, calls and kernels that a file seems to hold."""

    # Dotted names from the name of a judged package on.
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
    plain = _spelled_out(text)
    joined = _join_lines(code if plain == text else _NOT_CODE.sub(_blank, plain))
    aliases = _aliases(joined)
    if not aliases:
        return None
    marks = read_marks(code, lambda word: _spellings(word, aliases))
    imports = {name.partition(".")[0] for names in aliases.values() for name in names}
    names, calls = _names_and_calls(text, joined, _followed(aliases), has_changed)
    return Sketch(sorted(names), sorted(calls), marks, sorted(imports), _looks_broken(code))


def _spelled_out(text: str) -> str:
    """With dotted names in place of the calls that look one up by its text."""
    if "import_module(" in text or "importorskip(" in text:
        modules = (each for each in _IMPORT_CALL.findall(text) if each.partition(".")[0] in SCANNED)
        if imports := "".join(f"import {module}\n" for module in modules):
            text = imports + _IMPORT_CALL.sub(r"\1", text)
    return _GETATTR.sub(r"\1.\2", text)


def _added(text: str, aliases: dict[str, set[str]]) -> Iterator[str]:
    """Where `setattr` is given a variable, that may hold any word that the file quotes."""
    for owner, word in set(_ADDED.findall(text)):
        if _spellings(owner, aliases):
            yield from (
                f"{owner}.{each}" for each in ([word] if word else _QUOTED_WORD.findall(text))
            )


def _names_and_calls(
    text: str, code: str, aliases: dict[str, set[str]], has_changed: Callable[[str], bool]
) -> tuple[set[str], set[tuple[str, str]]]:
    if not aliases:
        return set(), set()
    words = {*only_names(code).split(), *_added(text, aliases)}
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
        return "[" + only_names(text) + "\n" * text.count("\n") + "]"
    return "[" + "\n" * text.count("\n") + "]"


def _join_lines(code: str) -> str:
    pieces = _LOOSE_DOT.split(code.replace("\\\n", " "))
    # The dot of a relative import stays loose.
    return ".".join(p.strip() + (" " if p.rstrip().endswith("from") else "") for p in pieces) + "\n"


def _aliases(code: str) -> dict[str, set[str]]:
    aliases: dict[str, set[str]] = {}
    for alias, imported in _imports(code):
        if (name := passed_on(imported)).partition(".")[0] in SCANNED:
            aliases.setdefault(alias, set()).add(name)
    if not aliases:
        return aliases
    assigned = [(match[1], match) for match in _ASSIGNED_NAME.finditer(code)]
    assigned += [(match[1], match) for match in _PASSED_NAME.finditer(code)]
    for match in _UNPACKING.finditer(code):
        assigned += [(value, match) for value in _UNCALLED_NAME.findall(match[2])]
    # Twice, as a function may use an alias that is assigned further down.
    for value, match in assigned * 2:
        is_known = value.partition(".")[0] in aliases or "*" in aliases
        if is_known and (names := _spellings(value, aliases)):
            for alias in only_names(_targets(code, match)).split():
                if len(known := aliases.setdefault(alias, set())) < _MOST_MEANINGS:
                    known.update(names)
    return aliases


def _targets(code: str, assignment: re.Match[str]) -> str:
    """The text that holds the names which are assigned to."""
    if assignment.re is _UNPACKING:
        return assignment[1]
    before = code[max(assignment.start() - _LONGEST_TARGET, 0) : assignment.start()]
    before = before.rpartition("\n")[2]
    if assignment.re is _PASSED_NAME:
        # A default or a walrus: the last name, with its annotation.
        return _BRACKETED.sub("", before).rpartition("(")[2].rpartition(",")[2]
    return before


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
