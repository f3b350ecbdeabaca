"""What a file says to pytest. The same file may hold the pins, which are no input."""

import re
import tomllib
from pathlib import Path

_SHARED_INI_FILES = ("setup.cfg", "tox.ini")
_SECTION = re.compile(r"^\[(?:tool:)?pytest\].*?(?=^\[|\Z)", re.MULTILINE | re.DOTALL)


def pytest_settings(file: Path) -> str:
    """Without comments, and empty if it says nothing."""
    text = file.read_text(encoding="utf-8-sig", errors="replace")
    if file.name == "pyproject.toml":
        try:
            return str(tomllib.loads(text).get("tool", {}).get("pytest", ""))
        except (tomllib.TOMLDecodeError, AttributeError):
            return text
    is_shared = file.name in _SHARED_INI_FILES
    # Even an empty pytest.ini ends pytest's search.
    text = "".join(_SECTION.findall(text)) if is_shared else f"{file.name}\n{text}"
    lines = (line.rstrip() for line in text.splitlines())
    return "\n".join(line for line in lines if line and not line.lstrip().startswith(("#", ";")))
