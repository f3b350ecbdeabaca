"""CUDA graphs. Each launch is checked while it is captured, so a replay has nothing to add."""

import contextlib
import itertools
from collections.abc import Iterator
from typing import Any

import torch

from pinsync_kernels.harness import ledger
from pinsync_kernels.harness.blame import Inconclusive
from pinsync_kernels.simulated_gpu import streams
from pinsync_kernels.simulated_gpu.answers import always, answer

_pools = itertools.count(1)
_capturing: list["CUDAGraph"] = []


class CUDAGraph:
    """As `torch.cuda.CUDAGraph`."""

    def __init__(self, keep_graph: bool = False, **_options: object) -> None:
        self._pool = graph_pool_handle()

    def capture_begin(self, *_args: object, **_kwargs: object) -> None:
        _capturing.append(self)

    def capture_end(self) -> None:
        _capturing.remove(self)

    def replay(self) -> None:
        ledger.current().launch_count += 1

    def pool(self) -> tuple[int, int]:
        return self._pool

    def reset(self, *_args: object) -> None:
        pass

    instantiate = enable_debug_mode = register_generator_state = reset

    def raw_cuda_graph(self, *_args: object) -> int:
        raise Inconclusive("it looks inside a CUDA graph, which only a GPU has")

    raw_cuda_graph_exec = debug_dump = raw_cuda_graph


class MemPool:
    """As `torch.cuda.MemPool`. All memory comes from one place."""

    def __init__(self, *_args: object, **_options: object) -> None:
        self.id = graph_pool_handle()

    def use_count(self) -> int:
        return 1


def is_capturing() -> bool:
    return bool(_capturing)


def graph_pool_handle() -> tuple[int, int]:
    return 0, next(_pools)


@contextlib.contextmanager
def graph(
    cuda_graph: CUDAGraph,
    pool: object = None,
    stream: Any = None,
    *_mode: object,
    **_options: object,
) -> Iterator[None]:
    with stream or streams.Stream():
        cuda_graph.capture_begin()
        try:
            yield
        finally:
            cuda_graph.capture_end()


def install(undo: contextlib.ExitStack) -> None:
    names = {
        "CUDAGraph": CUDAGraph,
        "graph": graph,
        "graph_pool_handle": graph_pool_handle,
        "is_current_stream_capturing": is_capturing,
        "make_graphed_callables": lambda callables, *_args, **_kwargs: callables,
    }
    for module in (torch.cuda, torch.cuda.graphs):
        answer(undo, module, names)
    pools = {"MemPool": MemPool, "use_mem_pool": always(contextlib.nullcontext())}
    for module in (torch.cuda, torch.cuda.memory):
        answer(undo, module, pools)
    answer(undo, torch._C, {"_cuda_isCurrentStreamCapturing": is_capturing})
