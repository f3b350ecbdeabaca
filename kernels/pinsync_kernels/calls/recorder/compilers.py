"""The compilers that the recorder listens to."""

from ...compilers.cute_dsl.recording import CuteDsl
from ...compilers.recording import Recordable
from ...compilers.tilelang.recording import TileLang
from ...compilers.triton.recording import Triton

DSL = CuteDsl()
RECORDABLE: tuple[Recordable, ...] = (DSL, Triton(), TileLang())
