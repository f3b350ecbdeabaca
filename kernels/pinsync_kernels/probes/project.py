"""A probe in the user's repository: one of its functions, or a selection of its tests."""

import inspect
import os
import sys
from collections.abc import Callable, Sequence
from functools import partial
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path

from pinsync_kernels.api import Case, Context, Probe, Trial
from pinsync_kernels.harness.blame import Inconclusive

MODULE_NAME = "pinsync_project_probe"


def load(name: str, root: Path, function: str | None, pytest: Sequence[str]) -> Probe:
    """Runs none of the repository's code: that waits for the case's own process."""
    root = root.resolve()
    if function:
        file, _, function_name = function.rpartition(":")
        return Probe(name, [Case(function_name, partial(_call, root, file, function_name))])
    return Probe(name, [Case("tests", partial(_select, root, pytest))], preload=["pytest"])


def _enter(root: Path) -> None:
    sys.dont_write_bytecode = True
    os.chdir(root)


def _call(root: Path, file: str, name: str, context: Context) -> Trial:
    _enter(root)
    function = _find(root, file, name)
    result = function(context) if inspect.signature(function).parameters else function()
    return result if isinstance(result, Trial) else Trial(launch=lambda: ())


def _find(root: Path, file: str, name: str) -> Callable[..., object]:
    path = root / file
    spec = spec_from_file_location(MODULE_NAME, path)
    if not (path.is_file() and spec and spec.loader):
        raise Inconclusive(f"there is no Python file {file}")
    # As for a script, the files beside it can be imported.
    sys.path.append(str(path.parent))
    # The DSL looks a kernel's module up by name to read its source.
    module = sys.modules[MODULE_NAME] = module_from_spec(spec)
    spec.loader.exec_module(module)
    function: Callable[..., object] | None = getattr(module, name, None)
    if not callable(function):
        raise Inconclusive(f"{file} has no function {name}")
    return function


def _select(root: Path, selection: Sequence[str], context: Context) -> Trial:
    from pinsync_kernels.probes.project_tests import run_tests

    _enter(root)
    return Trial(partial(run_tests, selection, context.launches), checks_itself=True)
