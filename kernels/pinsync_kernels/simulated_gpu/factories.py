"""torch's functions that make tensors, as they were before any test replaced them.

Suites wrap these to poison or to count allocations, and must not see those of the simulation.
"""

import contextlib
import threading
from collections.abc import Iterator

import torch

arange = torch.arange
empty = torch.empty
empty_like = torch.empty_like
empty_strided = torch.empty_strided
frombuffer = torch.frombuffer
linspace = torch.linspace
ones = torch.ones
tensor = torch.tensor
zeros = torch.zeros

_ORIGINALS = {each.__name__: each for each in (empty, empty_like, empty_strided, ones, zeros)}
_restoring = threading.RLock()


@contextlib.contextmanager
def restored() -> Iterator[None]:
    """For torch's rules for shapes, which are Python and look these up each time."""
    with _restoring:
        replaced = {name: getattr(torch, name) for name in _ORIGINALS}
        vars(torch).update(_ORIGINALS)
        try:
            yield
        finally:
            vars(torch).update(replaced)
