"""Launches just inside and just past each limit."""

import pytest

from pinsync_kernels.harness import limits
from pinsync_kernels.harness.cubin import Kernel
from pinsync_kernels.targets import TARGETS

KIB = 1024


def breach(target="sm_90", **changes):
    gpu = TARGETS[target]
    kernel = Kernel("k", gpu.sm, gpu.suffix, "", registers=32, stack_bytes=0, static_shared_bytes=0)
    kernel = kernel._replace(**{k: changes.pop(k) for k in Kernel._fields if k in changes})
    launch = limits.Launch(kernel, grid=(32, 1, 1), block=(128, 1, 1))
    return limits.breach(launch._replace(**changes), gpu)


EDGES = [
    ({}, "dynamic_shared_bytes", 227 * KIB, 227 * KIB + 1, "232,449 bytes of shared memory"),
    ({"static_shared_bytes": 16}, "dynamic_shared_bytes", 227 * KIB - 16, 227 * KIB, "232,464"),
    ({"target": "sm_120"}, "dynamic_shared_bytes", 99 * KIB, 100 * KIB, "sm_120 allows 101,376"),
    ({}, "block", (1024, 1, 1), (32, 33, 1), "1,056 threads"),
    ({}, "block", (1, 1, 64), (1, 1, 65), "a block of (1, 1, 65)"),
    ({"required_block": (64, 1, 1)}, "block", (64, 1, 1), (32, 2, 1), "built for (64, 1, 1)"),
    ({"largest_block": (64, 1, 1)}, "block", (32, 2, 1), (65, 1, 1), "at most 64"),
    ({"registers": 168}, "block", (384, 1, 1), (385, 1, 1), "86,016 registers"),
    ({}, "grid", (1, 65_535, 1), (1, 65_536, 1), "a grid of (1, 65536, 1)"),
    ({}, "grid", (1, 1, 1), (0, 1, 1), "a grid of (0, 1, 1)"),
    ({}, "cluster", (16, 1, 1), (32, 1, 1), "32 blocks in a cluster"),
    ({}, "cluster", (4, 1, 1), (3, 1, 1), "do not divide"),
    ({"target": "sm_80"}, "cluster", (1, 1, 1), (2, 1, 1), "sm_80 allows 1"),
    ({"target": "sm_100"}, "tensor_memory_columns", 512, 576, "576 columns"),
    ({"is_cooperative": True}, "grid", (132 * 16, 1, 1), (132 * 16 + 1, 1, 1), "allows 2,112"),
    ({"target": "sm_103", "sm": 100}, "suffix", "f", "a", "built for sm_100a"),
    ({"target": "sm_89", "suffix": ""}, "sm", 80, 90, "built for sm_90"),
    ({"target": "sm_120", "suffix": "f"}, "sm", 120, 100, "built for sm_100f"),
]


@pytest.mark.parametrize(("given", "field", "inside", "past", "said"), EDGES)
def test_each_limit(given, field, inside, past, said):
    assert breach(**given, **{field: inside}) is None
    assert said in breach(**given, **{field: past})


def test_a_cluster_cannot_span_two_groups_of_multiprocessors():
    counts = [limits.resident_clusters(size, 1, TARGETS["sm_90"]) for size in (1, 2, 4)]
    assert counts == [132, 66, 32]
