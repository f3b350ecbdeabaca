import sys
import textwrap

import pytest

from pinsync_kernels.api import Context
from pinsync_kernels.probes.project import load
from pinsync_kernels.probes.pytest_session import Selection
from pinsync_kernels.probes.pytest_session import Test as OneFunction
from pinsync_kernels.targets import TARGETS
from pinsync_kernels.worker.own_tests import case_for
from tests.kernels import fake_compiler

HEADER = """\
import pytest, torch
from pinsync_kernels.api import Trial, Unsupported
from tests.kernels.fake_compiler import build, cubin
def double(x):
    build(lambda: None)()
    return 2 * x
def variant(number):
    build(lambda: None, cubin(code=bytes([number])))()
def broken():
    build(broken, ValueError("no such type"))
def rejected():
    raise ImportError("no such name", name="quack.utils")
"""


@pytest.fixture
def probe(monkeypatch, tmp_path):
    """Runs a probe on a repository of one file, and checks that it leaves nothing there."""
    run_case = fake_compiler.runner(monkeypatch)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.setattr(sys, "dont_write_bytecode", False)
    monkeypatch.setattr(sys, "pycache_prefix", None)
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    root = tmp_path / "repo"
    root.mkdir()

    def run(
        source, launches, function=None, selection=("own.py",), timeout=60, conftest="", addopts=""
    ):
        (root / "conftest.py").write_text(conftest)
        (root / "own.py").write_text(HEADER + textwrap.dedent(source))
        (root / "pytest.ini").write_text(
            f"[pytest]\naddopts = -n 4 {addopts} --junitxml=report.xml"
        )
        context = Context(TARGETS["sm_90"], launches)
        case = case_for("tests", Selection(root, selection, timeout), OneFunction(), context)
        if function:
            (case,) = load("own", root, function).cases
        outcome = run_case(case, context)
        for module in ("own", "conftest"):
            sys.modules.pop(module, None)
        assert {path.name for path in root.iterdir()} == {"conftest.py", "own.py", "pytest.ini"}
        return outcome

    return run


FUNCTIONS = {
    "calls a kernel": ("def f(): double(1)", "compiled", "compiled"),
    "gives a trial": (
        "def f(): return Trial(lambda: double(torch.ones(2)), lambda: torch.full([2], 2))",
        "compiled",
        "ran",
    ),
    "declines": ("def f(context): raise Unsupported(context.target.name)", *["unsupported"] * 2),
    "calls no kernel": ("def f(): pass", *["inconclusive"] * 2),
    "has a mistake": ("def f(): double()", *["inconclusive"] * 2),
    "cannot be parsed": ("def f(:", *["inconclusive"] * 2),
}


@pytest.mark.parametrize(("source", "without", "with_gpu"), FUNCTIONS.values(), ids=FUNCTIONS)
def test_a_function(probe, source, without, with_gpu):
    assert probe(source, False, "own.py:f").verdict == without
    assert probe(source, True, "own.py:f").verdict == with_gpu


@pytest.mark.parametrize(
    ("function", "error"),
    [("own.py:f", "own.py has no function f"), ("gone.py:f", "there is no Python file gone.py")],
)
def test_a_missing_function_is_named(probe, function, error):
    outcome = probe("", False, function)
    assert (outcome.verdict, outcome.error) == ("inconclusive", error)


def test_a_function_may_read_a_kernels_output(probe):
    assert probe("def f(): double(torch.randn(1)).item()", False, "own.py:f").verdict == "compiled"


TESTS = {
    "right": ("def test(): assert double(torch.randn(3)).isfinite().all()", "compiled", "ran"),
    "wrong": (
        "def test(): torch.testing.assert_close(double(torch.ones(3)), torch.ones(3))",
        "compiled",
        "failed",
    ),
    "reads values first": ("def test(): double(torch.randn(1).item())", "compiled", "ran"),
    "fails before a kernel": ("def test(): assert False", *["inconclusive"] * 2),
    "uses no kernel": ("def test(): pass", *["unsupported"] * 2),
    "none": ("", *["inconclusive"] * 2),
    "skipped": ("def test(): double(1); pytest.skip('later')", *["unsupported"] * 2),
    "expected to fail": (
        "@pytest.mark.xfail\ndef test(): assert not double(1)",
        *["unsupported"] * 2,
    ),
    "lacks a package": ("import not_installed", *["inconclusive"] * 2),
    "lacks a name in quack": ("raise ImportError('x', name='quack.utils')", *["failed"] * 2),
}


@pytest.mark.parametrize(("source", "without", "with_gpu"), TESTS.values(), ids=TESTS)
def test_a_selection(probe, source, without, with_gpu):
    assert probe(source, False).verdict == without
    assert probe(source, True).verdict == with_gpu


def test_a_selection_takes_pytests_arguments(probe):
    source = "def test_good(): double(1)\ndef test_bad(): assert double(1) == 3"
    assert probe(source, True, selection=["own.py", "-k", "good"]).verdict == "ran"
    outcome = probe(source, True)
    assert outcome.stage == "numerics"
    assert outcome.error.startswith("own.py::test_bad: AssertionError")
    assert probe(source, True, selection=["own.py::test_gone"]).verdict == "inconclusive"


@pytest.mark.parametrize(
    ("addopts", "words", "mode"),
    [
        ("", [], "prepend"),
        ("--import-mode=importlib", [], "importlib"),
        ("--import-mode append", [], "append"),
        ("--import-mode=importlib", ["--import-mode=append"], "append"),
        ("--import-mode=importlib", ["-o", "addopts=--import-mode=append"], "append"),
    ],
)
def test_only_the_import_mode_is_taken_from_addopts(probe, addopts, words, mode):
    source = f"def test(request): assert request.config.option.importmode == {mode!r}; double(1)"
    assert probe(source, True, selection=["own.py", *words], addopts=addopts).verdict == "ran"


def test_a_plugin_that_does_not_import_is_judged_by_its_error(probe):
    outcome = probe("raise ValueError('a cause')", False, conftest="pytest_plugins = ['own']")
    assert "ValueError: a cause" in outcome.error


def test_a_conftest_that_does_not_import_is_judged_by_its_error(probe):
    outcome = probe("def test(): double(1)", False, conftest="import not_installed")
    assert outcome.verdict == "inconclusive"
    assert "No module named 'not_installed'" in outcome.error


COMPARISONS = [
    "assert torch.allclose(y, x)",
    "assert (y - x).abs().max().item() < 1e-3",
    "assert torch.cosine_similarity(y, x, dim=0) > 0.99",
    "assert not y.isnan().any() and y.tolist() == [7.0] * 4",
    "if (y - x).abs().max() > 1e-3: pytest.fail('far')",
    "worst = max(abs(y.max().item()), 1); far = [worst * 2]; assert far[0] < 1",
    "(lambda error: unittest.TestCase().assertLess(error, 0))(y.sum().item())",
    "filled = torch.full([4], 9, device='cuda'); double(x); assert (filled == 1).all()",
    "unittest.TestCase().assertGreater(float(y.sum()), 1)",
    "numpy.testing.assert_allclose(y.cpu().numpy(), 7)",
]


@pytest.mark.parametrize("comparison", COMPARISONS)
def test_with_no_gpu_a_test_gets_past_a_comparison(probe, comparison):
    source = f"""
        import numpy, unittest
        def test():
            x = torch.ones(4, device="cuda")
            y = double(x)
            {comparison}
            rejected()
    """
    assert probe(source, False).verdict == "failed"


HIDING = {
    "falls back": ("try: broken()\nexcept ValueError: pass", "gap"),
    "skips": ("try: broken()\nexcept ValueError: pytest.skip('no')", "gap"),
    "in a thread": ("t = threading.Thread(target=broken); t.start()", "gap"),
    "in a forked child": (
        "if not (pid := os.fork()):\n    try: broken()\n    finally: os._exit(0)\n"
        "os.waitpid(pid, 0)",
        "gap",
    ),
    "raises anew": (
        "try: broken()\nexcept ValueError: raise Exception('retries') from None",
        "failed",
    ),
    "collects": (
        "errors = []\ntry: broken()\nexcept ValueError as e: errors.append(e)\nassert not errors",
        "failed",
    ),
    "a refused launch": (
        "try: build(double)(1, block=(2048, 1, 1))\nexcept RuntimeError: pass",
        "gap",
    ),
    "a check of something real": (
        "assert double(torch.ones(2, device='cuda')).shape == (3,)",
        "gap",
    ),
    "expects it": ("with pytest.raises(ValueError): broken()", "clean"),
    "expects it, wrapped": (
        "with unittest.TestCase().assertRaises(KeyError):\n"
        "    try: broken()\n    except ValueError: raise KeyError",
        "clean",
    ),
}


@pytest.mark.parametrize(("code", "standing"), HIDING.values(), ids=HIDING)
def test_no_failure_is_hidden_unless_the_test_declares_it(probe, code, standing):
    body = textwrap.indent(f"double(1)\n{code}", "    ")
    outcome = probe(f"import os, threading, unittest\ndef test():\n{body}", False)
    assert standing == (
        "failed" if outcome.verdict == "failed" else "gap" if outcome.gap else "clean"
    )
    assert bool(outcome.caught) == (standing == "gap" and "assert" not in code)


def test_a_test_that_stops_after_a_kernel_keeps_it_and_is_a_gap(probe):
    outcome = probe("def test(): double(1); {}['key']", False)
    assert (outcome.verdict, len(outcome.code)) == ("compiled", 1)
    assert outcome.gap.startswith("cut short: KeyError")


def test_a_skip_is_a_gap_and_a_test_of_other_things_is_none(probe):
    assert probe("def test(): pytest.skip('later')", False).gap == "skipped: later"
    assert probe("def test(): pass", False).gap is None


def test_a_kernel_behind_a_guess_is_not_taken_for_absent(probe):
    source = "def test():\n    if torch.empty(9, device='cuda').sum() < 1: double(1)"
    assert probe(source, False).verdict == "inconclusive"


GRID = """
    @pytest.mark.parametrize("tile", range(3))
    @pytest.mark.parametrize("stages", range(2))
    @pytest.mark.parametrize("rows", range(40))
    def test(tile, stages, rows):
        {}
"""


def test_parameters_that_only_repeat_a_compile_are_left_out(probe):
    outcome = probe(GRID.format("variant(tile * 2 + stages)"), False)
    assert (outcome.verdict, outcome.gap, len(outcome.code)) == ("compiled", None, 6)
    assert outcome.figures["sets_run"] < outcome.figures["sets"] / 3


@pytest.mark.parametrize("fault", ["rows == 39", "(tile, stages) == (2, 1)"])
def test_no_value_and_no_combination_that_matters_is_left_out(probe, fault):
    source = GRID.format(f"rejected() if {fault} else variant(tile * 2 + stages)")
    assert probe(source, False).verdict == "failed"


def test_a_failure_is_found_after_a_set_that_cannot_decide(probe):
    source = GRID.format("rejected() if rows == 2 else double(1 / rows)")
    assert probe(source, False).verdict == "failed"


def test_the_time_limit_leaves_a_gap(probe):
    source = GRID.format("variant(rows); __import__('time').sleep(0.3)")
    outcome = probe(source, False, timeout=1)
    assert outcome.code
    assert outcome.gap.startswith("cut short at the time limit of 1 s, after")


def test_the_reason_for_a_skip_names_no_folder_of_this_machine(probe):
    outcome = probe("def test(): pytest.skip('no model at /home/someone/models/qwen')", False)
    assert outcome.gap.startswith("skipped: no model at ")
    assert "someone" not in outcome.gap
