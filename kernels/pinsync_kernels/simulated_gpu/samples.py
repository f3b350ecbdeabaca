"""Works out a plausible sample of a result that would cost too much to compute."""

import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch
from torch.utils._pytree import tree_map

from pinsync_kernels.simulated_gpu import factories, values
from pinsync_kernels.simulated_gpu.memory import CPU

# These treat every element alike, though torch does not call them pointwise.
_ELEMENTWISE = ("_to_copy", "clone", "copy", "fill", "zero", "normal", "uniform", "random")
_REDUCTIONS: dict[str, Callable[[torch.Tensor], torch.Tensor]] = {
    **dict.fromkeys(("max", "amax"), torch.max),
    **dict.fromkeys(("min", "amin"), torch.min),
    **dict.fromkeys(("mean", "median"), torch.mean),
    **dict.fromkeys(("sum", "nansum"), torch.sum),
    **dict.fromkeys(("norm", "linalg_vector_norm"), torch.linalg.vector_norm),
    "std": torch.std,
    "var": torch.var,
    "all": torch.all,
    "any": torch.any,
    "count_nonzero": torch.count_nonzero,
}


def sample_for(
    op: Any,
    args: Sequence[Any],
    kwargs: Mapping[str, Any],
    inputs: Sequence[torch.Tensor],
    result: torch.Tensor,
) -> torch.Tensor:
    try:
        sample = _worked_out(op, args, kwargs, inputs, result)
    except (RuntimeError, TypeError, IndexError):
        # The CPU lacks some operators, and some types.
        sample = None
    if sample is None or sample.numel() not in (1, values.SAMPLE_SIZE):
        return values.usual_sample(result.dtype)
    return sample.reshape(-1).expand(values.SAMPLE_SIZE).contiguous()


def _worked_out(
    op: Any,
    args: Sequence[Any],
    kwargs: Mapping[str, Any],
    inputs: Sequence[torch.Tensor],
    result: torch.Tensor,
) -> torch.Tensor | None:
    name = op.overloadpacket.__name__.rstrip("_")
    if not inputs or name.startswith("new_") or _is_elementwise(op):
        shortened = [
            _shortened(formal.name, a)
            for formal, a in zip(op._schema.arguments, args, strict=False)
        ]
        options = {k: _shortened(k, v) for k, v in kwargs.items() if k != "memory_format"}
        if name in ("arange", "randperm"):
            return factories.arange(values.SAMPLE_SIZE, device=CPU).to(result.dtype)
        if name in ("eye", "linspace"):
            return None
        made = op(*shortened, **options)
        return made.to(result.dtype) if isinstance(made, torch.Tensor) else None
    if name in _REDUCTIONS and not (result.dtype == torch.int64 and inputs[0].is_floating_point()):
        return _REDUCTIONS[name](values.sample_of(inputs[0]).double()).to(result.dtype)
    # Most other operators move values about, or give ones of the same order.
    alike = next((each for each in inputs if each.dtype == result.dtype), None)
    return None if alike is None else values.sample_of(alike)


@functools.cache
def _is_elementwise(op: Any) -> bool:
    name = op.overloadpacket.__name__.rstrip("_")
    return torch.Tag.pointwise in op.tags or name in _ELEMENTWISE or name.endswith("_like")


def _shortened(name: str, argument: Any) -> Any:
    if name == "size":
        return [values.SAMPLE_SIZE]
    return tree_map(_as_sample, argument)


def _as_sample(value: Any) -> Any:
    if isinstance(value, torch.device):
        return CPU
    if not isinstance(value, torch.Tensor):
        return value
    sample = values.sample_of(value).clone()
    return sample if value.dim() else sample[0]
