"""A small version of scripts/soundness.py, with the published compiler."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.wheels

SCRIPT = Path(__file__).parents[2] / "scripts" / "soundness.py"
KERNELS = """\
import cutlass.cute as cute
import torch
from cutlass.cute.runtime import from_dlpack
from tuning import offset


@cute.jit
def doubled(value):
    return value * 2.0


@cute.kernel
def double_kernel(x: cute.Tensor):
    x[0] = doubled(x[0])


@cute.kernel
def shift_kernel(x: cute.Tensor):
    x[0] = x[0] + offset()


@cute.jit
def double(x: cute.Tensor):
    double_kernel(x).launch(grid=(1, 1, 1), block=(32, 1, 1))


@cute.jit
def shift(x: cute.Tensor):
    shift_kernel(x).launch(grid=(1, 1, 1), block=(32, 1, 1))


def build(launcher):
    cute.compile(launcher, from_dlpack(torch.ones(32, device="cuda")))
"""
FILES = {
    "requirements.txt": "nvidia-cutlass-dsl[cu13]==4.6.2\nquack-kernels==0.6.4\n",
    "pinsync.toml": 'targets = ["sm_100"]\n[probes.own]\npytest = ["test_kernels.py"]\n',
    "kernels.py": KERNELS,
    "tuning.py": "def offset():\n    return 5.0\n",
    "test_kernels.py": """\
import kernels

def test_double():
    kernels.build(kernels.double)

def test_shift():
    kernels.build(kernels.shift)
""",
}


def test_a_case_that_is_called_fresh_builds_the_same_code(tree):
    words = ["--edits", "1", "--kinds", "unreached", "--python", sys.executable]
    done = subprocess.run(
        [sys.executable, SCRIPT, tree(FILES), *words],
        env=os.environ | {"CUDA_VISIBLE_DEVICES": ""},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    summary = json.loads(done.stdout.splitlines()[-1])
    # The edit breaks all that one test does not depend on, and so the other test.
    assert [summary[key] for key in ("stale", "run_again", "unsound")] == [1, 1, 0], done.stdout
