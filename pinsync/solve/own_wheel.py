"""pinsync's own wheel, put together again from its files, since no index has it."""

import base64
import hashlib
import io
import tomllib
import zipfile
from collections.abc import Iterator
from importlib import metadata
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

from pinsync import __version__
from pinsync.model.errors import MachineError
from pinsync.model.shipped import SHIPPED

FILENAME = f"pinsync-{__version__}-py3-none-any.whl"

_PACKAGE = Path(__file__).parents[1]
_INFO = f"pinsync-{__version__}.dist-info"
_WHEEL = "Wheel-Version: 1.0\nGenerator: pinsync\nRoot-Is-Purelib: true\nTag: py3-none-any\n"


class Declared(NamedTuple):
    """What pinsync itself needs."""

    requires_python: str
    requires: list[str]
    extras: list[str]
    # Each command, with the function that it starts.
    scripts: dict[str, str]


def declared() -> Declared:
    """In a checkout, pyproject.toml may be newer than what was installed from it."""
    if SHIPPED.parent == _PACKAGE:
        distribution = metadata.distribution("pinsync")
        installed, scripts = distribution.metadata, distribution.entry_points
        return Declared(
            installed["Requires-Python"],
            installed.get_all("Requires-Dist", []),
            installed.get_all("Provides-Extra", []),
            {each.name: each.value for each in scripts.select(group="console_scripts")},
        )
    manifest = _PACKAGE.parent / "pyproject.toml"
    project = tomllib.loads(manifest.read_bytes().decode("utf-8-sig"))["project"]
    extras = project.get("optional-dependencies", {})
    optional = [_in_extra(line, extra) for extra, lines in extras.items() for line in lines]
    requires = project["dependencies"] + optional
    return Declared(project["requires-python"], requires, list(extras), project["scripts"])


def _in_extra(line: str, extra: str) -> str:
    requirement, _, marker = line.partition(";")
    return f"{requirement}; {f'({marker.strip()}) and ' if marker else ''}extra == '{extra}'"


def build() -> bytes:
    """The same files give the same bytes."""
    members = dict(sorted(_sources()))
    facts = declared()
    scripts = "".join(f"{name} = {function}\n" for name, function in facts.scripts.items())
    members[f"{_INFO}/METADATA"] = _metadata(facts).encode()
    members[f"{_INFO}/WHEEL"] = _WHEEL.encode()
    members[f"{_INFO}/entry_points.txt"] = f"[console_scripts]\n{scripts}".encode()
    rows = [f"{name},sha256={_digest(data)},{len(data)}\n" for name, data in members.items()]
    members[f"{_INFO}/RECORD"] = "".join([*rows, f"{_INFO}/RECORD,,\n"]).encode()
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, data in members.items():
            entry = zipfile.ZipInfo(name)
            entry.external_attr = 0o100644 << 16
            archive.writestr(entry, data, zipfile.ZIP_DEFLATED)
    return buffer.getvalue()


def _sources() -> Iterator[tuple[str, bytes]]:
    kernels = find_spec("pinsync_kernels")
    if kernels is None or kernels.origin is None:
        raise MachineError("pinsync_kernels is missing; install pinsync again")
    folders = {
        "pinsync": _PACKAGE,
        "pinsync/constraints": SHIPPED,
        "pinsync_kernels": Path(kernels.origin).parent,
    }
    for prefix, folder in folders.items():
        for path in folder.rglob("*"):
            inner = path.relative_to(folder)
            is_litter = any(part == "__pycache__" or part[0] == "." for part in inner.parts)
            if path.is_file() and not is_litter:
                yield f"{prefix}/{inner.as_posix()}", path.read_bytes()


def _metadata(facts: Declared) -> str:
    lines = [
        "Metadata-Version: 2.1",
        "Name: pinsync",
        f"Version: {__version__}",
        f"Requires-Python: {facts.requires_python}",
        *(f"Provides-Extra: {extra}" for extra in facts.extras),
        *(f"Requires-Dist: {line}" for line in facts.requires),
    ]
    return "\n".join(lines) + "\n"


def _digest(data: bytes) -> str:
    return base64.urlsafe_b64encode(hashlib.sha256(data).digest()).rstrip(b"=").decode()
