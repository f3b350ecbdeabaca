"""Run as a script by another interpreter, to print its markers, tags and packages as JSON.

That interpreter may be older than ours and may lack `packaging`, so ours is lent to it by path.
"""

import importlib.util
import json
import site
import sys
from collections.abc import Iterator
from pathlib import Path


def _borrow_packaging(init_file: str) -> None:
    spec = importlib.util.spec_from_file_location("packaging", init_file)
    assert spec
    sys.modules["packaging"] = importlib.util.module_from_spec(spec)


def _distributions(folder: Path) -> Iterator[tuple[str, str]]:
    # The folder's name is enough, and far quicker than parsing each METADATA.
    for info in folder.glob("*-*.dist-info"):
        name, _, version = info.stem.rpartition("-")
        yield name, version
    for info in folder.glob("*.egg-info"):
        from importlib.metadata import Distribution

        metadata = Distribution.at(info).metadata
        if metadata and "Name" in metadata and "Version" in metadata:
            yield metadata["Name"], metadata["Version"]


def main() -> None:
    _borrow_packaging(sys.argv[1])
    from packaging.markers import default_environment
    from packaging.tags import sys_tags

    found = {entry: list(_distributions(Path(entry))) for entry in sys.path if Path(entry).is_dir()}
    sites = {*site.getsitepackages(), site.getusersitepackages()}
    description = {
        "markers": default_environment(),
        "tags": [str(tag) for tag in sys_tags()],
        "sites": {entry: names for entry, names in found.items() if names or entry in sites},
    }
    # Start-up hooks may have printed, so the answer gets a line of its own.
    print("\n" + json.dumps(description))


if __name__ == "__main__":
    # This file's neighbours must not shadow the standard library.
    sys.path[:] = [entry for entry in sys.path if Path(entry) != Path(__file__).resolve().parent]
    main()
