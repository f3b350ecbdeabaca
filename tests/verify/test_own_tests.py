"""A repository's tests as a probe, with the published wheels and no GPU."""

import json
import shutil
import sys
from pathlib import Path
from uuid import uuid4

import pytest

from pinsync.evidence.lookup import read_records

pytestmark = pytest.mark.wheels

EXAMPLE = Path(__file__).parents[2] / "examples" / "own-probe"
FILES = {
    "requirements.txt": "nvidia-cutlass-dsl[cu13]==4.6.2\nquack-kernels==0.6.4\n",
    "pinsync.toml": 'targets = ["sm_100"]\n[probes.mine]\npytest = ["tests"]\n',
    "tests/test_broken.py": "def test(:\n",
    "tests/test_other.py": """\
import pytest

def test_no_kernel():
    pass

@pytest.mark.skip("needs two GPUs")
def test_skipped():
    pass
""",
    "tests/test_kernel.py": """\
import torch
import triton
from scale import scale

@triton.jit
def prologue(x):
    triton.language.store(x, 1.0)

def test_after_triton():
    x = torch.ones(8, 256, device="cuda")
    prologue[(1,)](x)
    assert scale(x, x[:, 0] * 2).sum() == 4096

def test_cut_short():
    scale(torch.ones(8, 256, device="cuda"), torch.ones(8, device="cuda"))
    raise KeyError("later")
""",
}


def test_each_test_has_its_own_result_and_goes_stale_by_itself(cli, tree, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    root = tree(FILES)
    shutil.copy(EXAMPLE / "scale.py", root)

    def verify(*words):
        run = cli("verify", root, "--python", sys.executable, "--format", "json", *words)
        assert run.code == 2, run.err
        return {
            each["case"].removeprefix("tests/"): each for each in json.loads(run.out)["results"]
        }

    results = verify("--probe", "mine/tests", "--fresh")
    assert {name: result["verdict"] for name, result in results.items()} == {
        "test_broken.py": "inconclusive",
        "test_kernel.py::test_after_triton": "compiled",
        "test_kernel.py::test_cut_short": "inconclusive",
        "test_other.py::test_no_kernel": "unsupported",
        "test_other.py::test_skipped": "unsupported",
    }
    assert results["test_broken.py"]["error"].startswith("SyntaxError")
    [record] = read_records(root / "constraints" / "evidence.json")
    assert {gap.removeprefix("mine/tests/") for gap in record.gaps} == {
        "test_broken.py",
        "test_kernel.py::test_cut_short",
        "test_other.py::test_skipped",
    }
    assert record.cases["mine/tests/test_kernel.py::test_cut_short"].definitions

    # The cache outlives this run, and would rightly answer for a body that it has seen before.
    (root / "tests" / "test_other.py").write_text(f"def test_new():\n    assert '{uuid4()}'\n")
    ran_again = {name: r["seconds"] is not None for name, r in verify("--probe", "mine").items()}
    assert ran_again == {
        "test_broken.py": True,
        "test_kernel.py::test_after_triton": False,
        "test_kernel.py::test_cut_short": False,
        "test_other.py::test_new": True,
    }
    assert not list(root.rglob("__pycache__"))


def test_a_test_named_in_a_file_that_cannot_be_collected_stops_no_other(cli, tree, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    selection = [
        "tests/test_broken.py::test",
        "tests/test_elsewhere.py::TestAll::test",
        "tests/test_kernel.py::test_after_triton",
    ]
    changes = {
        "pinsync.toml": f'targets = ["sm_100"]\n[probes.mine]\npytest = {selection}\n',
        "pytest.ini": "[pytest]\naddopts = --import-mode=importlib\n",
        "tests/test_elsewhere.py": "import pytest\npytest.importorskip('not_installed')\n",
        "tests/test_kernel.py": "from . import helper\n" + FILES["tests/test_kernel.py"],
        "tests/helper.py": "",
    }
    root = tree(FILES | changes)
    shutil.copy(EXAMPLE / "scale.py", root)
    run = cli("verify", root, "--python", sys.executable, "--format", "json", "--probe", "mine")
    assert run.code == 2, run.err
    assert {each["case"]: each["verdict"] for each in json.loads(run.out)["results"]} == {
        "tests/test_broken.py": "inconclusive",
        "tests/test_elsewhere.py": "unsupported",
        "tests/test_kernel.py::test_after_triton": "compiled",
    }
    [record] = read_records(root / "constraints" / "evidence.json")
    assert set(record.gaps) == {"mine/tests/test_broken.py", "mine/tests/test_elsewhere.py"}


def test_a_launch_that_asks_for_several_blocks_per_multiprocessor_compiles(cli, tree, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    kernel = (EXAMPLE / "scale.py").read_text()
    assert kernel.count("stream=stream") == 1
    root = tree(FILES | {"scale.py": kernel.replace("stream=stream", "min_blocks_per_mp=2")})
    case = "mine/tests/test_kernel.py::test_after_triton"
    run = cli("verify", root, "--python", sys.executable, "--format", "json", "--probe", case)
    assert [each["verdict"] for each in json.loads(run.out)["results"]] == ["compiled"], run.out
