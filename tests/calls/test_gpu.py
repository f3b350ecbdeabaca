"""Needs a GPU, and the pair installed beside a CUDA build of torch."""

import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from pinsync.calls import file
from pinsync.verify.machine import find_gpus
from pinsync_kernels.calls.recorder.tensors import describe_tensor

pytestmark = pytest.mark.gpu

torch = pytest.importorskip("torch")
if not torch.cuda.is_available():
    pytest.skip("there is no GPU", allow_module_level=True)
pytest.importorskip("quack")

# Each fault is planted for QuACK 0.6.3 alone.
KERNELS = """
import cutlass
import cutlass.cute as cute
import quack
import torch
from cutlass.cute.runtime import from_dlpack, make_fake_stream

BAD = quack.__version__ == "0.6.3"
COMPILED = {}

@cute.kernel
def kernel(x, out, lengths, factor: cutlass.Constexpr, skipped: cutlass.Constexpr):
    row, column = cute.arch.block_idx()[0], cute.arch.thread_idx()[0]
    if column < lengths[row] - skipped:
        out[row, column] = x[row, column] * factor

@cute.jit
def launch(x, out, lengths, stream, factor: cutlass.Constexpr, skipped: cutlass.Constexpr):
    grid, block = (x.shape[0], 1, 1), (x.shape[1], 1, 1)
    kernel(x, out, lengths, factor, skipped).launch(grid=grid, block=block, stream=stream)

def scale(x, seq_lens, fault="none"):
    out = torch.empty_like(x)
    if fault not in COMPILED:
        factor = 2.02 if BAD and fault == "scale" else 2.0
        skipped = int(BAD and fault == "unwritten")
        tensors = [from_dlpack(t, enable_tvm_ffi=True) for t in (x, out, seq_lens)]
        stream = make_fake_stream(use_tvm_ffi_env_stream=True)
        COMPILED[fault] = cute.compile(
            launch, *tensors, stream, factor, skipped, options="--enable-tvm-ffi"
        )
    COMPILED[fault](x, out, seq_lens)
    return out
"""
PRELUDE = """
import torch
from own import scale
x = torch.ones(2, 64, device="cuda")
lengths = torch.tensor([64, 40], dtype=torch.int32, device="cuda")
graph = torch.cuda.CUDAGraph()
"""


def pinsync(root, *words):
    command = [sys.executable, "-m", "pinsync", *words]
    return subprocess.run(command, cwd=root, capture_output=True, text=True)


def record(tree, program):
    root = tree({"own.py": KERNELS, "serve.py": PRELUDE + program})
    done = pinsync(root, "record", "--", sys.executable, "serve.py")
    assert done.returncode == 0, done.stderr
    return root, [call["arguments"] for call in file.read(root).calls]


def test_a_compile_during_a_capture_leaves_the_graph_whole(tree):
    program = """
with torch.cuda.graph(graph):
    out = scale(x, lengths)
graph.replay()
assert out[0].tolist() == [2.0] * 64
"""
    _, [arguments] = record(tree, program)
    assert "values" not in arguments["seq_lens"]


def test_reading_lengths_leaves_another_thread_s_capture_whole():
    lengths = torch.tensor([64, 40], dtype=torch.int32, device="cuda")
    graph = torch.cuda.CUDAGraph()
    with ThreadPoolExecutor(1) as thread:
        thread.submit(torch.cuda.synchronize).result()
        with torch.cuda.graph(graph):
            doubled = lengths * 2
            described = thread.submit(describe_tensor, lengths, "seq_lens", False).result()
    graph.replay()
    assert (described["values"], doubled.tolist()) == ([64, 40], [128, 80])


@pytest.mark.wheels
def test_a_candidate_must_give_the_current_stack_s_outputs(tree):
    root, calls = record(tree, "for f in ('none', 'scale', 'unwritten'): scale(x, lengths, f)")
    (root / "requirements.txt").write_text(
        "nvidia-cutlass-dsl[cu13]==4.6.2\nquack-kernels==0.6.4\n"
    )
    target = next(iter(find_gpus()))
    words = ("--probe=calls", f"--target={target}", "--pair=4.6.2,0.6.3", "--format=json")
    done = pinsync(root, "verify", *words)
    by_case = {result["case"]: result for result in json.loads(done.stdout)["results"]}
    names = [call["name"] for call in file.read(root).calls]
    results = {c.get("fault"): by_case[name] for c, name in zip(calls, names, strict=True)}

    assert results[None]["verdict"] == "ran"
    assert '"reference": "4.6.2 + 0.6.4"' in (root / "constraints" / "evidence.json").read_text()
    assert results["scale"]["stage"] == results["unwritten"]["stage"] == "numerics"
    assert "relative error 0.01 " in results["scale"]["error"]
    assert "2 values of `result` are NaN" in results["unwritten"]["error"]


TRITON = """
from importlib.metadata import version

import torch
import triton
import triton.language as tl

@triton.jit
def multiply(source, target, factor, BLOCK: tl.constexpr):
    places = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(target + places, factor * tl.load(source + places))

def scale(x, drifts=False):
    out = torch.empty_like(x)
    factor = 2.02 if drifts and version("quack-kernels") == "0.6.3" else 2.0
    multiply[(2,)](x, out, factor, 32 if drifts else 64)
    return out
"""


@pytest.mark.wheels
def test_triton_s_launchers_and_bare_launches_are_compared_too(tree):
    program = """
from tiles import multiply, scale
scale(x)
scale(x[0], drifts=True)
multiply[(8,)](x, torch.empty_like(x), 3.0, 16)
"""
    pins = "nvidia-cutlass-dsl[cu13]==4.6.2\nquack-kernels==0.6.4\n"
    tree({"tiles.py": TRITON, "requirements.txt": pins})
    root, calls = record(tree, program)
    target = next(iter(find_gpus()))
    words = ("--probe=calls", f"--target={target}", "--pair=4.6.2,0.6.3", "--format=json")
    results = json.loads(pinsync(root, "verify", *words).stdout)["results"]
    verdicts = {result["case"]: result["verdict"] for result in results}
    names = [call["name"] for call in file.read(root).calls]
    wanted = ["failed" if "drifts" in arguments else "ran" for arguments in calls]
    assert len(calls) == 3
    assert [verdicts[name] for name in names] == wanted
