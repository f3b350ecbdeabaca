"""The arguments for which torch would turn to CUDA itself: a GPU's bare number, and pinning."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch.overrides import TorchFunctionMode

from pinsync_kernels.simulated_gpu.memory import pinned

# Function -> the position at which it may be given a device.
_POSITIONS = {torch.device: 0, torch._C._nn._parse_to: 0, torch._C.TensorBase.to: 1}


class NumberedDevices(TorchFunctionMode):
    """torch leaves it during each call, so code that such a call runs has to enter it again."""

    def __torch_function__(
        self,
        function: Callable[..., Any],
        types: object,
        args: Sequence[Any] = (),
        kwargs: dict[str, Any] | None = None,
    ) -> Any:
        kwargs = kwargs or {}
        if type(kwargs.get("device")) is int:
            kwargs = kwargs | {"device": f"cuda:{kwargs['device']}"}
        position = _POSITIONS.get(function, len(args))
        if position < len(args) and type(args[position]) is int:
            args = (*args[:position], f"cuda:{args[position]}", *args[position + 1 :])
        if kwargs.get("pin_memory"):
            # `torch.tensor` pins its data where no dispatch mode can see.
            return pinned(function(*args, **kwargs | {"pin_memory": False}))
        return function(*args, **kwargs)
