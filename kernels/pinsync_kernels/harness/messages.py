"""Shortens an exception to a few lines that can be stored: no colours and no local paths."""

import re
import sys
import traceback
from pathlib import Path

COLOUR = re.compile(r"\x1b\[[0-9;]*[A-Za-z]")
ABSOLUTE_PATH = re.compile(r"(?<![\w.:/)\]])/(?:[\w.+@~-]+/)+[\w.+@~-]+")
ADDRESS = re.compile(r" at 0x[0-9a-f]+")
MOST_LINES = 3
MOST_CHARACTERS = 500


def describe(error: BaseException) -> str:
    # The DSL's errors keep their bare message beside a page of excerpts and advice.
    message = COLOUR.sub("", str(getattr(error, "message", None) or error))
    lines = [line.strip() for line in message.splitlines() if line.strip()]
    text = ABSOLUTE_PATH.sub(lambda path: _portable(path[0]), " ".join(lines[:MOST_LINES]))
    text = ADDRESS.sub("", text)[:MOST_CHARACTERS]
    if type(error).__module__ == "pinsync_kernels.harness.blame":
        return text
    code = getattr(error, "code", None)
    kind = code if isinstance(code, str) and code.isupper() else type(error).__name__
    return " ".join(filter(None, [f"{kind}:" if text else kind, text, _place(error)]))


def _place(error: BaseException) -> str:
    """The kernel's line if the compiler names one, else the line that raised."""
    file, line = getattr(error, "filename", None), getattr(error, "line", None)
    if not (file and line):
        frames = traceback.extract_tb(error.__traceback__)
        in_files = [frame for frame in frames if not frame.filename.startswith("<")]
        if not in_files:
            return ""
        file, line = in_files[-1].filename, in_files[-1].lineno
    return f"({_portable(file)}:{line})"


def _portable(path: str) -> str:
    """Relative to the folder that it is imported from, or else the bare name."""
    file = Path(path)
    folders = [folder for folder in sys.path if folder and file.is_relative_to(folder)]
    return str(file.relative_to(max(folders, key=len))) if folders else file.name
