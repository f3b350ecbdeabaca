"""What it takes to answer, from Python, the calls that compiled host code makes to CUDA."""

import ctypes
import traceback
from collections.abc import Callable, Sequence
from ctypes import CFUNCTYPE, c_int32, c_uint32, c_void_p
from typing import Any

from pinsync_kernels.harness import limits
from pinsync_kernels.harness.cubin import Kernel
from pinsync_kernels.harness.limits import Launch

# The driver and the runtime have the same numbers for these.
SUCCESS = 0
INVALID_VALUE = 1
# The harness takes this one for a fault of the machine, and blames no package.
NO_DEVICE = 100
_COOPERATIVE, _CLUSTER_DIMENSION = 2, 4

# C holds their addresses for as long as the process lives.
_callbacks: list[Any] = []


class Attribute(ctypes.Structure):
    """Of a launch."""

    _fields_ = (("id", c_int32), ("padding", c_int32), ("value", c_uint32 * 16))


def address(function: Any) -> int:
    return ctypes.cast(function, c_void_p).value or 0


# A C function, so it can also be called at exit, where Python cannot run.
RETURNS_SUCCESS = address(ctypes.CDLL(None).sched_yield)


def for_c(answer: Callable[..., int], argument_types: Sequence[Any], result: Any = c_int32) -> int:
    """The address at which C can call `answer`."""

    def answer_or_fail(*arguments: Any) -> int:
        try:
            return answer(*arguments)
        except Exception:
            # ctypes would drop the exception, and C would go on as if all were well.
            traceback.print_exc()
            return NO_DEVICE

    _callbacks.append(CFUNCTYPE(result, *argument_types)(answer_or_fail))
    return address(_callbacks[-1])


def extended_launch(kernel: Kernel, config: Any) -> Launch:
    """`config` has a grid, a block, shared bytes, and a count of attributes."""
    attributes = {each.id: each.value for each in config.attributes[: config.attribute_count]}
    cluster = kernel.required_cluster or limits.ONE
    if _CLUSTER_DIMENSION in attributes:
        cluster = tuple(attributes[_CLUSTER_DIMENSION][:3])
    is_cooperative = _COOPERATIVE in attributes and bool(attributes[_COOPERATIVE][0])
    grid, block = tuple(config.grid), tuple(config.block)
    return Launch(kernel, grid, block, cluster, config.shared_bytes, is_cooperative)


def plain_launch(kernel: Kernel, sizes: tuple[Any, ...], shared_bytes: int) -> Launch:
    """`sizes` start with those of the grid and of the block."""
    cluster = kernel.required_cluster or limits.ONE
    return Launch(kernel, sizes[:3], sizes[3:6], cluster, shared_bytes)
