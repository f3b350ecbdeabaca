"""Run by the audited interpreter under `-S -B`: prints its import path, markers and driver.

A normal start would execute the `import` lines of .pth files, and the DSL has one. This script
builds the same path and only reads them. It must run on any Python that the DSL supports.
"""

from __future__ import annotations

import ctypes
import json
import re
import site
import sys
from pathlib import Path

_ADD_SITE = re.compile(r"""addsitedir\(r?(["'])(.+?)\1""")
_sites: list[str] = []


def _add_site(folder: str, *_: object, **__: object) -> None:
    if folder in _sites or not Path(folder).is_dir():
        return
    _sites.append(folder)
    sys.path.append(folder)
    for file in sorted(filter(Path.is_file, Path(folder).glob("[!.]*.pth"))):
        for line in file.read_text("utf-8-sig", "replace").splitlines():
            if line.startswith(("import ", "import\t")):
                # How one environment is layered over another.
                for _quote, other in _ADD_SITE.findall(line):
                    _add_site(other)
            elif line.strip() and not line.startswith("#"):
                sys.path.append(str(Path(folder, line.rstrip())))


def _driver_cuda() -> tuple[int, int] | None:
    """Asked of the library, as the DSL does, so that a forward-compatibility package counts."""
    number = ctypes.c_int()
    try:
        failed = ctypes.CDLL("libcuda.so.1").cuDriverGetVersion(ctypes.byref(number))
    except (OSError, AttributeError):
        return None
    return None if failed or not number.value else (number.value // 1000, number.value % 1000 // 10)


def _main(packaging_home: str) -> None:
    sys.path.insert(0, packaging_home)
    from packaging.markers import default_environment

    markers = default_environment()
    sys.path.remove(packaging_home)
    if not getattr(sys.flags, "safe_path", False):
        sys.path.remove(str(Path(__file__).resolve().parent))
    vars(site).update(addsitedir=_add_site, execsitecustomize=bool, execusercustomize=bool)
    site.main()
    facts = {"path": sys.path, "sites": _sites, "markers": markers, "driver": _driver_cuda()}
    print(json.dumps(facts))


if __name__ == "__main__":
    _main(sys.argv[1])
