"""What a rehearsal costs beside its imports and compiles alone, as ratios in one run.

    python benchmarks/rehearsal.py --python PYTHON_WITH_TORCH

For each compiler there are tests that make tensors, launch a kernel and compare it with a
reference. The baseline is one plain process that imports the compiler and builds the same kernels.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

from pinsync.cli import verify
from pinsync.cli.options import load_project
from pinsync.cli.proving import open_prover
from pinsync.solve.selection import candidates_for
from pinsync.system.cache import cache_root
from pinsync.verify.base import find_base
from pinsync.verify.environments import SITE, environment_folder

SETTINGS = 'targets = ["sm_90"]\n[probes.own]\npytest = ["test_work.py"]\n'

DSL_WORK = """
import itertools
import torch
from pinsync_kernels.bundled import attention, trials

VARIANTS = list(itertools.product((64, 128), (False, True), (False,), (False, True)))

def build(variant):
    attention._compile(*variant)

def check(variant):
    head_dim, causal, _, biased = variant
    trial = trials.attention_trial(
        (2, 333, 333, 4, 4), head_dim=head_dim, causal=causal, bias_extent=200 * biased
    )
    torch.testing.assert_close(trial.launch(), trial.reference().bfloat16())
"""

TRITON_WORK = """
import torch, triton
import triton.language as tl
from triton.backends.compiler import GPUTarget

VARIANTS = [(step, stages) for step in (32, 64) for stages in (1, 2, 3, 4)]
TILES = (32, 64, 128)

@triton.jit
def product(a, b, c, size, TILE: tl.constexpr, STEP: tl.constexpr):
    m = tl.program_id(0) * TILE + tl.arange(0, TILE)
    n = tl.program_id(1) * TILE + tl.arange(0, TILE)
    k, total = tl.arange(0, STEP), tl.zeros((TILE, TILE), tl.float32)
    for at in range(0, size, STEP):
        x = tl.load(a + m[:, None] * size + (at + k)[None, :])
        total = tl.dot(x, tl.load(b + (at + k)[:, None] * size + n[None, :]), total)
    tl.store(c + m[:, None] * size + n[None, :], tl.sigmoid(total).to(tl.float16))

def build(variant):
    kinds = dict(a="*fp16", b="*fp16", c="*fp16", size="i32", TILE="constexpr", STEP="constexpr")
    aligned = {(place,): [["tt.divisibility", 16]] for place in range(4)}
    for tile in TILES:
        sizes = dict(TILE=tile, STEP=variant[0])
        source = triton.compiler.ASTSource(product, kinds, sizes, aligned)
        triton.compile(source, GPUTarget("cuda", 90, 32), dict(num_stages=variant[1]))

def check(variant):
    a, b, c = (torch.randn(1024, 1024, device="cuda").half() for _ in range(3))
    for tile in TILES:
        product[1024 // tile, 1024 // tile](a, b, c, 1024, tile, variant[0], num_stages=variant[1])
        torch.testing.assert_close(c, (a @ b).sigmoid())
"""

TESTS = """
import work

for number, variant in enumerate(work.VARIANTS):
    globals()[f"test_{number}"] = (lambda variant: lambda: work.check(variant))(variant)
"""

BASELINE = """
import os, site, sys
site.addsitedir(sys.argv[1])
sys.path += sys.argv[2:]
import work
for variant in work.VARIANTS:
    work.build(variant)
os._exit(0)
"""


class Workload(NamedTuple):
    title: str
    requirements: str
    source: str


WORKLOADS = (
    Workload("CuTe DSL 4.6.2", "nvidia-cutlass-dsl[cu13]==4.6.2\napache-tvm-ffi\n", DSL_WORK),
    Workload("Triton 3.6.0", "triton==3.6.0\n", TRITON_WORK),
)


def timed(command: list[str], **options: object) -> tuple[float, str]:
    started = time.perf_counter()
    done = subprocess.run(command, capture_output=True, text=True, **options)
    if done.returncode:
        sys.exit(done.stdout[-2000:] + done.stderr[-2000:])
    return time.perf_counter() - started, done.stdout


def baseline_seconds(words: list[str], root: Path) -> float:
    parser = argparse.ArgumentParser()
    verify.add_arguments(parser)
    arguments = parser.parse_args(words)
    with open_prover(arguments, load_project(arguments, everything=True)) as prover:
        (task,) = prover.tasks(candidates_for((), prover.resolver))
    base, cache = find_base(arguments.python), cache_root(arguments.cache_dir)
    folders = [environment_folder(task.wheels, cache) / SITE, *base.site_directories, task.kernels]
    with tempfile.TemporaryDirectory() as empty:
        variables = {name: value for name, value in os.environ.items() if "PYTHON" not in name}
        variables |= {
            "PYTHONPYCACHEPREFIX": str(cache / "bytecode"),
            "CUTE_DSL_ARCH": "sm_90a",
            "CUTE_DSL_DISABLE_FILE_CACHING": "1",
            "TRITON_CACHE_DIR": empty,
        }
        command = [str(base.executable), "-S", "-c", BASELINE, *map(str, folders)]
        return timed(command, cwd=root, env=variables)[0]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--python", required=True, help="an interpreter that has torch")
    parser.add_argument("--rounds", type=int, default=3, help="the median ratio is given")
    arguments = parser.parse_args()
    python = arguments.python
    for workload in WORKLOADS:
        with tempfile.TemporaryDirectory() as folder:
            files = {
                "requirements.txt": workload.requirements,
                "pinsync.toml": SETTINGS,
                "work.py": workload.source,
                "test_work.py": TESTS,
            }
            for name, text in files.items():
                Path(folder, name).write_text(text)
            words = [folder, "--python", python, "--jobs", "1", "--fresh", "--format", "json"]
            command = [sys.executable, "-m", "pinsync", "verify", *words]
            # Downloads, installs and writes bytecode, none of which is being measured.
            timed([*command, "--probe", "own/*test_0"])
            rounds = []
            for _ in range(arguments.rounds):
                rehearsal, report = timed([*command, "--probe", "own"])
                baseline = baseline_seconds([*words, "--probe", "own"], Path(folder))
                rounds.append((rehearsal / baseline, rehearsal, baseline, report))
        _, rehearsal, baseline, report = sorted(rounds)[len(rounds) // 2]
        results = json.loads(report)["results"]
        in_cases = sum(result["seconds"] for result in results)
        builds = sum(len(result["builds"]) for result in results)
        print(
            f"{workload.title}: {len(results)} tests with {builds} builds take {rehearsal:.1f} s "
            f"({in_cases:.1f} s in the tests), {rehearsal / baseline:.2f}x the {baseline:.1f} s "
            "of imports and compiles",
            flush=True,
        )


if __name__ == "__main__":
    main()
