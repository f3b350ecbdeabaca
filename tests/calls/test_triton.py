"""Recording and replaying Triton's kernels with the published wheel, no DSL and no GPU."""

import sys

import pytest

from pinsync.calls import file
from pinsync.system.cache import cache_root

pytestmark = pytest.mark.wheels

TRITON = "3.6.0"
KERNELS = """
import torch
import triton
import triton.language as tl

@triton.jit
def convert(source, target, size, KIND: tl.constexpr, BLOCK: tl.constexpr):
    places = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    values = tl.load(source + places, mask=places < size)
    tl.store(target + places, values.to(KIND).to(tl.float32), mask=places < size)

@triton.autotune([triton.Config({"BLOCK": 64}), triton.Config({"BLOCK": 128})], key=["size"])
@triton.heuristics({"EVEN": lambda arguments: arguments["size"] % 2 == 0})
@triton.jit
def clear(target, size, old_lens, new_lens, EVEN: tl.constexpr, BLOCK: tl.constexpr):
    tl.store(new_lens, tl.load(old_lens) + 1)
    places = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(target + places, EVEN, mask=places < size)

def narrow(x, kind):
    out = torch.empty_like(x)
    has_fp8 = torch.cuda.get_device_capability() >= (8, 9)
    kind = kind if has_fp8 else tl.float16
    convert[(triton.cdiv(x.numel(), 64),)](x, out, x.numel(), kind, 64)
    return out

class Model:
    def __init__(self):
        self.tokenizer = object()

    def forward(self, x):
        grid = lambda meta: (triton.cdiv(x.numel(), meta["BLOCK"]),)
        convert[grid](x, x, x.numel(), KIND=tl.float8e4nv, BLOCK=128, num_warps=2)
        old, new = (torch.tensor([n], dtype=torch.int32, device="cuda") for n in (7, 31337))
        clear[grid](x, x.numel(), old, new)
"""
# Runs as a server would, except that the harness stands in for the GPU.
SERVER = """
import os, site, sys
from pathlib import Path
site.addsitedir(sys.argv[1])
import torch
from pinsync_kernels.compilers.interface import Setup
from pinsync_kernels.targets import TARGETS
from pinsync_kernels.worker.prepare import prepare

prepare(Setup(TARGETS["sm_90"], False, "cu13", Path(sys.argv[2])), ["triton"])
import ops, triton.language as tl

x = torch.zeros(1000, device="cuda")
ops.narrow(x, tl.float8e4nv)
ops.Model().forward(x)
if os.fork() == 0:
    # As a new process would, it finds the kernel on disk.
    ops.convert.device_caches.clear()
    ops.narrow(x[:999], tl.float8e4nv)
else:
    os.wait()
os._exit(0)
"""


def test_launchers_and_bare_launches_are_recorded_and_replayed(cli, tree, tmp_path, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    root = tree({"ops.py": KERNELS, "serve.py": SERVER})
    options = (f"--pair=triton=={TRITON}", "--target=sm_86", "--format=json")
    verify = ("verify", root, *options, "--python", sys.executable)
    cli(*verify, "--probe=import/triton")
    environments = cache_root(None) / "environments"
    installed = next(environments.glob(f"[!.]*/site-packages/triton-{TRITON}.dist-info"))
    program = (sys.executable, root / "serve.py", installed.parent, tmp_path)
    assert "described 4 of 4 compiles" in cli("record", "--root", root, "--", *program).err

    calls = file.read(root).calls
    functions = ["ops:clear", "ops:convert", "ops:narrow", "ops:narrow"]
    assert [call["function"] for call in calls] == functions
    assert all(call["compilers"] == {"triton": TRITON} and "pair" not in call for call in calls)
    # A kernel's output holds whatever was in that memory, such as tokens.
    lengths = [calls[0]["arguments"][name].get("values") for name in ("old_lens", "new_lens")]
    assert lengths == [[7], None]
    launch = {"keywords": {"grid": {"tuple": [8]}, "num_warps": 2}}
    assert calls[1]["arguments"]["__launch__"] == launch

    results = {result["case"]: result for result in cli(*verify, "--probe=calls").json["results"]}
    tuned, bare, *launchers = (results[call["name"]] for call in calls)
    assert [each["verdict"] for each in (tuned, *launchers)] == ["compiled"] * 3
    assert [launch["grid"] for launch in launchers[0]["launches"]] == [[16, 1, 1]]
    # The launcher does without FP8 on this GPU. Nothing tells what the model would have done.
    assert bare["verdict"] == "inconclusive"
    assert "the server's choices for sm_90" in bare["error"]
    assert "fp8e4nv" in bare["error"]
