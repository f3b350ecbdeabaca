"""What a checkout lacks until it is built: its extensions and its submodules."""

import dataclasses
import re
from pathlib import Path

from pinsync_kernels.outcome import Outcome

_EXTENSION = re.compile(r"""Extension\(\s*(?:name\s*=\s*)?f?["']([\w.{}]+)["']""")
_SUBMODULE = re.compile(r"^\s*path\s*=\s*(.+?)\s*$", re.MULTILINE)
_SOMETHING_MISSING = re.compile(r"ModuleNotFoundError|ImportError|FileNotFoundError")


class Unbuilt:
    """Read before any case runs, so that no case depends on these files."""

    def __init__(self, root: Path) -> None:
        scripts = [root / "setup.py", *root.glob("*/setup.py")]
        names = [name for script in scripts for name in _EXTENSION.findall(_text(script))]
        self.extensions = list(map(_pattern, names))
        folders = _SUBMODULE.findall(_text(root / ".gitmodules"))
        self._empty_submodules = [each for each in folders if not any((root / each).glob("*"))]

    def explain(self, outcome: Outcome) -> Outcome:
        error = outcome.error or ""
        is_missing_something = outcome.verdict == "inconclusive" and _SOMETHING_MISSING.search(
            error
        )
        if not (is_missing_something and self._empty_submodules):
            return outcome
        advice = (
            f"the submodule {', '.join(self._empty_submodules)} is not checked out: "
            "run `git submodule update --init`"
        )
        return dataclasses.replace(outcome, error=f"{error}; {advice}")


def _pattern(name: str) -> re.Pattern[str]:
    """A field of an f-string stands for any part of a name."""
    return re.compile(r"\w+".join(map(re.escape, re.split(r"\{.*?\}", name))))


def _text(file: Path) -> str:
    return file.read_text(encoding="utf-8", errors="replace") if file.is_file() else ""
