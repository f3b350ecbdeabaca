"""The compilers whose kernels pinsync proves. Every private name of one is in its own folder."""

from pinsync_kernels.compilers import cute_dsl, tilelang, triton
from pinsync_kernels.compilers.interface import Compiler

COMPILERS: tuple[Compiler, ...] = (cute_dsl.CuteDsl(), triton.Triton(), tilelang.TileLang())
