"""The releases that uv picks.

Where several sets of releases fit, the one that uv takes depends on the order of its conflicts, so
only uv can say. The solver then tries those releases first, and explains any failure itself.
"""

import re
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

from packaging.version import Version
from uv import find_uv_bin

from pinsync.index.catalog import Catalog
from pinsync.model.errors import MachineError
from pinsync.solve.model import Problem
from pinsync.solve.uv_index import ProblemAsIndex, served
from pinsync.system import process

_PIN = re.compile(r"^([\w.-]+)==(\S+)", re.MULTILINE)
_NO_SOLUTION = 1


def as_uv_prefers(problem: Problem, catalog: Catalog) -> Problem:
    index = ProblemAsIndex(problem, catalog)
    try:
        with served(index) as urls:
            picks = _compile(index, urls)
            while index.has_missed_an_extra():
                picks = _compile(index, urls)
    finally:
        index.scout.is_recalled = True
    return replace(problem, preferred=picks)


def _compile(index: ProblemAsIndex, urls: list[str]) -> dict[str, Version]:
    """Empty where uv finds no solution."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "needs.in").write_text(index.requirements())
        Path(folder, "limits.in").write_text(index.constraints())
        command = [
            *(find_uv_bin(), "pip", "compile", "needs.in", "--constraints", "limits.in"),
            *("--no-config", "--no-cache", "--no-build", "--no-header", "--no-annotate"),
            *("--python", sys.executable, "--index-strategy", "unsafe-first-match"),
            *(f"--index={url}" for url in urls[:-1]),
            f"--default-index={urls[-1]}",
        ]
        done = process.run(command, cwd=Path(folder), env=_without_settings())
    index.raise_any_error()
    if done.returncode not in (0, _NO_SOLUTION):
        raise MachineError(f"uv could not resolve: {done.stderr.decode(errors='replace')}")
    return {name: Version(version) for name, version in _PIN.findall(done.stdout.decode())}


def _without_settings() -> dict[str, str]:
    """The catalog has applied uv's settings and the proxy already."""
    variables = {
        name: value
        for name, value in process.variables_without_uv().items()
        if not name.upper().endswith("_PROXY")
    }
    # The catalog gives up on a slow index by its own limits.
    return variables | {"UV_HTTP_TIMEOUT": "3600"}
