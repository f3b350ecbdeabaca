"""Runs a backward pass. torch's own engine needs a GPU's threads and streams."""

import contextlib
from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import torch
from torch.autograd.function import BackwardCFunction, FunctionCtx
from torch.autograd.graph import GradientEdge, get_gradient_edge

from pinsync_kernels.harness import patches
from pinsync_kernels.simulated_gpu import factories
from pinsync_kernels.simulated_gpu.numbered_devices import NumberedDevices

Gradient: TypeAlias = "torch.Tensor | None"
Edge = tuple[Any, int]

# torch keeps this setting of a node where Python cannot read it.
_WANTS_ZEROS = "_pinsync_materialize_grads"


def install(undo: contextlib.ExitStack) -> None:
    engine = _Engine()
    patches.replace_all(undo, torch.autograd.Variable, {"_execution_engine": engine})
    patches.replace_all(undo, torch.Tensor, {"retain_grad": _retain_grad})
    patches.replace_all(undo, FunctionCtx, {"set_materialize_grads": _set_materialize_grads})


class _Engine:
    """Calls each node once all its gradients have arrived."""

    def __init__(self) -> None:
        self._afterwards: list[Callable[[], None]] = []

    def queue_callback(self, callback: Callable[[], None]) -> None:
        self._afterwards.append(callback)

    def is_checkpoint_valid(self) -> bool:
        return True

    def run_backward(
        self,
        tensors: Sequence[Any],
        grad_tensors: Sequence[Gradient],
        keep_graph: bool,
        create_graph: bool,
        inputs: Sequence[Any] = (),
        allow_unreachable: bool = False,
        accumulate_grad: bool = False,
    ) -> tuple[Gradient, ...] | None:
        roots = [_edge(tensor) for tensor in tensors]
        wanted = [_edge(tensor) for tensor in inputs]
        with torch.set_grad_enabled(create_graph), NumberedDevices():
            arrived = _propagate(roots, grad_tensors)
            if accumulate_grad:
                _accumulate(arrived, wanted)
        while self._afterwards:
            self._afterwards.pop(0)()
        if accumulate_grad:
            return None
        gradients = tuple(arrived.get(edge) for edge in wanted)
        if not allow_unreachable and any(gradient is None for gradient in gradients):
            raise RuntimeError("One of the differentiated Tensors was not used in the graph.")
        return gradients


def _edge(tensor: Any) -> Edge:
    edge = tensor if isinstance(tensor, GradientEdge) else get_gradient_edge(tensor)
    return edge.node, edge.output_nr


def _propagate(roots: Sequence[Edge], gradients: Sequence[Gradient]) -> dict[Edge, torch.Tensor]:
    arrived: dict[Edge, torch.Tensor] = {}
    for edge, gradient in zip(roots, gradients, strict=True):
        _add(arrived, edge, gradient)
    awaited = _senders([node for node, _ in roots])
    ready = [node for node in dict.fromkeys(node for node, _ in roots) if not awaited[node]]
    while ready:
        # The latest first, as torch does.
        ready.sort(key=lambda node: node._sequence_nr())
        node = ready.pop()
        if not node.next_functions:
            continue
        given = [arrived.get((node, number)) for number in range(len(node._input_metadata))]
        for edge, gradient in zip(node.next_functions, _call(node, given), strict=False):
            if edge[0] is not None:
                _add(arrived, edge, gradient)
                awaited[edge[0]] -= 1
                ready += [] if awaited[edge[0]] else [edge[0]]
    return arrived


def _senders(roots: Sequence[Any]) -> Counter[Any]:
    counts: Counter[Any] = Counter()
    pending, seen = list(set(roots)), set(roots)
    while pending:
        for node, _ in pending.pop().next_functions:
            if node is not None:
                counts[node] += 1
                pending += [] if node in seen else [node]
                seen.add(node)
    return counts


def _call(node: Any, given: list[Gradient]) -> Sequence[Gradient]:
    """One gradient for each of the node's edges."""
    if not isinstance(node, BackwardCFunction):
        results = node(*given)
        return results if isinstance(results, tuple) else (results,)
    if getattr(node, _WANTS_ZEROS, True):
        given = list(map(_or_zeros, given, node._input_metadata))
    results = node.apply(*given)
    results = results if isinstance(results, tuple) else (results,)
    # A Python function answers for all its arguments, and only tensors have edges.
    needed = iter(
        r for r, is_needed in zip(results, node.needs_input_grad, strict=False) if is_needed
    )
    return [None if edge is None else next(needed, None) for edge, _ in node.next_functions]


def _or_zeros(gradient: Gradient, metadata: Any) -> Gradient:
    if gradient is not None:
        return gradient
    # An output that is no tensor, or is not differentiable, has no metadata to speak of.
    with contextlib.suppress(RuntimeError):
        return factories.zeros(metadata.shape, dtype=metadata.dtype, device="cuda")
    return None


def _add(arrived: dict[Edge, torch.Tensor], edge: Edge, gradient: Gradient) -> None:
    if gradient is None:
        return
    metadata = edge[0]._input_metadata[edge[1]]
    if list(gradient.shape) != list(metadata.shape):
        gradient = gradient.sum_to_size(metadata.shape)
    gradient = gradient.to(metadata.dtype)
    arrived[edge] = arrived[edge] + gradient if edge in arrived else gradient


def _accumulate(arrived: dict[Edge, torch.Tensor], only: Sequence[Edge]) -> None:
    for edge, gradient in arrived.items():
        node, number = edge
        tensor = getattr(node, "variable", None) if not node.next_functions else None
        if tensor is None:
            tensor = node.metadata.get(("retained", number))
        if tensor is not None and (not only or edge in only):
            _give(tensor, gradient)


def _give(tensor: torch.Tensor, gradient: torch.Tensor) -> None:
    for hook in (tensor._backward_hooks or {}).values():
        changed = hook(gradient)
        gradient = gradient if changed is None else changed
    if tensor.grad is None:
        tensor.grad = factories.empty_like(tensor).copy_(gradient)
    else:
        tensor.grad.add_(gradient)


def _retain_grad(tensor: torch.Tensor) -> None:
    torch._C.TensorBase.retain_grad(tensor)
    if tensor.grad_fn:
        tensor.grad_fn.metadata["retained", tensor.output_nr] = tensor


def _set_materialize_grads(context: Any, value: bool) -> None:
    setattr(context, _WANTS_ZEROS, value)
