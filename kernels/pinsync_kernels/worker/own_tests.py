"""Makes a case of each test that a repository selects. Listing them takes a process of its own."""

import inspect
import json
import sys
from functools import partial
from importlib.machinery import ModuleSpec
from pathlib import Path
from typing import Any

from pinsync_kernels.api import Case, Context, Probe, Trial
from pinsync_kernels.harness import ledger
from pinsync_kernels.inputs import READ
from pinsync_kernels.outcome import Outcome
from pinsync_kernels.probes.project import enter
from pinsync_kernels.probes.project_tests import OneTest
from pinsync_kernels.probes.pytest_session import Lister, Selection, Test, run_pytest
from pinsync_kernels.worker import collection
from pinsync_kernels.worker.supervisor import Isolate


def load(name: str, selection: Selection, context: Context, isolate: Isolate) -> Probe:
    listed = collection.recall(selection.root)
    notes: dict[str, str] = {}
    if listed is None:
        listed, notes = _collect(selection, context, isolate)
    if not listed.get("tests"):
        # This case meets the same trouble, and is judged by it.
        return Probe(name, [case_for("tests", selection, Test(), context)], inputs=notes)
    cases = [
        case_for(case, selection, Test(file, function, frozenset(sets)), context)
        for case, (file, function, sets) in listed["tests"].items()
    ]
    if context.launches:
        # An import could start CUDA, which does not survive a fork.
        return Probe(name, cases, inputs=notes)
    # A case finds these imported already, so it does not look for them among the tests.
    for path in listed["searches"]:
        READ.add("import", path)
    return Probe(name, cases, listed["modules"], inputs=notes)


def _collect(
    selection: Selection, context: Context, isolate: Isolate
) -> tuple[dict[str, Any], dict[str, str]]:
    """What was listed, and the notes on what that took from the checkout."""
    scratch = Path("listing").absolute()
    scratch.mkdir()
    answer = scratch / "tests.json"
    outcome = isolate(partial(_list, selection, context, answer), scratch)
    listed = json.loads(answer.read_bytes()) if outcome.verdict == "compiled" else {}
    if listed.get("tests"):
        listed["searches"] = _vain_searches(set(listed["modules"]), outcome.inputs)
        collection.keep(listed, selection.root)
    return listed, outcome.inputs


def _vain_searches(modules: set[str], notes: dict[str, str]) -> list[str]:
    """Where in the checkout these modules were looked for, before they were found elsewhere."""
    paths = []
    for key, seen in notes.items():
        kind, _, path = key.partition(":")
        if kind == "import" and not seen and path.rpartition("/")[2] in modules:
            paths.append(path)
    return paths


def case_for(name: str, selection: Selection, test: Test, context: Context) -> Case:
    plugin = OneTest(selection, test, context)

    def build(_context: Context) -> Trial:
        enter(selection.root)
        return Trial(plugin.run, checks_itself=True)

    return Case(name, build, annotate=plugin.annotate, is_test=True)


def _list(selection: Selection, context: Context, answer: Path) -> Outcome:
    ledger.open_ledger(context.target)
    enter(selection.root)
    lister, before = Lister(selection.root), set(sys.modules)
    code = run_pytest(selection, context, lister)
    modules = [name for name in list(sys.modules) if name not in before and _is_foreign(name)]
    listed = {"tests": lister.tests, "modules": modules}
    answer.write_text(json.dumps(listed))
    return Outcome("compiled" if code in (0, 1) else "inconclusive")


def _is_foreign(module: str) -> bool:
    # A lazy module answers an ordinary look-up by importing more.
    spec = inspect.getattr_static(sys.modules[module], "__spec__", None)
    return isinstance(spec, ModuleSpec) and spec.has_location and not READ.owns(str(spec.origin))
