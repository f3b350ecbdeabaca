"""What pytest collected, kept so that a later worker need not import every test file again.

pinsync takes the file from the worker's folder. It puts it into that of a later worker only if
nothing that the collection depended on has changed.
"""

import json
from pathlib import Path
from typing import Any

_FILE = Path("collection.json")


def recall(root: Path) -> dict[str, Any] | None:
    if not _FILE.exists():
        return None
    listed: dict[str, Any] = json.loads(_FILE.read_bytes())
    for test in listed["tests"].values():
        test[0] = str(root / test[0])
    return listed


def keep(listed: dict[str, Any], root: Path) -> None:
    """With paths from the root, since the later worker may be in another checkout."""
    tests = {}
    for name, (file, function, sets) in listed["tests"].items():
        # A file that could not be collected may only have met trouble on this machine.
        if function is None or not Path(file).is_relative_to(root):
            return
        tests[name] = [str(Path(file).relative_to(root)), function, sets]
    _FILE.write_text(json.dumps(listed | {"tests": tests}))
