"""What a pasted bug report says about the machine that it came from."""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import NamedTuple

from packaging.utils import canonicalize_name
from packaging.version import InvalidVersion, Version

from pinsync.model.errors import InputError
from pinsync.model.findings import Location
from pinsync.model.targets import parse_target
from pinsync.model.text import masked

_NAME = r"(?P<name>[a-z][\w.-]*+)"
_VERSION = r"v?(?P<version>\d++\.\d[\w.+!]*+)"
# A package and its version, and no sentence around them: prose also tells what was tried before.
_ENTRY = re.compile(
    rf"""[\s>|•]*+(?P<sign>[-+*]\s)?\s*+(?:\[(?P<tool>pip3?|conda)\]\s*+|(?:env\w*|versions|packages):\s*+)?
    {_NAME}(?:\[(?P<extras>[\w,\s]*+)\])?(?:\s++version)?
    (?:\s*+(?:===?|[:=|])\s*+|\s++){_VERSION}
    (?:\s*+$|=\w|\s*+[(#|\\]|\s\s|\t|\s(?:pypi|/))""",
    re.IGNORECASE | re.VERBOSE,
)
_FROM_URL = re.compile(
    rf"[\s>]*+(?:\[pip3?\] |\+ )?{_NAME} @ \S*?(?:-{_VERSION}-[^/\s]*\.whl\S*)?$", re.I
)
# `pip show`, and `pip list --format json`.
_TWO_FIELDS = re.compile(rf'\bname"?: "?{_NAME}"?,?[\s>]++"?version"?: "?{_VERSION}', re.IGNORECASE)
_SPELLINGS = {"pytorch": "torch", "flashinfer": "flashinfer-python", "quack": "quack-kernels"}

_MISSING = (
    r"module '(?P<module>[\w.]++)' has no attribute '(?P<name>\w++)'",
    r"cannot import name '(?P<name>\w++)' from '(?P<module>[\w.]++)'",
    r"No module named '(?P<module>[\w.]++)'(?P<name>)",
)
# Python's last line of a traceback, after whatever a logger puts before it, or the DSL's own.
_ERROR = re.compile(
    r"(?<![\w.`'\"])(?:(?:\w++\.)*+[A-Z]\w*(?:Error|Exception|OutOfResources)(?::|$)|error\[\w++\]:).*"
)
_IS_SOURCE = re.compile(r"\b(?:except|raise|class)\s")
_FRAME = re.compile(r'File "[^"]*?-packages/(\w++)/')
# The first driver to support each version of CUDA.
_DRIVERS = {
    615: (13, 4), 610: (13, 3), 595: (13, 2), 590: (13, 1),
    580: (13, 0), 575: (12, 9), 570: (12, 8), 560: (12, 6), 555: (12, 5), 550: (12, 4),
    545: (12, 3), 535: (12, 2), 530: (12, 1), 525: (12, 0), 0: (11, 8),
}  # fmt: skip
_LONGEST_LINE = 1000


class Listed(NamedTuple):
    """One line of a package list."""

    name: str
    # None where it comes from a URL that shows none.
    version: Version | None
    location: Location
    extras: str = ""

    @property
    def release(self) -> str | None:
        return self.version.public if self.version else None


class MissingName(NamedTuple):
    """A dotted name that a traceback could not find."""

    name: str
    location: Location
    # The top module of the installed code that asked for it, where the traceback shows that.
    user: str


class Paste(NamedTuple):
    """The packages, GPUs and driver that a report names."""

    path: str
    lines: list[str]
    # Every entry, in order. A package may have several.
    listed: list[Listed]
    missing: list[MissingName]
    targets: list[str]
    machine: str
    # The newest CUDA that the driver supports, where the report tells.
    driver_cuda: tuple[int, int] | None

    @property
    def errors(self) -> list[tuple[str, Location]]:
        """Each exception that the report quotes, once, with its first line."""
        found: dict[str, Location] = {}
        for number, line in enumerate(self.lines, 1):
            match = _ERROR.search(line[:_LONGEST_LINE].rstrip())
            if match and not _IS_SOURCE.search(line, 0, match.start()) and match[0] not in found:
                found[match[0]] = _place(self.path, self.lines, number, match[0])
        return list(found.items())

    def find(self, text: str) -> Location | None:
        found = (n for n, line in enumerate(self.lines, 1) if text in line)
        return next((_place(self.path, self.lines, number, text) for number in found), None)


def read_paste(text: str, path: str, is_wanted: Callable[[str], bool]) -> Paste:
    """`is_wanted` picks the packages that are of interest, by their normalised names."""
    text = re.sub(r"\x1b\[[\d;]*m|<[/]?(?:code|pre|b)>", "", text).replace("\xa0", " ")
    lines = re.split(r"\r\n?|\n", text)
    listed = [each for each in _listed(path, lines) if is_wanted(each.name)]
    machine = "aarch64" if text.count("aarch64") > text.count("x86_64") else "x86_64"
    driver = _driver_cuda(lines, listed)
    return Paste(path, lines, listed, _missing(path, lines), _targets(lines), machine, driver)


def _place(path: str, lines: list[str], number: int, text: str) -> Location:
    line = lines[number - 1][:_LONGEST_LINE]
    start = line.find(text) + 1
    return Location(path, number, start or 1, start and start + len(text), masked(line))


def _listed(path: str, lines: list[str]) -> Iterator[Listed]:
    matches = sorted(_matches(lines), key=lambda pair: pair[0])
    fields = [(n, m.groupdict(), canonicalize_name(m["name"])) for n, m in matches]
    # uv shows a change as `- old` and `+ new`, and conda's view of pip's packages can be stale.
    added = {name for _, each, name in fields if each.get("sign") == "+ "}
    by_pip = {name for _, each, name in fields if each.get("tool") != "conda"}
    for number, each, name in fields:
        if (each.get("sign") == "- " and name in added) or (
            each.get("tool") == "conda" and name in by_pip
        ):
            continue
        with suppress(InvalidVersion):
            version = Version(each["version"].rstrip(".")) if each["version"] else None
            location = _place(path, lines, number, each["version"] or each["name"])
            yield Listed(_SPELLINGS.get(name, name), version, location, each.get("extras") or "")


def _matches(lines: list[str]) -> Iterator[tuple[int, re.Match[str]]]:
    for number, line in enumerate(lines, 1):
        following = lines[number][:_LONGEST_LINE] if number < len(lines) else ""
        pairs = _TWO_FIELDS.finditer(f"{line}\n{following}")
        yield from ((number, match) for match in pairs if match.start() < len(line))
        plain = re.sub(r"`|\*\*", "", line[:_LONGEST_LINE]).replace("%2B", "+").rstrip()
        if from_url := _FROM_URL.match(plain):
            yield number, from_url
        # Several may share a line, if it starts with one.
        parts = re.split(r"[,;] (?![^(]*\))| [/+] (?<=\S . )", plain)
        if _ENTRY.match(parts[0]):
            yield from ((number, match) for match in map(_ENTRY.match, parts) if match)


def _missing(path: str, lines: list[str]) -> list[MissingName]:
    found: dict[str, MissingName] = {}
    user = ""
    for number, line in enumerate(lines, 1):
        if 'File "' in line:
            frame = _FRAME.search(line[:_LONGEST_LINE])
            user = frame[1] if frame else ""
        for match in filter(None, (re.search(pattern, line) for pattern in _MISSING)):
            name = f"{match['module']}.{match['name']}".rstrip(".")
            # An issue's title often quotes the error before the traceback does.
            if name not in found or (user and not found[name].user):
                found[name] = MissingName(name, _place(path, lines, number, match[0]), user)
    return list(found.values())


def _targets(lines: list[str]) -> list[str]:
    words: list[str] = []
    for line in (line[:_LONGEST_LINE].replace("*", "") for line in lines):
        words += re.findall(r"(?i)compute capability\s*:\s*(\d+\.\d)", line)
        if gpu := re.search(
            r"(?i)(?:\bGPUs?\b[^:]{0,30}|Product Name *+):(.*)|\| +\d+ +NVIDIA (.*)", line
        ):
            # A product's name has up to three words, and a bare number is none.
            parts = re.findall(r"[A-Za-z0-9]+", gpu[1] or gpu[2] or "")
            names = ("".join(parts[i : i + n]) for i in range(len(parts)) for n in (1, 2, 3))
            words += (name for name in names if name[0].isalpha())
    targets = set()
    for word in set(words):
        with suppress(InputError):
            targets.add(parse_target(word))
    return sorted(targets)


def _driver_cuda(lines: list[str], listed: list[Listed]) -> tuple[int, int] | None:
    text = "\n".join(lines)
    # Newer drivers' nvidia-smi says "KMD Version" and "CUDA UMD Version".
    banner = r"(?:Driver Version: [\d.]++ ++CUDA|CUDA UMD) Version *+: (\d\d)\.(\d)"
    if told := re.search(banner, text):
        return int(told[1]), int(told[2])
    driver = re.search(r"(?i)(?:driver|KMD) version *+: *+(\d{3})\.", text)
    if not driver:
        return None
    cuda = next(cuda for first, cuda in _DRIVERS.items() if int(driver[1]) >= first)
    # A container may bring a newer driver library of its own, and then torch finds the GPU.
    builds = (each.version.local or "" for each in listed if each.name == "torch" and each.version)
    is_available = re.search(r"CUDA available *+: True", text)
    return max(cuda, (13, 0)) if is_available and any("cu13" in b for b in builds) else cuda
