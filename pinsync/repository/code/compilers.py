"""What marks a kernel of each compiler in Python source. A new compiler gets a row here."""

import re
from typing import NamedTuple

from pinsync.model.pair import DSL


class Compiler(NamedTuple):
    """The marks are patterns over dotted names, spelled out from `module`."""

    # The member's name.
    name: str
    title: str
    module: str
    # What makes a kernel of a function, as its decorator or by being called with it.
    decorator: str = ""
    # What makes a kernel of the function in whose body it opens a `with` block.
    block: str = ""
    # Whether the functions that kernels call have the same mark as kernels.
    marks_helpers: bool = False

    def is_decorator(self, name: str) -> bool:
        return bool(re.fullmatch(self.decorator, name))

    def is_block(self, name: str) -> bool:
        return bool(re.fullmatch(self.block, name))


COMPILERS = {
    compiler.name: compiler
    for compiler in (
        Compiler(DSL, "CuTe DSL", "cutlass", decorator=r"cutlass\.(.*\.)?kernel"),
        # Gluon's `jit` is `triton.experimental.gluon.jit`.
        Compiler("triton", "Triton", "triton", decorator=r"triton\.(.*\.)?jit", marks_helpers=True),
        Compiler("tilelang", "TileLang", "tilelang", block=r"tilelang\.language\.(.*\.)?Kernel"),
    )
}

_PASSED_ON = {"triton": "triton", "gluon": "triton.experimental.gluon", "tilelang": "tilelang"}


def passed_on(imported: str) -> str:
    """What `from server.triton_utils import tl, triton` really gives; else the name as it is.

    Projects have such a module for the sake of a stand-in where there is no GPU.
    """
    module, _, word = imported.rpartition(".")
    if any(module.partition(".")[0] == each.module for each in COMPILERS.values()):
        return imported
    if word == "tl" and "triton" in module:
        return "triton.language"
    return _PASSED_ON.get(word, imported)
