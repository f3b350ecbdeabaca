"""Shortens an exception to one line that can be stored: no colours and no local paths."""

import functools
import re
import sys
import traceback
from pathlib import Path

from pinsync_kernels.compiler_modules import COMPILER_MODULES
from pinsync_kernels.harness import source
from pinsync_kernels.inputs import READ

DECORATION = re.compile(r"\x1b\[[0-9;]*[A-Za-z]|\N{ICE CUBE}| at 0x[0-9a-f]+")
ABSOLUTE_PATH = re.compile(r"(?<![\w.:/)\]])/(?:[\w.+@~-]+/)+[\w.+@~-]+")
_LIBRARIES = "|".join((*COMPILER_MODULES, "tvm_ffi", "torch", "_pytest", "pluggy", "importlib"))
# Frames that say nothing about where a kernel is at fault.
MACHINERY = re.compile(
    rf"^<|/({_LIBRARIES})/|/lib/python[\d.]+/\w+\.py$"
    r"|\.p(yx|xi)$|/pinsync_kernels/(harness|compilers|simulated_gpu|inputs)/"
)
# A blank line, or a part of a quoted piece of source.
EXCERPT = re.compile(r"\s*($|--> |in function `|>?\s*\d*\s*\|)")
MOST_LINES = 3
MOST_CHARACTERS = 400


class Explained(Exception):
    """Its message is complete, and needs no type or place."""


def describe(error: BaseException, place: str = "") -> str:
    """`place` is for an error whose traceback lies wholly in the machinery."""
    text = without_local_paths(gist(error))[:MOST_CHARACTERS]
    if isinstance(error, Explained):
        return text
    code = getattr(error, "code", None)
    kind = code if isinstance(code, str) and code.isupper() else type(error).__name__
    place = _place(error) or place
    where = f"({place})" if place else ""
    return " ".join(filter(None, [f"{kind}:" if text else kind, text, where]))


def without_local_paths(text: str) -> str:
    return ABSOLUTE_PATH.sub(lambda path: portable(path[0]), text)


def gist(error: BaseException) -> str:
    """The first lines of the message."""
    text = str(error)
    if hasattr(error, "suggestion") and hasattr(error, "message"):
        # The DSL's errors keep their bare message beside a page of excerpts and advice.
        text = f"{error.message}\n{getattr(error, 'cause', None) or ''}"
    lines = [line for line in DECORATION.sub("", text).splitlines() if not EXCERPT.match(line)]
    return " ".join(" ".join(lines[:MOST_LINES]).split())


@functools.cache
def is_machinery(file: str) -> bool:
    """A repository may have a folder of its own that is named after a compiler."""
    return bool(MACHINERY.search(file)) and not READ.owns(file)


def place_of_caller() -> str:
    """The innermost line that is running outside the machinery."""
    for frame in source.callers(sys._getframe()):
        if not is_machinery(frame.f_code.co_filename):
            return f"{portable(frame.f_code.co_filename)}:{frame.f_lineno}"
    return ""


def _place(error: BaseException) -> str:
    """The kernel's line if the compiler names one, else the last line outside the machinery."""
    frames = traceback.extract_tb(error.__traceback__)
    places = [(frame.filename, frame.lineno) for frame in frames]
    places.append((str(getattr(error, "filename", "")), getattr(error, "line", None)))
    for file, line in reversed(places):
        if line and not is_machinery(file):
            return f"{portable(file)}:{line}"
    return ""


def portable(path: str) -> str:
    """Relative to the folder that it is imported from, or else the bare name."""
    file = Path(path)
    folders = [folder for folder in sys.path if folder and file.is_relative_to(folder)]
    return str(file.relative_to(max(folders, key=len))) if folders else file.name
