"""The shapes, strides and types of an operator's results, from torch's own rules for them."""

from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import torch

from pinsync_kernels.simulated_gpu import factories

_META = torch.device("meta")
_MOST_REMEMBERED = 1 << 14

# A reference loop asks the same again and again, and many of the rules are slow Python.
_remembered: dict[Hashable, Any] = {}


def results_of(op: Any, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
    """With a tensor on the meta device for each result. Raises as the operator would."""
    key = (op, _key(args), _key(tuple(kwargs.items())), torch.get_default_dtype())
    if key not in _remembered:
        if len(_remembered) > _MOST_REMEMBERED:
            _remembered.clear()
        options = {name: _on_meta(value) for name, value in kwargs.items()}
        if _takes_a_device(op):
            options["device"] = _META
        with factories.restored():
            _remembered[key] = op(*_on_meta(args), **options)
    return _remembered[key]


def _takes_a_device(op: Any) -> bool:
    return any(each.name == "device" and each.kwarg_only for each in op._schema.arguments)


def _key(value: Any) -> Any:
    if isinstance(value, torch.Tensor):
        return value.shape, value.stride(), value.dtype
    if isinstance(value, list | tuple):
        return tuple(map(_key, value))
    if isinstance(value, torch.Generator):
        return torch.Generator
    return type(value), value


def _on_meta(value: Any) -> Any:
    if isinstance(value, torch.Tensor):
        return factories.empty_strided(value.shape, value.stride(), dtype=value.dtype, device=_META)
    if isinstance(value, list | tuple):
        return list(map(_on_meta, value))
    return None if isinstance(value, torch.Generator) else value
