"""Takes bundled cases through the real harness, with and without a fault. Prints JSON.

A program of its own, because the harness wants a fresh process that has not touched CUDA.
"""

import dataclasses
import json
import multiprocessing
import sys
import tempfile
from pathlib import Path

from pinsync_kernels.api import Context
from pinsync_kernels.compilers.interface import Setup
from pinsync_kernels.probes.bundled import PROBE
from pinsync_kernels.targets import TARGETS
from pinsync_kernels.worker.prepare import prepare


def no_fault():
    pass


def wrong_scale():
    from pinsync_kernels.bundled import attention, trials, w4a16_gemm

    attention.LOG2_E *= 1.01
    decode, multiply = w4a16_gemm.decode_e4m3, trials.fp8_gemm
    w4a16_gemm.decode_e4m3 = lambda scale: decode(scale ^ 1)

    def with_the_neighbours_scale(activations, weight, out, **options):
        weight = dataclasses.replace(weight, scales=weight.scales.roll(1, 1))
        return multiply(activations, weight, out, **options)

    trials.fp8_gemm = with_the_neighbours_scale


def dropped_split():
    from cutlass import select_

    from pinsync_kernels.bundled import pipeline

    split_range = pipeline.split_range

    def without_the_third(tiles, split, splits):
        first, last = split_range(tiles, split, splits)
        return first, first + select_(split == 2, 0 * last, last - first)

    pipeline.split_range = without_the_third


def unwritten_tile():
    from cutlass import cute

    from pinsync_kernels.bundled import mma

    write_tile = mma.write_tile

    @cute.jit
    def except_one_block(write_tile, accumulator, places, matrix, write):
        x, y, z = cute.arch.block_idx()
        if (x != 1) | (y != 1) | (z != 0):
            write_tile(accumulator, places, matrix, write)

    mma.write_tile = lambda *arguments: except_one_block(write_tile, *arguments)


PLANTED = [
    *((wrong_scale, case) for case in ("attention-causal", "fp8-gemm", "w4a16-nvfp4")),
    *((dropped_split, case) for case in ("attention-split-kv", "fp8-gemm-split-k")),
    *((unwritten_tile, case) for case in ("attention-causal", "fp8-gemm", "w4a16-nvfp4")),
]
CONTROLS = [(no_fault, case.name) for case in PROBE.cases]


def run(plant, name, context):
    from pinsync_kernels.harness.run import run_case

    plant()
    case = next(case for case in PROBE.cases if case.name == name)
    outcome = run_case(case, context)
    return f"{plant.__name__} {name}", dataclasses.asdict(outcome)


if __name__ == "__main__":
    context = Context(TARGETS[sys.argv[1]], launches=True)
    scratch = tempfile.TemporaryDirectory()
    prepare(Setup(context.target, True, "cu13", Path(scratch.name)), ["nvidia-cutlass-dsl"])
    with multiprocessing.get_context("fork").Pool(8, maxtasksperchild=1) as pool:
        outcomes = pool.starmap(run, [(*each, context) for each in PLANTED + CONTROLS], chunksize=1)
    print(json.dumps(dict(outcomes)))
