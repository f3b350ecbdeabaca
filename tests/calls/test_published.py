"""Recording and replaying with the published wheels, and no GPU."""

import re
import runpy
import shutil
import sys
from importlib.machinery import EXTENSION_SUFFIXES
from pathlib import Path

import pytest

from pinsync.calls import file
from pinsync.model.probes import CALLS_FILE
from pinsync.system.cache import cache_root

EXAMPLE = Path(__file__).parents[2] / "examples" / "vllm-calls"
GOOD = "4.6.2,0.6.4"

# Runs as a server would, except that the harness stands in for the GPU.
SERVER = """
import site, sys
from pathlib import Path
site.addsitedir(sys.argv[1])
import torch
from pinsync_kernels.compilers.interface import Setup
from pinsync_kernels.targets import TARGETS
from pinsync_kernels.worker.prepare import prepare

Path(sys.argv[2]).mkdir(exist_ok=True)
prepare(Setup(TARGETS["sm_90"], False, "cu13", Path(sys.argv[2])), ["nvidia-cutlass-dsl"])
import quack, scale

x, weight = torch.empty(8, 256, device="cuda"), torch.empty(256, device="cuda")
quack.rmsnorm(x, weight)
scale.scale(x, weight[:8])
"""


@pytest.fixture(autouse=True)
def no_gpu(monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")


def verify(cli, root, pair, *probes):
    words = (*(f"--probe={probe}" for probe in probes), f"--pair={pair}", "--target=sm_100")
    done = cli("verify", root, *words, "--format=json", "--python", sys.executable)
    return done.code, done.json["results"]


def name_of_call_to(kernel):
    return next(f"calls/{c['name']}" for c in file.read(EXAMPLE).calls if kernel in c["kernels"])


def test_the_example_holds_no_token_and_no_path():
    text = (EXAMPLE / CALLS_FILE).read_text()
    prompt = runpy.run_path(str(EXAMPLE / "engine.py"))["PROMPT"]
    assert len(file.read(EXAMPLE).calls) == 19
    assert not set(prompt) & set(map(int, re.findall(r"\b\d+\b", text)))
    assert "/" not in text


def test_check_refuses_a_damaged_recording(cli, tree):
    pins = "nvidia-cutlass-dsl[cu13]==4.6.2\nquack-kernels==0.6.4\n"
    root = tree({"requirements.txt": pins, CALLS_FILE: "damaged"})
    done = cli("check", root)
    assert done.code == 2
    assert "this recording is damaged" in done.err


@pytest.mark.wheels
@pytest.mark.parametrize(
    ("pair", "error"), [("4.6.0,0.6.3", "n_block_first"), ("4.8.0,0.6.5", "sub_packed_f32x2")]
)
def test_vllm_s_decoding_fails_on_blackwell_with_a_bad_pair(cli, tmp_path, pair, error):
    root = shutil.copytree(EXAMPLE, tmp_path / "example")
    code, [result] = verify(cli, root, pair, name_of_call_to("FlashAttentionForwardCombine"))
    assert (code, result["verdict"]) == (1, "failed")
    assert error in result["error"]


@pytest.mark.wheels
def test_calls_into_quack_and_the_tree_are_recorded_and_replayed(cli, tree, tmp_path):
    source = (EXAMPLE.parent / "own-probe" / "scale.py").read_text()
    root = tree({"kernels/scale.py": source, "kernels/serve.py": SERVER})
    verify(cli, root, GOOD, "import/pair")
    installed = ("nvidia_cutlass_dsl_libs_cu13-4.6.2.dist-info", "quack_kernels-0.6.4.dist-info")
    native = f"_cutlass_ir*{EXTENSION_SUFFIXES[0]}"
    environment = next(
        folder
        for folder in (cache_root(None) / "environments").glob("[!.]*/site-packages")
        if all((folder / name).exists() for name in installed) and any(folder.rglob(native))
    )
    program = (sys.executable, root / "kernels" / "serve.py", environment, tmp_path / "cubins")
    assert "described 2 of 2 compiles" in cli("record", "--root", root, "--", *program).err
    calls = file.read(root).calls
    assert [call["function"] for call in calls] == ["quack.rmsnorm:rmsnorm", "scale:scale"]

    code, results = verify(cli, root, GOOD, "calls")
    assert (code, [result["verdict"] for result in results]) == (0, ["compiled"] * 2)
