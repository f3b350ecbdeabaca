"""Launches just inside and just past each limit of an H100. `twin_test.py` runs them as tests."""

import cutlass
import torch
import triton
import triton.language as tl
from cutlass import cute

SHARED_BYTES = 227 * 1024
LIVE_VALUES = 140


@cute.kernel
def plain(x: cute.Tensor, static_floats: cutlass.Constexpr):
    if cutlass.const_expr(static_floats):
        memory = cute.arch.alloc_smem(cutlass.Float32, static_floats)
        shared = cute.make_tensor(memory, cute.make_layout(static_floats))
        shared[cute.arch.thread_idx()[0] % static_floats] = x[0]
        cute.arch.sync_threads()
        x[1] = shared[0]
    else:
        x[1] = x[0]


@cute.kernel
def hungry(x: cute.Tensor, static_floats: cutlass.Constexpr):
    """Needs so many registers that a block cannot have 1,024 threads."""
    start = cute.arch.thread_idx()[0]
    values = [x[start + step * 7] for step in range(LIVE_VALUES)]
    cute.arch.sync_threads()
    for step in cutlass.range_constexpr(LIVE_VALUES):
        x[start + step * 5] = values[LIVE_VALUES - 1 - step]


@cute.jit
def launcher(x, grid, block, shared, options: cutlass.Constexpr):
    """The sizes arrive when it is called, so that only the launch can refuse them."""
    kernel, static_floats, cluster, cooperative = options
    kernel(x, static_floats).launch(
        grid=grid, block=block, smem=shared, cluster=cluster, cooperative=cooperative
    )


def launch(
    grid=(1, 1, 1),
    block=(32, 1, 1),
    shared=0,
    kernel=plain,
    static_floats=0,
    cluster=None,
    cooperative=False,
):
    x = cute.runtime.from_dlpack(torch.ones(4096, device="cuda"))
    grid, block = (tuple(map(cutlass.Int32, sizes)) for sizes in (grid, block))
    launcher(x, grid, block, cutlass.Int32(shared), (kernel, static_floats, cluster, cooperative))
    torch.cuda.synchronize()


@triton.jit
def fill(x):
    tl.store(x, 1.0)


def launch_triton(grid):
    fill[grid](torch.ones(1, device="cuda"))


def launch_all_clusters(size):
    count = cutlass.utils.HardwareInfo().get_max_active_clusters(size)
    launch(grid=(count * size, 1, 1), cluster=(size, 1, 1))


def _add(name, function, *args, **kwargs):
    globals()[f"test_{name}"] = lambda: function(*args, **kwargs)


for _past in (0, 1):
    _side = "past" if _past else "inside"
    _add(f"shared_{_side}", launch, shared=SHARED_BYTES + _past)
    _add(f"static_shared_{_side}", launch, static_floats=256, shared=SHARED_BYTES - 1024 + _past)
    _add(f"threads_{_side}", launch, block=(1024 + _past, 1, 1))
    _add(f"threads_in_all_{_side}", launch, block=(32, 32 + _past, 1))
    _add(f"block_z_{_side}", launch, block=(1, 1, 64 + _past))
    _add(f"grid_y_{_side}", launch, grid=(1, 65_535 + _past, 1))
    _add(f"grid_z_{_side}", launch, grid=(1, 1, 65_535 + _past))
    _add(f"empty_grid_{_side}", launch, grid=(1 - _past, 1, 1))
    _add(f"cluster_{_side}", launch, grid=(16 + _past, 1, 1), cluster=(16 + _past, 1, 1))
    _add(f"cluster_divides_{_side}", launch, grid=(8 + _past, 1, 1), cluster=(4, 1, 1))
    _add(f"cooperative_{_side}", launch, grid=(132 * 32 + _past, 1, 1), cooperative=True)
    _add(f"triton_grid_y_{_side}", launch_triton, (1, 65_535 + _past))
for _threads in (256, 257, 384, 385, 512, 513):
    _add(f"registers_{_threads}", launch, kernel=hungry, block=(_threads, 1, 1))
for _size in (1, 2, 4, 8, 16):
    _add(f"resident_clusters_{_size}", launch_all_clusters, _size)
