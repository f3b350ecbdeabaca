"""The net under the readers: a package beside a version, in text of any format."""

import re
import string
from collections.abc import Iterator
from contextlib import suppress

from packaging.specifiers import SpecifierSet
from packaging.version import Version

from pinsync.model.pair import QUACK
from pinsync.repository.manifests.kinds import kind_of
from pinsync.repository.manifests.model import Manifest, Sighting
from pinsync.repository.manifests.package_names import Occurrence, PackageNames
from pinsync.repository.manifests.text import Text

_NUMBER = r"(?P<version>\d+\.\d+(?:\.\d+)*(?:\.?(?:a|b|rc|post|dev)\d+)*)"
_VERSION = rf"[vV]?{_NUMBER}(?![\w*$]|\.[\w*$])"
_EXTRAS = r"(?:\[[\w, ${}-]*\])?"
_REFERENCE = rf"""["']?(?:{_VERSION}|(?P<reference>\w[\w./-]*))"""
# The patterns are compiled when first used, which in most runs is never.
_AFTER_NAME = (
    # name==1.0, "name": "1.0", version("name") == "1.0", name,1.0
    rf"""{_EXTRAS}[\\"')\] \t]*(?:={{1,3}}|:|,|@)[ \t\\"'(]*(?:==?[ ]*)?{_VERSION}""",
    # "name": {"version": "1.0"}, and the same in YAML, TOML or XML
    rf"""[\s"':=,{{\]]+(?:(?!\bname\b)[^{{}}]{{0,200}}?(?<![\w-]))?"""
    rf"""(?i:version)["' \t]*[:=][ \t"'=]*{_VERSION}""",
    # A row of `pip list`
    rf"""[ \t]+{_VERSION}[ \t\r]*(?:\n|$)""",
)
_RANGE = (
    rf"""{_EXTRAS}(?:["' ]*[=:][ ]*["'])?(?P<range>(?:,?[ ]?(?:[<>]=?|~=)[ ]?\d[\w.]*(?<!\.))+)"""
)
_DISTRIBUTION = rf"(?i)([a-z][\w.-]*?)-{_NUMBER}(?:[-+%][\w%.+-]*\.whl|\.tar\.gz)$"
_AFTER_REPOSITORY = (
    rf"(?:\.git)?(?:@|\?rev=|/archive/(?:refs/(?:tags|heads)/)?|/releases/download/){_REFERENCE}",
    r"""(?:\.git)?["'\s](?:(?!://)[\s\S]){0,200}?"""
    r"""(?:git checkout|--branch|\s-b|GIT_TAG|\b(?:ref|rev|tag|branch)["' ]*[:=])[ =]*"""
    + _REFERENCE,
)
_BEFORE_NAME_IN_ADDRESS = r"""(?:\.\w+[/:]|repo\w*["' ]*[:=]["' ]*)[\w-]+/$"""
_BEFORE_REPOSITORY = rf"clone\s.*(?:--branch|-b)[ =]{_REFERENCE}"
_FLOOR = r"(?i)(?<![a-z])(?:min(?:imum)?|least|since|max(?:imum)?)(?![a-z])|[<>]"
_IN_EARNEST = ("install ", "assert", "clone ", ".whl", "git+")
_ARCHIVES = (".whl", ".tar.gz")
_ENDINGS = ("version", "ver", "tag", "ref")
_LONGEST_LINE = 2000
_IN_FILENAMES = f"{string.ascii_letters}{string.digits}_%.+-"
_REACH = 300
_NEAR = 30


def sightings(text: Text, watched: PackageNames, read: Manifest | None) -> tuple[Sighting, ...]:
    """All but what the file's reader has `read`."""
    places = (
        [d.location for d in read.declarations] + [u.location for u in read.unread] if read else []
    )
    understood = {(at.line, n) for at in places for n in range(at.column, at.end_column)}
    is_doc = kind_of(text.path) == "doc"
    found = list(_version_file(text, watched))
    for word in words(text.content.encode("ascii", "replace"), watched):
        if understood and text.place(word.start) in understood:
            continue
        with suppress(ValueError):
            if (seen := _sighting(text, word, watched)) and not (read and seen.name == read.name):
                is_prose = is_doc or text.is_comment(word.start)
                if _may_be_a_pin(text, word, is_prose=is_prose):
                    found.append(seen._replace(is_prose=is_prose))
    return tuple(found)


def words(data: bytes, watched: PackageNames) -> Iterator[Occurrence]:
    """The words that may be part of a pin. Most that hold a name are identifiers in code."""
    for word in watched.find_loosely(data):
        if (
            word.name in watched
            or word.name.endswith(_ENDINGS)
            or data.endswith(b"/", 0, word.start)
            or any(end.encode() in data[word.start : word.end + _REACH] for end in _ARCHIVES)
        ):
            yield word


def _may_be_a_pin(text: Text, word: Occurrence, *, is_prose: bool) -> bool:
    """Prose tells of the past, and a test makes versions up, unless they install or insist."""
    filename = text.path.rpartition("/")[2]
    # A patch's other lines are what it takes away.
    if filename.endswith((".patch", ".diff")):
        return text.content.startswith("+", text.start(text.number(word.start)))
    is_test = filename.endswith(".py") and (filename.startswith("test_") or "_test." in filename)
    if not (is_prose or is_test):
        return True
    start = text.start(text.number(word.start))
    line = text.content[start : start + _LONGEST_LINE].partition("\n")[0].lower()
    return any(sign in line for sign in _IN_EARNEST)


def wheel_file(path: str, watched: PackageNames) -> Iterator[Sighting]:
    """A wheel that is kept in the repository."""
    text = Text(path, "")
    word = Occurrence(0, 0, "")
    if found := _distribution(text, word, path.rpartition("/")[2], watched):
        yield found


def _version_file(text: Text, watched: PackageNames) -> Iterator[Sighting]:
    name = watched.named_by_file(text.path)
    lines = [(at, line) for at, line in text.lines() if line.strip()[:1] not in "#"] if name else []
    if name and len(lines) == 1:
        start, line = lines[0]
        if found := re.fullmatch(rf"\s*(?:{_VERSION}|(?P<reference>[0-9a-f]{{7,40}}))\s*", line):
            yield _seen(text, Occurrence(start, start + len(line), name), found)


def _sighting(text: Text, word: Occurrence, watched: PackageNames) -> Sighting | None:
    """`word.name` is as it is spelled: a name, or a wheel's, a variable's or a repository's."""
    after = text.content[word.end : word.end + _REACH]
    before = text.content[max(word.start - _REACH, 0) : word.start].rpartition("\n")[2]
    rest = after[: len(after) - len(after.lstrip(_IN_FILENAMES))]
    whole = text.content[word.start : word.end] + rest
    if whole.endswith(_ARCHIVES):
        return _distribution(text, word, whole, watched)
    if before.endswith("/"):
        name = watched.by_short_name(word.name.removesuffix("-git"))
        if name and re.search(_BEFORE_NAME_IN_ADDRESS, before):
            return _repository(text, word._replace(name=name), before)
        return None
    if word.name in watched:
        return _beside_name(text, word, before, after)
    short, _, ending = word.name.rpartition("-")
    name = watched.by_short_name(short) if ending in _ENDINGS else None
    found = name and re.match(rf"""["' ]*(?:[:?]?=|:-?)(?!=)["' ]*{_VERSION}""", after)
    return _seen(text, word._replace(name=name), found) if name and found else None


def _beside_name(text: Text, word: Occurrence, before: str, after: str) -> Sighting | None:
    is_first = not before.strip(" \t-")
    if not re.search(r"\d\.\d", after if "version" in after.lower() else after[:_NEAR]):
        return None
    for pattern in _AFTER_NAME if is_first else _AFTER_NAME[:2]:
        found = re.match(pattern, after)
        is_key = is_first or before.endswith(('"', "'", "[", "name: ")) or pattern == _AFTER_NAME[0]
        if found and is_key:
            # What a check asks for at the least is no pin.
            is_floor = re.search(_FLOOR, found[0]) or (
                "," in found[0]
                and re.search(_FLOOR, text.content[max(word.start - 2 * _NEAR, 0) : word.start])
            )
            return None if is_floor else _seen(text, word, found)
    # In prose a range mostly tells which releases have a feature or a fault.
    is_requirement = is_first or before.endswith(('"', "'")) or "install" in before
    found = re.match(rf"""{_RANGE}(?:["';]|\s*$|[ ]*[#\r\n]|(?<=\d)[ ][\w-]+[=<>])""", after)
    if found and is_requirement and not text.is_comment(word.start):
        location = text.location(word.start, word.end + found.end("range"))
        return Sighting(word.name, location, SpecifierSet(found["range"]))
    return None


def _distribution(
    text: Text, word: Occurrence, filename: str, watched: PackageNames
) -> Sighting | None:
    found = re.match(_DISTRIBUTION, filename)
    name = re.sub(r"[_.]", "-", found[1]).lower() if found else ""
    return _seen(text, word._replace(name=name), found) if found and name in watched else None


def _repository(text: Text, word: Occurrence, before: str) -> Sighting | None:
    start = word.end - 4 if text.content.endswith(".git", 0, word.end) else word.end
    after = re.sub(r"\.(?:tar\.gz|zip)", " ", text.content[start : start + _REACH])
    matches = (re.match(pattern, after) for pattern in _AFTER_REPOSITORY)
    found = re.search(_BEFORE_REPOSITORY, before) or next(filter(None, matches), None)
    # The others' repositories are also fetched for their C++ headers.
    is_package = word.name == QUACK or "git+" in before
    return _seen(text, word, found) if found and (found["version"] or is_package) else None


def _seen(text: Text, word: Occurrence, found: re.Match[str]) -> Sighting:
    location = text.location(word.start, word.end)
    if found["version"]:
        return Sighting(word.name, location, SpecifierSet(f"=={Version(found['version'])}"))
    return Sighting(word.name, location, reference=found["reference"])
