"""Finding a repository's settings. Most repositories have none, and pay only for this module."""

from pathlib import Path

from pinsync.errors import InputError
from pinsync.settings.model import Settings

OWN_FILE = "pinsync.toml"
PYPROJECT = "pyproject.toml"

_MAX_BYTES = 16 * 1024 * 1024


def load_settings(root: Path) -> Settings:
    """The settings in the folder's pinsync.toml, or in `[tool.pinsync]` of its pyproject.toml."""
    own, pyproject = _read(root, OWN_FILE), _read(root, PYPROJECT)
    if not own and "pinsync" not in pyproject:
        return Settings()

    from pinsync.settings.parse import parse_settings
    from pinsync.settings.value import Value

    embedded = Value.parse(PYPROJECT, pyproject).find("tool", "pinsync")
    if own and embedded:
        raise embedded.error(f"{OWN_FILE} holds settings too; keep them in one of the two files")
    table = Value.parse(OWN_FILE, own) if own else embedded
    return parse_settings(table, root) if table else Settings()


def _read(root: Path, name: str) -> str:
    file = root / name
    if not file.is_file():
        return ""
    if file.stat().st_size > _MAX_BYTES:
        raise InputError(f"this file is larger than the limit of {_MAX_BYTES >> 20} MB", name)
    try:
        return file.read_bytes().decode("utf-8-sig")
    except UnicodeDecodeError:
        raise InputError("this file is not UTF-8; save it as UTF-8", name) from None
