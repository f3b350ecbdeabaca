"""Streams and events. Nothing is ever queued, so nothing is waited for."""

import contextlib
import itertools
import threading
from typing import Any

import torch

from pinsync_kernels.harness import patches
from pinsync_kernels.simulated_gpu.answers import answer
from pinsync_kernels.simulated_gpu.guesses import note_guess
from pinsync_kernels.simulated_gpu.memory import GPU

# CUDA gives the first few numbers special meanings.
_handles = itertools.count(1 << 16, 16)


class Event(torch.Event):
    """As `torch.cuda.Event`."""

    device = GPU

    def __new__(cls, *_args: object, **_kwargs: object) -> Any:
        return super().__new__(cls, "cpu")

    def __init__(self, *_args: object, **_kwargs: object) -> None:
        self.cuda_event = next(_handles)

    def query(self) -> bool:
        return True

    def elapsed_time(self, _end: object) -> float:
        note_guess()
        return 1.0

    def record(self, stream: object = None) -> None:
        pass

    wait = synchronize = record


class Stream(torch.Stream):
    """As `torch.cuda.Stream`."""

    device = GPU
    device_index = 0
    priority = 0

    def __new__(cls, *_args: object, **_kwargs: object) -> Any:
        return super().__new__(cls, "cpu")

    def __init__(self, *_args: object, **_kwargs: object) -> None:
        self.cuda_stream = next(_handles)
        self._before: list[Stream] = []

    @property
    def native_handle(self) -> int:
        return self.cuda_stream

    def __cuda_stream__(self) -> tuple[int, int]:
        return 0, self.cuda_stream

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Stream) and other.cuda_stream == self.cuda_stream

    def __ne__(self, other: object) -> bool:
        return not self == other

    def __hash__(self) -> int:
        return hash(self.cuda_stream)

    def __enter__(self) -> "Stream":
        self._before.append(current_stream())
        set_stream(self)
        return self

    def __exit__(self, *_error: object) -> None:
        set_stream(self._before.pop())

    def query(self) -> bool:
        return True

    def record_event(self, event: Event | None = None) -> Event:
        return event or Event()

    def synchronize(self, *_other: object) -> None:
        pass

    wait_event = wait_stream = synchronize

    @staticmethod
    def priority_range() -> tuple[int, int]:
        return 0, -3


class ExternalStream(Stream):
    """As `torch.cuda.ExternalStream`."""

    def __init__(self, stream_ptr: int, *_args: object, **_kwargs: object) -> None:
        super().__init__()
        self.cuda_stream = int(stream_ptr)


DEFAULT = ExternalStream(0)


class _Current(threading.local):
    stream: Stream = DEFAULT


_current = _Current()


def current_stream(device: object = None) -> Stream:
    return _current.stream


def set_stream(stream: Stream | None) -> None:
    _current.stream = stream or _current.stream


class StreamContext:
    """As `torch.cuda.StreamContext`."""

    def __init__(self, stream: Stream | None) -> None:
        self.stream = stream

    def __enter__(self) -> None:
        if self.stream:
            self.stream.__enter__()

    def __exit__(self, *error: object) -> None:
        if self.stream:
            self.stream.__exit__(*error)


def install(undo: contextlib.ExitStack) -> None:
    kinds = {"Stream": Stream, "ExternalStream": ExternalStream, "Event": Event}
    choosing = {"current_stream": current_stream, "set_stream": set_stream}
    others = {
        "default_stream": lambda device=None: DEFAULT,
        "get_stream_from_external": ExternalStream,
        "stream": StreamContext,
        "StreamContext": StreamContext,
    }
    answer(undo, torch.cuda, kinds | choosing | others)
    answer(undo, torch.cuda.streams, kinds)
    answer(undo, torch.accelerator, choosing)
    patches.replace_all(undo, torch, {"Stream": _either(Stream), "Event": _either(Event)})
    raw = {"_cuda_getCurrentRawStream": lambda _device: current_stream().cuda_stream}
    answer(undo, torch._C, raw)
    patches.replace_all(undo, torch.Tensor, {"record_stream": lambda _tensor, _stream: None})


def _either(simulated: type) -> type:
    """`torch.Stream` and `torch.Event` are the GPU's unless they are asked for another device."""
    generic: Any = simulated.__base__

    class Meta(type(generic)):  # type: ignore[misc]
        def __instancecheck__(cls, instance: object) -> bool:
            return type.__instancecheck__(generic if cls is either else cls, instance)

        def __subclasscheck__(cls, kind: type) -> bool:
            return type.__subclasscheck__(generic if cls is either else cls, kind)

        def __call__(cls, *args: Any, **kwargs: Any) -> Any:
            if cls is not either:
                return super().__call__(*args, **kwargs)
            device = kwargs.get("device") or (args[0] if args else GPU)
            is_for_the_gpu = isinstance(device, int) or torch.device(device).type == "cuda"
            return (simulated if is_for_the_gpu else generic)(*args, **kwargs)

    either: type = Meta(simulated.__name__, (generic,), {"__module__": "torch"})
    return either
