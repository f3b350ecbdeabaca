"""Where the knowledge that comes with pinsync lies."""

from pathlib import Path

_PACKAGE = Path(__file__).parents[1]

# A wheel holds the folder inside the package; a checkout has it beside the package.
SHIPPED = (_PACKAGE if (_PACKAGE / "constraints").is_dir() else _PACKAGE.parent) / "constraints"
