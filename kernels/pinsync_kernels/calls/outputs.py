"""What a launch wrote, and whether two stacks wrote the same."""

import contextlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple
from unittest import mock

import torch

from pinsync_kernels.harness import numerics
from pinsync_kernels.harness.blame import WrongNumbers

Outputs = dict[str, torch.Tensor]

# A few launches understate how far a kernel with atomics can stray.
SPREAD_MARGIN = 4
# Another compiler may fuse or order operations otherwise, so a rounding of the output is allowed:
# no more than BF16's, and no less than a long FP32 sum's.
COARSEST_ROUNDING = 2**-8
FINEST_ROUNDING = 1e-5
# One element may be this many roundings of the largest one off.
PEAK_ROUNDINGS = 8


class Distance(NamedTuple):
    """How far two outputs are apart, on average and at worst."""

    # mean |difference| / mean |reference|. For integers, the share of elements that differ.
    mean: float
    # max |difference| / max |reference|
    peak: float


def launch(call: Callable[[], Any], tensors: Mapping[str, torch.Tensor]) -> tuple[Outputs, Outputs]:
    """The arguments as they were; and the results, with each argument that was written to."""
    before = {name: tensor.detach().clone() for name, tensor in tensors.items()}
    with numerics.poisoned(()), _zeroed_integers():
        result = call()
    if any(tensor.is_cuda for tensor in tensors.values()):
        torch.cuda.synchronize()
    given = {tensor.untyped_storage().data_ptr() for tensor in tensors.values()}
    written = {n: t for n, t in tensors.items() if (_bits(t) != _bits(before[n])).any()}
    returned = {
        name: tensor
        for name, tensor in _returned(result, "result")
        if tensor.untyped_storage().data_ptr() not in given
    }
    return before, {name: t.detach().clone() for name, t in (written | returned).items()}


def agreement(before: Outputs, got: Outputs, references: Sequence[Outputs]) -> float | None:
    """The worst relative error against the first of the reference's launches.

    None if they wrote nothing that could tell right from wrong.
    """
    errors = []
    for name in sorted(references[0].keys() | (got.keys() & before.keys())):
        start = before.get(name)
        wanted, *others, output = ((before | side).get(name) for side in (*references, got))
        if wanted is None or output is None or _form(output) != _form(wanted):
            raise WrongNumbers(f"`{name}` is missing, or has another shape or type")
        if distance := _distance(name, start, output, wanted):
            spreads = [_spread(name, start, other, wanted) for other in others]
            _require_near(name, distance, spreads, wanted.dtype)
            errors.append(distance.mean)
    return max(errors, default=None)


def _require_near(name: str, found: Distance, spreads: list[Distance], dtype: torch.dtype) -> None:
    mean, peak = _rounding(dtype)
    mean = max([mean, *(SPREAD_MARGIN * spread.mean for spread in spreads)])
    peak = max([peak, *(SPREAD_MARGIN * spread.peak for spread in spreads)])
    if found.mean > mean:
        raise WrongNumbers(f"`{name}` has relative error {found.mean:.3g} (must be <= {mean:.3g})")
    if found.peak > peak:
        raise WrongNumbers(
            f"an element of `{name}` is off by {found.peak:.3g} of the largest "
            f"(must be <= {peak:.3g})"
        )


def _rounding(dtype: torch.dtype) -> Distance:
    if _is_number(dtype):
        rounding = max(torch.finfo(dtype).eps / 2, FINEST_ROUNDING)
        return Distance(min(rounding, COARSEST_ROUNDING), min(PEAK_ROUNDINGS * rounding, 0.25))
    # Bytes are packed numbers, whose last bit may flip. Wider integers are indices.
    return Distance(COARSEST_ROUNDING if dtype.itemsize == 1 else 0.0, 0.0)


def _spread(name: str, start: Any, other: torch.Tensor, wanted: torch.Tensor) -> Distance:
    if _is_number(other.dtype):
        other = torch.where(other.float().isfinite(), other.double(), wanted.double())
    return _distance(name, start, other.to(wanted.dtype), wanted) or Distance(0.0, 0.0)


def _distance(
    name: str, start: torch.Tensor | None, output: torch.Tensor, wanted: torch.Tensor
) -> Distance | None:
    """Over the elements that either side wrote, so that a large cache cannot dilute an error."""
    differs = _bits(output) != _bits(wanted)
    counts = (
        torch.ones_like(differs) if start is None else differs | (_bits(wanted) != _bits(start))
    )
    if not _is_number(wanted.dtype):
        is_blank = not (differs.any() or _bits(wanted)[counts].any())
        return None if is_blank else Distance(float(differs[counts].double().mean()), 0.0)
    output, wanted = output.double()[counts], wanted.double()[counts]
    # What the reference left as NaN is padding.
    if bad := int((~wanted.isnan() & (output != wanted) & ~(output - wanted).isfinite()).sum()):
        raise WrongNumbers(f"{bad} values of `{name}` are NaN, infinite or unwritten")
    finite = wanted.isfinite()
    error, size = (output - wanted)[finite].abs(), wanted[finite].abs()
    if not (size.any() or error.any()):
        return None
    return Distance(float(error.mean() / size.mean()), float(error.max() / size.max()))


def _form(tensor: torch.Tensor) -> tuple[object, ...]:
    return tensor.shape, tensor.dtype


def _is_number(dtype: torch.dtype) -> bool:
    return dtype.is_floating_point and "float4" not in str(dtype)


def _bits(tensor: torch.Tensor) -> torch.Tensor:
    widths = {1: torch.uint8, 2: torch.int16, 4: torch.int32, 8: torch.int64}
    return tensor.detach().view(widths[tensor.element_size()])


def _returned(value: Any, name: str) -> Iterator[tuple[str, torch.Tensor]]:
    if isinstance(value, torch.Tensor):
        yield name, value
    elif isinstance(value, tuple | list | dict):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _returned(item, f"{name}[{key}]")


@contextlib.contextmanager
def _zeroed_integers() -> Iterator[None]:
    """Integers have no NaN, and what was in the memory before would differ between processes."""

    def zeroing(allocate: Callable[..., torch.Tensor]) -> Callable[..., torch.Tensor]:
        def allocate_zeroed(*args: Any, **kwargs: Any) -> torch.Tensor:
            tensor = allocate(*args, **kwargs)
            if not tensor.is_floating_point():
                tensor.untyped_storage().fill_(0)
            return tensor

        return allocate_zeroed

    with contextlib.ExitStack() as patches:
        for owner, name in numerics.ALLOCATORS:
            patches.enter_context(mock.patch.object(owner, name, zeroing(getattr(owner, name))))
        yield
