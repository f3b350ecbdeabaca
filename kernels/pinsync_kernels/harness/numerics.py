"""Compares a kernel's outputs with a reference."""

import contextlib
import functools
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple
from unittest import mock

import torch

from pinsync_kernels.api import Bounds, Tensors
from pinsync_kernels.harness.blame import Inconclusive, WrongNumbers

ALLOCATORS = (
    (torch, "empty"),
    (torch, "empty_like"),
    (torch, "empty_strided"),
    (torch.Tensor, "new_empty"),
)


class Accuracy(NamedTuple):
    """How near an output is to its reference."""

    relative_error: float
    cosine: float

    def breach(self, bounds: Bounds) -> str | None:
        if self.relative_error < bounds.relative_error and self.cosine >= bounds.cosine:
            return None
        return (
            f"relative error {self.relative_error:.3g} (must be < {bounds.relative_error}), "
            f"cosine {self.cosine:.7f} (must be >= {bounds.cosine})"
        )

    def figures(self) -> dict[str, float]:
        return {
            "relative_error": float(f"{self.relative_error:.3g}"),
            "cosine": round(self.cosine, 7),
        }


def copies(tensors: Tensors) -> list[torch.Tensor]:
    """Copies on the CPU, which a later launch cannot change."""
    listed = [tensors] if isinstance(tensors, torch.Tensor) else tensors
    return [tensor.detach().to("cpu", copy=True) for tensor in listed]


def worst(accuracies: Sequence[Accuracy]) -> Accuracy:
    return Accuracy(
        relative_error=max(accuracy.relative_error for accuracy in accuracies),
        cosine=min(accuracy.cosine for accuracy in accuracies),
    )


def compare(outputs: Sequence[torch.Tensor], references: Sequence[torch.Tensor]) -> Accuracy:
    """The worst figures over the outputs."""
    got, wanted = ([tuple(tensor.shape) for tensor in side] for side in (outputs, references))
    if got != wanted or not got:
        raise Inconclusive(f"the launch gave shapes {got} and the reference {wanted}")
    return worst([_accuracy(*pair) for pair in zip(outputs, references, strict=True)])


def _accuracy(output: torch.Tensor, reference: torch.Tensor) -> Accuracy:
    output, reference = output.double().flatten(), reference.double().flatten()
    if not (reference.isfinite().all() and reference.any()):
        raise Inconclusive("the reference is all zeros or not finite, so it can judge nothing")
    if bad := int((~output.isfinite()).sum()):
        raise WrongNumbers(f"{bad} of {output.numel()} values are NaN, infinite or unwritten")
    lengths = float(output.norm() * reference.norm())
    return Accuracy(
        relative_error=float((output - reference).abs().mean() / reference.abs().mean()),
        cosine=float(output @ reference) / lengths if lengths else 0.0,
    )


def require_same_bits(first: Sequence[torch.Tensor], second: Sequence[torch.Tensor]) -> None:
    for one, other in zip(first, second, strict=True):
        if not torch.equal(_bytes(one), _bytes(other)):
            raise WrongNumbers("a second launch on the same inputs gave different bits")


def _bytes(tensor: torch.Tensor) -> torch.Tensor:
    return tensor.contiguous().flatten().view(torch.uint8)


@contextlib.contextmanager
def poisoned(outputs: Sequence[torch.Tensor]) -> Iterator[None]:
    """Fills the outputs with NaN, and so too each empty tensor that is allocated inside.

    torch reuses freed memory, so an unwritten tile could otherwise hold the last right answer.
    """
    for output in outputs:
        poison = torch.nan if output.is_floating_point() else torch.iinfo(output.dtype).max
        output.detach().fill_(poison)
    with contextlib.ExitStack() as patches:
        for owner, name in ALLOCATORS:
            patches.enter_context(mock.patch.object(owner, name, _poisoning(getattr(owner, name))))
        yield


def _poisoning(allocate: Callable[..., torch.Tensor]) -> Callable[..., torch.Tensor]:
    @functools.wraps(allocate)
    def allocate_poisoned(*args: Any, **kwargs: Any) -> torch.Tensor:
        tensor = allocate(*args, **kwargs)
        if tensor.is_floating_point() and type(tensor) is torch.Tensor:
            # All ones is NaN at every width from FP8 up.
            tensor.untyped_storage().fill_(0xFF)
        return tensor

    return allocate_poisoned
