"""The project's own kernel: multiplies each row of a matrix by its own factor."""

import functools

import cutlass.cute as cute
from cuda.bindings.driver import CUstream
from cutlass import Float32

THREADS = 128


@cute.kernel
def scale_kernel(matrix: cute.Tensor, factors: cute.Tensor, out: cute.Tensor):
    row, _, _ = cute.arch.block_idx()
    thread, _, _ = cute.arch.thread_idx()
    for column in range(thread, matrix.shape[1], THREADS):
        out[row, column] = matrix[row, column] * factors[row]


@cute.jit
def launch_scale(matrix: cute.Tensor, factors: cute.Tensor, out: cute.Tensor, stream: CUstream):
    grid = (matrix.shape[0], 1, 1)
    scale_kernel(matrix, factors, out).launch(grid=grid, block=(THREADS, 1, 1), stream=stream)


@functools.cache
def compiled():
    rows, columns = cute.sym_int(), cute.sym_int()
    matrix = cute.runtime.make_fake_compact_tensor(Float32, (rows, columns), stride_order=(1, 0))
    factors = cute.runtime.make_fake_compact_tensor(Float32, (rows,))
    stream = cute.runtime.make_fake_stream(use_tvm_ffi_env_stream=True)
    return cute.compile(launch_scale, matrix, factors, matrix, stream, options="--enable-tvm-ffi")


def scale(matrix, factors):
    out = matrix.new_empty(matrix.shape)
    compiled()(matrix, factors, out)
    return out
