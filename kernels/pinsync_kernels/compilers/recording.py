"""What recording and replaying calls ask of each compiler.

This file and each compiler's `recording.py` also run inside the recorded program, as part of the
recorder. So their imports are relative, and of the standard library alone.
"""

import re
import sys
from collections.abc import Callable, Collection, Mapping
from types import FrameType, MappingProxyType
from typing import Any, NamedTuple


class BareLaunch(NamedTuple):
    """A kernel's launch as the program wrote it, for when no function around it can be stored."""

    # What the program holds: the function under its decorators.
    kernel: object
    function: Any
    arguments: Mapping[str, Any]
    # The grid, and the compiler's own options.
    options: Mapping[str, Any]
    # The parameters that it is seen to read and not to write. Any other may be unwritten memory.
    inputs: Collection[str]


class Recordable:
    """One compiler. Nothing here imports it: by the time of a compile, the program has."""

    # Its name among the members of a stack.
    member: str
    module: str
    # Finds the source files that hold its kernels or their launchers.
    source: re.Pattern[bytes]
    # `source` is slow, and finds nothing in a file that has none of these.
    words: tuple[bytes, ...]
    # Each kernel that a process builds, or takes from a cache on disk, passes through one of these.
    steps: tuple[str, ...]
    # Classes that only wrap a number or a name, each with the attribute that it is made from.
    scalars: Mapping[str, str] = MappingProxyType({})

    def owns(self, path: str) -> bool:
        """Whether a file is one of kernels, whatever it imports."""
        return False

    def kernels(self, frame: FrameType, arguments: Mapping[str, Any]) -> list[str] | None:
        """Their names, from a step's caller and arguments. None if they are not the program's."""
        raise NotImplementedError

    def is_compiled(self, kind: type) -> bool:
        """Whether the objects of this class are kernels that have been built."""
        raise NotImplementedError

    def circumstances(self) -> dict[str, Any]:
        """The keys of a call that say with which release it was made, and for which GPU."""
        version = sys.modules[self.module].__version__.partition("+")[0]
        found: dict[str, Any] = {"compilers": {self.member: version}}
        torch = sys.modules.get("torch")
        if torch and torch.cuda.is_initialized():
            found["target"] = "sm_{}{}".format(*torch.cuda.get_device_capability())
        return found

    def bare_launch(self, frame: FrameType) -> BareLaunch | None:
        """The launch that led to this step, where a kernel can be launched by its name alone."""
        return None

    def launcher(
        self, kernel: object, options: Mapping[str, Any]
    ) -> tuple[Callable[..., Any], Collection[str]] | None:
        """Launches a bare launch again. With the parameters that the kernel's decorators supply.

        None if the kernel is not this compiler's.
        """
        return None
