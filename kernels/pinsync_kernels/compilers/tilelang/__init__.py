"""TileLang."""

from pinsync_kernels.compilers.interface import Compiler, Setup

MEMBER = "tilelang"


class TileLang(Compiler):
    """x"""

    member = MEMBER
    module = "tilelang"

    def watch(self, setup: Setup) -> None:
        pass
