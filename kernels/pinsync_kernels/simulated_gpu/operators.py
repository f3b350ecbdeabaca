"""Carries out torch's operators for the simulated GPU.

Small tensors are computed on the CPU. For large ones only the shapes and a sample are worked out.
"""

import contextlib
import functools
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import torch
from torch._library.custom_ops import OPDEFS
from torch.utils._python_dispatch import TorchDispatchMode

from pinsync_kernels.harness import ledger, patches
from pinsync_kernels.harness.blame import Inconclusive
from pinsync_kernels.simulated_gpu import factories, graphs, memory, shapes, values
from pinsync_kernels.simulated_gpu.guesses import note_guess, note_read
from pinsync_kernels.simulated_gpu.memory import CPU, GPU
from pinsync_kernels.simulated_gpu.numbered_devices import NumberedDevices
from pinsync_kernels.simulated_gpu.samples import sample_for

_Key = torch._C.DispatchKey
_aten = torch.ops.aten

_TORCHS_OWN = ("aten", "prims")
_PLAIN_TYPES = (torch.Tensor, torch.nn.Parameter)
# Where the code is that only rearranges a tensor's sizes and strides.
_GENERIC_KEYS = (
    _Key.CPU,
    _Key.CompositeExplicitAutograd,
    _Key.CompositeExplicitAutogradNonFunctional,
)
_UNDECLARED_VIEWS = ("_unsafe_view", "unsafe_split", "unsafe_split_with_sizes", "set_")
# These read nothing of their first argument but its shape.
_OVERWRITING = ("copy_", "fill_", "zero_", "normal_", "uniform_", "random_", "bernoulli_")
# Routing and sorting give indices that must be valid, so they are computed for larger inputs.
_CHOOSING = ("topk", "sort", "argmax", "argmin", "multinomial", "randperm")
_MOST_CHOSEN_FROM = 1 << 22
# A kernel's output is taken to be right: these give that answer where one side is made up.
_AGREEMENT = {"eq": True, "ne": False, "sub": 0}


class _Call(NamedTuple):
    op: Any
    args: Sequence[Any]
    kwargs: Mapping[str, Any]
    # The tensors whose values matter, and those that are written in place.
    inputs: list[torch.Tensor]
    written: list[torch.Tensor]
    device: torch.device

    @property
    def name(self) -> str:
        return _name(self.op)


class Operators(TorchDispatchMode):
    """Sees every operator of one thread, on either device."""

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        # Nothing is traced here, and torch's guard against that would slow every operator.
        return False

    def __torch_dispatch__(
        self, op: Any, types: Any, args: Sequence[Any] = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        if any(kind not in _PLAIN_TYPES for kind in types):
            return NotImplemented
        # A function mode would take a call for one dispatch key to be an ordinary one.
        with torch._C.DisableTorchFunction():
            return self._dispatch(op, args, kwargs or {})

    def _dispatch(self, op: Any, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
        tensors = _tensors((args, tuple(kwargs.values())))
        device = kwargs.get("device") or (GPU if any(each.is_cuda for each in tensors) else CPU)
        if device.type not in ("cpu", "cuda") or not all(map(_is_ordinary, tensors)):
            return op(*args, **kwargs)
        if op.namespace not in _TORCHS_OWN:
            return self._call_custom(op, args, kwargs, device)
        if special := _SPECIAL.get(op):
            return special(*args, **kwargs)
        if key := _key_of_generic_code(op):
            with self:
                return op._op_dk(key, *args, **kwargs)
        if op is _aten.index.Tensor and any(map(_is_a_mask, args[1])):
            with self:
                return op(args[0], list(_as_indices(args[1])))
        if kwargs.get("pin_memory"):
            with self:
                return memory.pinned(op(*args, **kwargs | {"pin_memory": False}))
        if device.type == "cuda" and device.index:
            raise Inconclusive(f"it needs {device}, and a rehearsal has one GPU")
        written = _written(op, args, kwargs)
        inputs = _read_by(op, args, kwargs, tensors)
        return _carry_out(_Call(op, args, kwargs, inputs, written, device))

    def _call_custom(
        self, op: Any, args: Sequence[Any], kwargs: dict[str, Any], device: torch.device
    ) -> Any:
        if device.type == "cpu":
            return op(*args, **kwargs)
        if body := _python_body(op):
            with self:
                return body(*args, **kwargs)
        ledger.current().left_out(f"{op.name()}, which is CUDA C++")
        ledger.current().launch_count += 1
        call = _Call(op, args, kwargs, [], _written(op, args, kwargs), device)
        try:
            expected = shapes.results_of(op, args, kwargs) if op._schema.returns else None
        except RuntimeError:
            raise Inconclusive(
                f"{op.name()} is CUDA C++, whose result only a GPU can give"
            ) from None
        results = _allocated(call, expected)
        for tensor in (*call.written, *_tensors(results)):
            values.mark_sampled(tensor, values.usual_sample(tensor.dtype))
        return results


def install(undo: contextlib.ExitStack) -> None:
    undo.enter_context(_in_this_thread())
    start = threading.Thread._bootstrap_inner  # type: ignore[attr-defined]

    def start_with_the_gpu(thread: threading.Thread) -> None:
        with _in_this_thread():
            start(thread)

    patches.replace_all(undo, threading.Thread, {"_bootstrap_inner": start_with_the_gpu})


@contextlib.contextmanager
def _in_this_thread() -> Iterator[None]:
    # `torch.tensor(..., device="cuda")` would otherwise move its data where no mode can see.
    torch._C._set_only_lift_cpu_tensors(True)
    try:
        with Operators(), NumberedDevices():
            yield
    finally:
        torch._C._set_only_lift_cpu_tensors(False)


def _carry_out(call: _Call) -> Any:
    if _depends_on_values(call.op):
        return _read(call)
    try:
        expected = shapes.results_of(call.op, call.args, call.kwargs)
    except Exception as error:
        has_no_rule = isinstance(error, NotImplementedError)
        # Where the call is wrong, the CPU words that more as a GPU would.
        if has_no_rule or (call.inputs and all(map(values.is_small, call.inputs))):
            return _computed_without_shapes(call)
        raise
    _resize_outputs(call, expected)
    results = _allocated(call, expected)
    outputs = call.written or _tensors(results)
    is_made_up = any(map(values.is_made_up, call.inputs)) or graphs.is_capturing()
    if "empty" in call.name:
        for tensor in outputs:
            values.mark_blank(tensor)
    elif call.name.endswith(("zeros", "zeros_like")) and not call.written:
        values.mark_written(outputs[0], is_made_up=False)
    elif is_made_up and _compares_like_with_like(call):
        agreement = factories.tensor(_AGREEMENT[call.name], device=CPU).to(outputs[0].dtype)
        values.mark_sampled(outputs[0], agreement.repeat(values.SAMPLE_SIZE))
    elif not (_is_cheap(call, outputs) and _computed_into(call, outputs, is_made_up)):
        for tensor in outputs:
            sample = sample_for(call.op, call.args, call.kwargs, call.inputs, tensor)
            values.mark_sampled(tensor, sample)
    return results


def _compares_like_with_like(call: _Call) -> bool:
    if call.name not in _AGREEMENT or len(call.inputs) != 2 or call.written:
        return False
    one, other = call.inputs
    is_arithmetic_on_indices = call.name == "sub" and not one.is_floating_point()
    is_alike = one.shape == other.shape and one is not other
    return is_alike and not is_arithmetic_on_indices and not _tests_a_number(call)


def _tests_a_number(call: _Call) -> bool:
    """Such as whether a scale is 1, by which code skips a kernel. The plausible value decides."""
    are_numbers = all(each.numel() == 1 for each in call.inputs)
    return are_numbers and call.name != "sub" and not all(map(values.is_made_up, call.inputs))


def _is_cheap(call: _Call, outputs: Sequence[torch.Tensor]) -> bool:
    if not all(map(values.is_in_memory, call.written)):
        return False
    if call.name in _CHOOSING:
        return all(each.numel() <= _MOST_CHOSEN_FROM for each in (*call.inputs, *outputs))
    return all(map(values.is_small, (*call.inputs, *outputs)))


def _computed_into(call: _Call, outputs: Sequence[torch.Tensor], is_made_up: bool) -> bool:
    """False where the CPU lacks the operator or the type, or a made-up index is out of range."""
    try:
        computed = _on_the_host(call)
        if not call.written:
            for output, result in zip(outputs, _tensors(computed), strict=True):
                memory.on_host(output).copy_(result)
    except (RuntimeError, IndexError, ValueError):
        return False
    for output in outputs:
        values.mark_written(output, is_made_up=is_made_up)
    return True


def _read(call: _Call) -> Any:
    """For an operator whose result is a Python value, or has a shape that depends on values."""
    is_made_up = any(map(values.is_made_up, call.inputs))
    if is_made_up and call.name in ("equal", "allclose") and not _tests_a_number(call):
        note_guess(is_truth=True)
        return call.name == "allclose" or call.args[0].shape == call.args[1].shape
    result = _computed_without_shapes(call)
    note_read()
    if is_made_up:
        note_guess(is_size=not isinstance(result, bool | float), is_truth=isinstance(result, bool))
    return result


def _computed_without_shapes(call: _Call) -> Any:
    is_made_up = any(map(values.is_made_up, call.inputs))
    try:
        computed = _on_the_host(call)
    except NotImplementedError:
        if not call.written:
            raise
        # Only a GPU has this operator, and its results are there already.
        for output in call.written:
            values.mark_sampled(output, values.usual_sample(output.dtype))
        return _allocated(call, None)
    results = _allocated(call, computed)
    if not call.written:
        for output, result in zip(_tensors(results), _tensors(computed), strict=True):
            memory.on_host(output).copy_(result)
    for output in call.written or _tensors(results):
        if values.is_in_memory(output):
            values.mark_written(output, is_made_up=is_made_up)
    return results


def _on_the_host(call: _Call) -> Any:
    def lowered(value: Any) -> Any:
        if isinstance(value, torch.Tensor):
            is_read = any(value is each for each in call.inputs)
            return values.readable(value) if is_read else memory.on_host(value)
        return CPU if isinstance(value, torch.device) else value

    kwargs = {name: _mapped(lowered, value) for name, value in call.kwargs.items()}
    return call.op(*_mapped(lowered, call.args), **kwargs)


def _allocated(call: _Call, expected: Any) -> Any:
    """New tensors like the expected ones. An operator that writes in place returns its argument."""
    if call.written and any(each.alias_info for each in call.op._schema.returns):
        return call.written[0] if len(call.op._schema.returns) == 1 else tuple(call.written)

    def like(value: Any) -> Any:
        if not isinstance(value, torch.Tensor):
            return value
        return memory.allocate(value.shape, value.stride(), value.dtype, call.device)

    return _mapped(like, expected)


def _resize_outputs(call: _Call, expected: Any) -> None:
    """An `out` argument gets the result's shape."""
    if call.written and any(each.is_out for each in call.op._schema.arguments):
        for output, wanted in zip(call.written, _tensors(expected), strict=False):
            if output.shape != wanted.shape:
                _resize(output, wanted.shape)


def _resize(tensor: torch.Tensor, size: Sequence[int], **_options: object) -> torch.Tensor:
    stride = factories.empty(size, device="meta").stride()
    storage, offset = tensor.untyped_storage(), tensor.storage_offset()
    if (offset + memory.span(size, stride)) * tensor.element_size() > storage.nbytes():
        larger = memory.allocate(size, stride, tensor.dtype, tensor.device)
        values.mark_blank(larger)
        storage, offset = larger.untyped_storage(), 0
    _aten.set_.source_Storage_storage_offset._op_dk(_Key.CPU, tensor, storage, offset, size, stride)
    return tensor


_SPECIAL: dict[Any, Callable[..., Any]] = {
    _aten.resize_.default: _resize,
    # With a mode on, this one would only ask the mode again.
    _aten.detach.default: _aten.detach.default,
    _aten.record_stream.default: lambda _tensor, _stream: None,
    _aten._assert_async.default: lambda _tensor: None,
    _aten._assert_async.msg: lambda _tensor, _message: None,
}


@functools.cache
def _name(op: Any) -> str:
    return str(op.overloadpacket.__name__)


@functools.cache
def _key_of_generic_code(op: Any) -> Any:
    """For a view, or an operator that is made of others. Neither touches a value itself."""

    def has_code(key: Any) -> bool:
        return bool(torch._C._dispatch_has_kernel_for_dispatch_key(op.name(), key))

    if has_code(_Key.CompositeImplicitAutograd):
        # Autograd takes these apart, so they arrive whole only under `inference_mode`.
        return _Key.CompositeImplicitAutograd
    if op.is_view or torch.Tag.inplace_view in op.tags or _name(op) in _UNDECLARED_VIEWS:
        return next(filter(has_code, _GENERIC_KEYS), None)
    return None


@functools.cache
def _depends_on_values(op: Any) -> bool:
    tags = {torch.Tag.data_dependent_output, torch.Tag.dynamic_output_shape}
    return bool(tags.intersection(op.tags)) and op is not _aten.index.Tensor


def _is_ordinary(tensor: torch.Tensor) -> bool:
    is_dense = tensor.layout == torch.strided and not tensor.is_quantized and not tensor.is_nested
    return is_dense and not tensor.is_meta


def _is_a_mask(index: torch.Tensor | None) -> bool:
    return index is not None and index.dtype in (torch.bool, torch.uint8)


def _as_indices(indices: Sequence[torch.Tensor | None]) -> Iterator[torch.Tensor | None]:
    """Only the masks are then read, and not the tensor that they select from."""
    for index in indices:
        yield from index.nonzero().unbind(1) if index is not None and _is_a_mask(index) else [index]


def _read_by(
    op: Any, args: Sequence[Any], kwargs: Mapping[str, Any], tensors: list[torch.Tensor]
) -> list[torch.Tensor]:
    name = _name(op)
    if name in _OVERWRITING or name.endswith("_like") or name.startswith("new_"):
        return _tensors(args[1:])
    if name.rstrip("_") in ("index_put", "_index_put_impl", "scatter", "index_copy"):
        # They keep the rest of their first argument, so a blank one is none the worse.
        return _tensors(args[1:]) if name.endswith("_") else tensors
    outs = [kwargs.get(each.name) for each in op._schema.arguments if each.is_out]
    return _tensors(
        (args, [value for value in kwargs.values() if not any(value is o for o in outs)])
    )


def _written(op: Any, args: Sequence[Any], kwargs: Mapping[str, Any]) -> list[torch.Tensor]:
    if not op._schema.is_mutable:
        return []
    formals = op._schema.arguments
    given = dict(zip((formal.name for formal in formals), args, strict=False)) | dict(kwargs)
    return _tensors([given.get(f.name) for f in formals if f.alias_info and f.alias_info.is_write])


def _python_body(op: Any) -> Callable[..., Any] | None:
    """A custom operator's own code, where that is Python and so may call a kernel."""
    if definition := OPDEFS.get(op.name()):
        return functools.partial(
            _as_program, definition._backend_fns.get("cuda", definition._init_fn)
        )
    for key in (_Key.CUDA, _Key.CompositeExplicitAutograd, _Key.CompositeImplicitAutograd):
        if f"{op.name().replace('::', '/')}/{key.name}" in torch.library._impls:
            return functools.partial(op._op_dk, key)
    return None


def _as_program(body: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    with torch._C._EnableTorchFunction(), NumberedDevices():
        return body(*args, **kwargs)


def _tensors(value: Any) -> list[torch.Tensor]:
    if isinstance(value, torch.Tensor):
        return [value]
    if isinstance(value, list | tuple):
        return [tensor for item in value for tensor in _tensors(item)]
    return []


def _mapped(change: Callable[[Any], Any], value: Any) -> Any:
    if isinstance(value, list | tuple):
        items = [_mapped(change, item) for item in value]
        return items if isinstance(value, list) else tuple(items)
    return change(value)
