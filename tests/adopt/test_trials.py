"""`init --try-tests` and `verify --test`, with scripted results in place of a worker."""

import tomllib
from contextlib import nullcontext
from pathlib import Path
from types import SimpleNamespace

import pytest

from pinsync.adopt.named_tests import with_only_tests
from pinsync.cli import proving
from pinsync.evidence.model import CaseResult, Conditions
from pinsync.model.errors import InputError
from pinsync.repository.project import open_project
from pinsync.solve import selection
from pinsync.verify.executor import Listing, Task
from pinsync.verify.results import TaskReport
from tests.adopt.shapes import PINNED, calling, kernel

FILES = PINNED | {
    "norm.py": kernel("rms"),
    "gemm.py": kernel("gemm"),
    "tests/test_misc.py": calling("import json", test_hidden="json.dumps"),
    "tests/test_norm.py": calling("from norm import rms", test_bad="rms", test_good="rms"),
    "tests/test_gemm.py": calling("from gemm import gemm", test_gemm="gemm"),
}
RMS, GEMM = "norm.py:rms_kernel", "gemm.py:gemm_kernel"
SKIPPED = CaseResult("unsupported", error="skipped: too old", gap="skipped: too old")


def built(*definitions, gap=None):
    return CaseResult("compiled", definitions=definitions, gap=gap)


class ScriptedProver:
    """`script` goes by "test_name target", or by the name alone."""

    resolver = None

    def __init__(self):
        self.script, self.tried = {}, []
        self.timeout, self.seconds = 120, {}

    def tasks_of(self, candidate, probe):
        conditions = Conditions((), "cu13", probe.name, (*probe.targets, "")[0], "3.11", "2", "")
        return [Task("key", conditions, (), Path("kernels"), self.timeout, probe)]

    def explore(self, task, take):
        target, files = task.conditions.target, task.project_probe.pytest
        cases = {
            f"test/{path}::{line[4:-3]}": None
            for path in files
            for line in FILES[path].splitlines()
            if line.startswith("def test")
        }
        report = TaskReport(task, Listing(cases, ()))
        for case in task.to_run(report.listing):
            name = case.partition("::")[2]
            self.tried.append(f"{name} {target}")
            outcome = self.script.get(self.tried[-1]) or self.script.get(name)
            outcome = outcome or CaseResult("unsupported", error="it uses no kernel")
            seconds = self.seconds.get(name, 1.0)
            if not take(report.add(case, outcome, Path("log"), seconds), outcome):
                break
        return report


@pytest.fixture
def prover(monkeypatch, tmp_path):
    scripted = ScriptedProver()
    monkeypatch.setenv("PINSYNC_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setattr(proving, "open_prover", lambda *_, **__: nullcontext(scripted))
    monkeypatch.setattr(selection, "candidates_for", lambda *_: [SimpleNamespace(pins=(), cuda="")])
    monkeypatch.setattr(CaseResult, "is_own", lambda self, definition: True)
    return scripted


@pytest.fixture
def init(cli, tree):
    def run(*words, files=FILES):
        done = cli("init", tree(files), "--try-tests", "--yes", "--format=json", *words)
        assert done.code == 0, done.err
        return done.json

    return run


def probes_in(root):
    return tomllib.loads((root / "pinsync.toml").read_text())["probes"]


def test_each_test_is_kept_for_the_targets_on_which_it_passed(prover, init):
    prover.script = {
        "test_bad": CaseResult("failed", "compile", "rejected"),
        "test_good": built(RMS),
        "test_gemm sm_90": SKIPPED,
        "test_gemm": built(GEMM),
    }
    found = init("--target=H100", "--target=B200")

    assert found["probes"] == {
        "tests": {"pytest": ["tests/test_norm.py::test_good"], "repeats": 2},
        "tests-sm_100": {
            "pytest": ["tests/test_gemm.py::test_gemm"],
            "targets": ["sm_100"],
            "repeats": 2,
        },
    }
    trials = found["trials"]
    assert {name: n for name, n in trials["endings"].items() if n} == {
        "passed": 2,
        "no-kernel": 1,
        "failed": 1,
    }
    reasons = {(each["ending"], each["reason"]) for each in trials["tests"]}
    assert reasons >= {("failed", "rejected"), ("skipped", "skipped: too old")}
    assert not trials["out_of_time"]


def test_a_test_with_no_visible_way_is_tried_and_one_for_two_kernels_wins(prover, init):
    prover.script = {"test_hidden": built(RMS, GEMM), "test_good": built(RMS)}

    assert init("--target=H100")["probes"]["tests"]["pytest"] == ["tests/test_misc.py::test_hidden"]


def test_one_that_is_cut_short_is_kept_only_where_no_other_will_do(prover, init):
    prover.script = {
        "test_bad": built(RMS, gap="cut short"),
        "test_good": built(RMS),
        "test_gemm": built(GEMM, gap="cut short"),
    }
    found = init("--target=H100")

    assert found["probes"]["tests"]["pytest"] == [
        "tests/test_gemm.py::test_gemm",
        "tests/test_norm.py::test_good",
    ]
    assert any("1 of them stop early" in note for note in found["notes"])


def test_a_spent_budget_is_resumed_and_the_probe_is_replaced(prover, init, tree):
    prover.script = {"test_bad": built(RMS), "test_gemm": built(GEMM)}
    words = ("--target=H100", "--budget=1e-9")

    first = init(*words)["trials"]
    assert (first["out_of_time"], first["untried"], len(prover.tried)) == (True, 3, 1)
    assert init(*words)["trials"]["resumed"] == 1
    assert sorted(prover.tried) == ["test_bad sm_90", "test_gemm sm_90"]
    assert [len(each["pytest"]) for each in probes_in(tree({})).values()] == [2]
    assert init(*words)["files"] == []

    edited = {"tests/test_gemm.py": FILES["tests/test_gemm.py"] + "SIZE = 1\n"}
    init(*words, files=edited)
    assert prover.tried[2:] == ["test_gemm sm_90"]


def test_a_longer_limit_tries_again_only_the_tests_that_reached_the_shorter(prover, init):
    prover.script = {"test_bad": built(RMS), "test_gemm": CaseResult("inconclusive", error="slow")}
    prover.seconds = {"test_gemm": prover.timeout}
    init("--target=H100")
    prover.tried.clear()
    init("--target=H100")
    assert prover.tried == []

    prover.timeout *= 2
    init("--target=H100")
    assert prover.tried == ["test_gemm sm_90"]


def test_it_replaces_the_guess_of_a_plain_init_and_no_other_probe(prover, init, cli, tree):
    prover.script = {"test_good": built(RMS)}
    root = tree(FILES)
    assert cli("init", root, "--yes", "--target=H100").code == 0
    mine = "requires = ['einops']\n\n# Ours.\n[probes.mine]\npytest = ['tests']\n"
    tree({"pinsync.toml": (root / "pinsync.toml").read_text() + mine})
    init(files={})

    assert probes_in(root) == {
        "mine": {"pytest": ["tests"]},
        "tests": {
            "pytest": ["tests/test_norm.py::test_good"],
            "requires": ["einops"],
            "repeats": 2,
        },
    }
    assert "# Ours.\n[probes.mine]" in (root / "pinsync.toml").read_text()


@pytest.mark.parametrize(
    "words", [["--budget=5"], ["--try-tests", "--budget=0"], ["--try-tests", "--budget=nan"]]
)
def test_a_wrong_budget_is_refused(cli, tree, words):
    done = cli("init", tree(FILES), *words)
    assert (done.code, "budget" in done.err) == (2, True)


def test_named_tests_need_no_settings(tree, monkeypatch):
    root = tree(PINNED | {"src/lib/norm.py": kernel("rms"), "tests/test_a.py": ""})
    monkeypatch.chdir(root / "tests")
    nodes = ["test_a.py::test_x[1/2]", "./tests/test_a.py", str(root / "tests")]

    (probe,) = with_only_tests(open_project(root), nodes).settings.probes
    assert probe.pytest == ("tests/test_a.py::test_x[1/2]", "tests/test_a.py", "tests")
    assert probe.python_path == ("src",)
    for wrong in ("tests/test_b.py", "::test_x", str(root.parent)):
        with pytest.raises(InputError):
            with_only_tests(open_project(root), [wrong])


def test_an_undecided_test_is_not_tried_again(prover, init):
    prover.script = {"test_gemm": CaseResult("inconclusive", error="no module")}
    init("--target=GB200")
    tried = list(prover.tried)

    assert init("--target=GB200")["trials"]["endings"]["undecided"] == 1
    assert prover.tried == tried


def test_a_pair_can_be_named_for_a_repository_whose_own_cannot_be_read(prover, init, monkeypatch):
    asked, candidates_for = [], selection.candidates_for

    def noting(pairs, resolver):
        asked.extend(pairs)
        return candidates_for(pairs, resolver)

    monkeypatch.setattr(selection, "candidates_for", noting)
    init("--target=H100", "--pair=4.8.0,0.6.5")
    assert [each.argument for each in asked] == ["4.8.0,0.6.5"]
