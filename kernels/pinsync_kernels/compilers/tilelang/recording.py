"""Where the recorder listens to TileLang."""

import re
from collections.abc import Mapping
from types import FrameType
from typing import Any

from ..recording import Recordable

# It builds a program, or is about to be filled from TileLang's cache on disk.
NEW_KERNEL = "tilelang:JITKernel.__init__"


class TileLang(Recordable):
    """Its autotuner builds in threads, which have no launcher on their stacks."""

    member = "tilelang"
    module = "tilelang"
    source = re.compile(rb"^[ \t]*(?:from |import (?:[\w. ]+, ?)*)tilelang\b", re.MULTILINE)
    words = (b"tilelang",)
    steps = (NEW_KERNEL,)

    def kernels(self, frame: FrameType, arguments: Mapping[str, Any]) -> list[str] | None:
        attributes = getattr(arguments.get("func"), "attrs", None)
        name = attributes and attributes.get("global_symbol")
        return [str(name)] if name else []

    def is_compiled(self, kind: type) -> bool:
        return kind.__name__ == "JITKernel" and kind.__module__.startswith("tilelang.")
