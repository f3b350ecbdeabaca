"""Tables of names for releases that pinsync does not know, made by importing them."""

import json
import os
import sys
import tempfile
from collections.abc import Iterable
from pathlib import Path

from pinsync.judge.missing_names import unjudged
from pinsync.knowledge.names import PACKAGE_OF, NameTables
from pinsync.knowledge.names_table import Namespaces
from pinsync.model.errors import MachineError
from pinsync.model.platform import Interpreter
from pinsync.model.text import one_line
from pinsync.repository.code.scan import Code
from pinsync.system import process
from pinsync.verify.environments import ensure_environment
from pinsync.verify.executor import Task

_TIME_LIMIT = 900


def learn_names(code: Code, tasks: Iterable[Task], base: Interpreter) -> None:
    """Leaves a table in the cache for each release whose names the code uses, if it has none."""
    tried = set()
    for task in tasks:
        versions = task.conditions.versions
        for package in unjudged(versions, code):
            if (package, versions[package]) not in tried:
                tried.add((package, versions[package]))
                _learn(code.tables, package, task, base)


def _learn(tables: NameTables, package: str, task: Task, base: Interpreter) -> None:
    root = next(root for root in PACKAGE_OF if PACKAGE_OF[root] == package)
    version = task.conditions.versions[package]
    print(f"Listing the names of {package} {version}", file=sys.stderr)
    try:
        environment = ensure_environment(task.wheels or (), base.executable, tables.cache)
        tables.learn(root, version, census(root, environment, base, task.kernels, tables.cache))
    except MachineError as error:
        # The probes say whose fault that is.
        print(f"pinsync: note: {one_line(str(error))}", file=sys.stderr)


def census(
    module: str, environment: Path, base: Interpreter, kernels: Path, cache: Path
) -> Namespaces:
    """Imports all of `module`. `kernels` is the folder that holds pinsync_kernels."""
    variables = {
        **{name: os.environ[name] for name in ("PATH", "LD_LIBRARY_PATH") if name in os.environ},
        "PYTHONPATH": str(kernels),
        "PYTHONPYCACHEPREFIX": str(cache / "bytecode"),
        # With a target given, no module asks a driver for one.
        "CUTE_DSL_ARCH": "sm_100a",
        "QUACK_ARCH": "sm_100",
        "CUDA_VISIBLE_DEVICES": "",
    }
    with tempfile.TemporaryDirectory() as scratch:
        output = Path(scratch, "names.json")
        command: list[str | Path] = [base.executable, "-S", "-P", "-m", "pinsync_kernels.census"]
        done = process.run(
            [*command, module, output, environment, *base.site_directories],
            cwd=Path(scratch),
            env=variables | {"HOME": scratch, "TMPDIR": scratch},
            timeout=_TIME_LIMIT,
        )
        said = done.stderr.decode(errors="replace").strip()
        process.trace(said)
        if not output.exists():
            raise MachineError(f"{module} does not import: {said.rpartition(chr(10))[2]}")
        found: Namespaces = json.loads(output.read_bytes())
    return found
