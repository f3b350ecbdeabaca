"""What a GPU refuses to launch. A new limit is one more function in `_CHECKS`."""

import math
from typing import NamedTuple

from pinsync_kernels.harness.cubin import Dimensions, Kernel
from pinsync_kernels.targets import RESERVED_SHARED_BYTES, Target

WARP = 32
MOST_THREADS = 1024
LARGEST_BLOCK = (1024, 1024, 64)
LARGEST_GRID = (2**31 - 1, 65_535, 65_535)
# For one block, and for a whole multiprocessor.
MOST_REGISTERS = 65_536
# A warp gets its registers in steps of this many, from one of this many banks.
_REGISTER_STEP = 256
_REGISTER_BANKS = 4
_SHARED_STEP = 128

ONE: Dimensions = (1, 1, 1)


class Launch(NamedTuple):
    """What a launch asks of the GPU."""

    kernel: Kernel
    grid: Dimensions
    block: Dimensions
    cluster: Dimensions = ONE
    dynamic_shared_bytes: int = 0
    # All its blocks must be on the GPU at once.
    is_cooperative: bool = False
    tensor_memory_columns: int = 0

    @property
    def threads(self) -> int:
        return math.prod(self.block)

    @property
    def shared_bytes(self) -> int:
        return self.kernel.static_shared_bytes + self.dynamic_shared_bytes


def breach(launch: Launch, target: Target) -> str | None:
    """Why the target would refuse the launch, in words that follow the kernel's name."""
    for check in _CHECKS:
        if reason := check(launch, target):
            return reason
    return None


def runs_on(kernel: Kernel, target: Target) -> bool:
    if kernel.suffix == "a":
        return kernel.sm == target.sm
    return kernel.sm // 10 == target.capability[0] and kernel.sm <= target.sm


def most_threads(kernel: Kernel) -> int:
    """In one block, as far as the kernel's registers and its own bound allow."""
    bound = kernel.required_block or kernel.largest_block
    return min(math.prod(bound) if bound else MOST_THREADS, _warps_with_registers(kernel) * WARP)


def resident_blocks(kernel: Kernel, threads: int, dynamic_shared_bytes: int, target: Target) -> int:
    """How many blocks one multiprocessor can hold at once."""
    warps = max(1, math.ceil(threads / WARP))
    shared = kernel.static_shared_bytes + dynamic_shared_bytes + RESERVED_SHARED_BYTES
    return min(
        most_resident_blocks(target),
        target.threads_per_multiprocessor // WARP // warps,
        _warps_with_registers(kernel) // warps,
        target.shared_bytes_per_multiprocessor // _round_up(shared, _SHARED_STEP),
    )


def most_resident_blocks(target: Target) -> int:
    if target.threads_per_multiprocessor == 2048:
        return 32
    return 16 if target.sm == 86 else 24


def resident_clusters(cluster_size: int, blocks_per_multiprocessor: int, target: Target) -> int:
    """Pairs of multiprocessors are taken to be spread evenly. Single chips differ from that."""
    pairs, groups_with_more = divmod(target.multiprocessors // 2, target.processing_clusters)
    clusters = 0
    for group in range(target.processing_clusters):
        multiprocessors = 2 * (pairs + (group < groups_with_more))
        clusters += multiprocessors * blocks_per_multiprocessor // cluster_size
    return clusters


def _architecture(launch: Launch, target: Target) -> str | None:
    kernel = launch.kernel
    if runs_on(kernel, target):
        return None
    return f"was built for sm_{kernel.sm}{kernel.suffix}, which sm_{target.sm} cannot run"


def _threads(launch: Launch, target: Target) -> str | None:
    if launch.threads > MOST_THREADS:
        return _too_many(launch.threads, "threads in a block", MOST_THREADS, target)
    if not _is_within(launch.block, LARGEST_BLOCK):
        return f"asks for a block of {launch.block}, and {_range(LARGEST_BLOCK, target)}"
    required, largest = launch.kernel.required_block, launch.kernel.largest_block
    if required and launch.block != required:
        return f"asks for a block of {launch.block}, and was built for {required}"
    if largest and launch.threads > math.prod(largest):
        return f"asks for {launch.threads} threads, and was built for at most {math.prod(largest)}"
    return None


def _grid(launch: Launch, target: Target) -> str | None:
    if _is_within(launch.grid, LARGEST_GRID):
        return None
    return f"asks for a grid of {launch.grid}, and {_range(LARGEST_GRID, target)}"


def _shared_memory(launch: Launch, target: Target) -> str | None:
    limit = target.shared_memory_bytes
    if launch.shared_bytes <= limit:
        return None
    return _too_many(launch.shared_bytes, "bytes of shared memory", limit, target)


def _registers(launch: Launch, target: Target) -> str | None:
    warps = _round_up(math.ceil(launch.threads / WARP), _REGISTER_BANKS)
    needed = warps * _registers_per_warp(launch.kernel)
    if needed <= MOST_REGISTERS:
        return None
    what = f"registers in a block ({launch.kernel.registers} in each of {launch.threads} threads)"
    return _too_many(needed, what, MOST_REGISTERS, target)


def _cluster(launch: Launch, target: Target) -> str | None:
    size = math.prod(launch.cluster)
    if size > target.largest_cluster:
        return _too_many(size, "blocks in a cluster", target.largest_cluster, target)
    if size < 1 or any(
        blocks % step for blocks, step in zip(launch.grid, launch.cluster, strict=True)
    ):
        return f"asks for a grid of {launch.grid}, which clusters of {launch.cluster} do not divide"
    return None


def _tensor_memory(launch: Launch, target: Target) -> str | None:
    columns, limit = launch.tensor_memory_columns, target.tensor_memory_columns
    if columns <= limit:
        return None
    return _too_many(columns, "columns of tensor memory", limit, target)


def _cooperation(launch: Launch, target: Target) -> str | None:
    if not launch.is_cooperative:
        return None
    each = resident_blocks(launch.kernel, launch.threads, launch.dynamic_shared_bytes, target)
    blocks, limit = math.prod(launch.grid), each * target.multiprocessors
    if blocks <= limit:
        return None
    return _too_many(blocks, "blocks at once in a cooperative launch", limit, target)


# A kernel that is never called is held to these too, as a launch of a single thread.
_CHECKS = (
    _architecture,
    _threads,
    _grid,
    _shared_memory,
    _registers,
    _cluster,
    _tensor_memory,
    _cooperation,
)


def _too_many(asked: int, what: str, limit: int, target: Target) -> str:
    return f"asks for {asked:,} {what}, and sm_{target.sm} allows {limit:,}"


def _range(largest: Dimensions, target: Target) -> str:
    return f"sm_{target.sm} allows from {ONE} to {largest}"


def _is_within(dimensions: Dimensions, largest: Dimensions) -> bool:
    return all(1 <= size <= most for size, most in zip(dimensions, largest, strict=True))


def _registers_per_warp(kernel: Kernel) -> int:
    return _round_up(max(1, kernel.registers) * WARP, _REGISTER_STEP)


def _warps_with_registers(kernel: Kernel) -> int:
    return MOST_REGISTERS // _REGISTER_BANKS // _registers_per_warp(kernel) * _REGISTER_BANKS


def _round_up(number: int, step: int) -> int:
    return math.ceil(number / step) * step
