"""The compiler hook and the newer targets, through the product and the published wheels."""

import os
import subprocess
import sys

import pytest

from pinsync.evidence.lookup import read_records

pytestmark = pytest.mark.wheels

PROBE = """
import cutlass.cute as cute
import torch
from cutlass.cute import experimental


@experimental.kernel
def fill(vector: cute.Tensor):
    vector[0] = 1.0


@experimental.jit
def launch(vector: cute.Tensor):
    fill(vector).launch(grid=(1, 1, 1), block=(1, 1, 1))


def compile_and_call():
    vector = cute.runtime.make_fake_compact_tensor(cute.Float32, (4,))
    compiled = experimental.compile(launch, vector)
    compiled(cute.runtime.from_dlpack(torch.ones(4, device="cuda")))
"""


def verify(folder, *words):
    """(case, target) -> what the evidence holds, for a stack with no QuACK."""
    (folder / "requirements.txt").write_text("nvidia-cutlass-dsl[cu13]==4.6.2\n")
    evidence = folder / "evidence.json"
    command = [sys.executable, "-m", "pinsync", "verify", *words]
    done = subprocess.run(
        [*command, "--python", sys.executable, "--fresh", "--evidence", evidence],
        cwd=folder,
        env=os.environ | {"CUDA_VISIBLE_DEVICES": ""},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    records = read_records(evidence)
    assert not any("quack-kernels" in record.conditions.versions for record in records)
    return {(name, r.conditions.target): case for r in records for name, case in r.cases.items()}


def test_the_experimental_compiler_is_watched(tmp_path):
    (tmp_path / "ops").mkdir()
    (tmp_path / "ops" / "probe.py").write_text(PROBE)
    (tmp_path / "pinsync.toml").write_text('probes.own.function = "ops/probe.py:compile_and_call"')
    (case,) = verify(tmp_path, "--probe", "own", "--target", "sm_100f").values()
    assert (case.verdict, list(case.definitions)) == ("compiled", ["ops/probe.py:fill"])
    assert list(case.code) == ["launch"]


def test_each_gpu_gets_the_kernels_that_it_can_have(tmp_path):
    probes = ["--probe", "bundled/fp4-mma", "--probe", "bundled/fp8-gemm", "--probe", "quack/fp8"]
    targets = ["--target", "A100", "--target", "GB10"]
    cases = verify(tmp_path, *probes, "--probe", "bundled/w4a16-mxfp4", *targets)
    assert {key: case.verdict for key, case in cases.items()} == {
        ("bundled/fp4-mma", "sm_80"): "unsupported",
        ("bundled/fp8-gemm", "sm_80"): "unsupported",
        ("bundled/w4a16-mxfp4", "sm_80"): "compiled",
        ("bundled/fp4-mma", "sm_121"): "compiled",
        ("bundled/fp8-gemm", "sm_121"): "compiled",
        ("bundled/w4a16-mxfp4", "sm_121"): "compiled",
        ("quack/fp8", "sm_80"): "unsupported",
        ("quack/fp8", "sm_121"): "unsupported",
    }
    assert len(set(cases["bundled/fp4-mma", "sm_121"].code.values())) == 2
