"""The shell command around a place in a script, and what it does."""

import re
from itertools import takewhile
from typing import NamedTuple

from pinsync.repository.manifests.scripts.options import Options
from pinsync.repository.manifests.text import Text

_INSTALLS = re.compile(
    r"(?i:pip)\S*(?:\s+-\S+)*\s+(?:install|download|wheel|sync)\b|\b(?:uv|poetry|pdm) add\b"
    r"|\b(?:uv run|uvx)\s(?:.*\s)?--with\s"
    r"|\$\{?\w*(?<!UN)INSTALL\w*(?:\[@\])?\}?[\"']?\s"
)
_ONLY_READS = re.compile(
    r"\b(?:sed|[ef]?grep|rg|awk|perl|uninstall)\s|(?:^|if|while|!)\s*\[\[?\s|\b(?:case|assert)\s"
)
_PROSE = re.compile(r"\b(?:echo|printf|print)\b|^[\s-]*(?:name|description|label|title):")
_WRITES = re.compile(r"""["'\s]>>?\s*["']?[\w$./]|\|\s*(?:tee|xargs|sh|bash)\b""")
_END = re.compile(r"&&|;\s|(?<![\\\r])[\r\n]|(?<!\\)\r")
_LONGEST = 2000
_SEPARATOR = re.compile(
    r"""(?P<script>(?:sh[ ]-\w*c|^\s*-|(?:run|command):)[ ]+["'])  # opens a quoted script
    |"[^"]*"|'[^']*'|["'].*  # other quotes hide what is in them
    |(?P<end>&&|[;|])""",
    re.VERBOSE,
)


class Command(NamedTuple):
    """Its text before and after the place, with continued lines joined."""

    before: str
    after: str
    # The offset of its end, which is the same from every place in it.
    position: int

    @property
    def installs(self) -> bool:
        return _INSTALLS.search(self.before) is not None

    @property
    def only_reads(self) -> bool:
        """Whether it searches, tests or removes, and so installs nothing that it names."""
        install = _INSTALLS.search(self.before)
        return _ONLY_READS.search(self.before, install.end() if install else 0) is not None

    @property
    def is_prose(self) -> bool:
        return bool(_PROSE.search(self.before)) and not _WRITES.search(self.after)

    @property
    def skips_dependencies(self) -> bool:
        return "--no-deps" in self.before or "--no-deps" in self.after

    @property
    def options(self) -> Options:
        install = _INSTALLS.search(self.before)
        # After `uv run`, options may as well be those of the program that it runs.
        if install is None or install[0].startswith(("uv run", "uvx")):
            return Options("", is_uv=False)
        is_uv = re.search(r"(?i)(?<![a-z])uv(?![a-z])", self.before[: install.end()]) is not None
        return Options(self.before[install.end() :] + self.after, is_uv=is_uv)

    @property
    def is_at_argument(self) -> bool:
        """Whether a bare name here is a package, and not an option's value or a folder."""
        option = r"\s(?:-[efrctP]|--(?:no|only)-binary|--[\w-]*-package|--target|--editable)\s+$"
        starts_word = self.before.endswith((" ", "\t", '"', "'"))
        return starts_word and not re.search(option, self.before.rstrip("\"'"))


def command_at(text: Text, offset: int) -> Command:
    *earlier, last = f"{text.content[max(offset - _LONGEST, 0) : offset]} ".splitlines()
    # Docker drops comment lines before it joins the others.
    code = (line.rstrip() for line in reversed(earlier) if not line.lstrip().startswith("#"))
    joined = [line[:-1] for line in takewhile(lambda line: line.endswith("\\"), code)]
    before = " ".join([*reversed(joined), last[:-1]])
    start = position = 0
    while token := _SEPARATOR.search(before, position):
        position = token.end()
        if token["end"] or token["script"]:
            start = position
    rest = text.content[offset : offset + _LONGEST]
    after = _END.split(rest, maxsplit=1)[0]
    return Command(before[start:], re.sub(r"\\\r?\n", " ", after), offset + len(after))
