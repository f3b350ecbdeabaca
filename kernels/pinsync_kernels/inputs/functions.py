"""Finds out which functions have run, at no cost to a call and with no change to their code.

A profile function would slow each of a compiler's millions of calls. Added instructions would be
seen by whatever reads bytecode.
"""

import ctypes
import inspect
import sys
from collections.abc import Iterator
from types import CodeType

# Python 3.11 counts a function's first calls, to decide when to specialise it, in the field
# `co_warmup`. That follows the object's header, three pointers and `co_flags`.
_WARMUP_OFFSET = object.__basicsize__ + 4 * ctypes.sizeof(ctypes.c_void_p) + 4
# No debugger, coverage tool or profiler has this number.
_MONITORING_TOOL = 4


class FunctionWatch:
    """The outermost functions of some modules. A nested one counts as part of its owner."""

    def __init__(self) -> None:
        # False where this Python does not tell what has run.
        self.works = False
        # By id, since code objects compare equal whichever file they are from.
        self._watched: dict[int, CodeType] = {}
        self._started: set[int] = set()
        self._cold = 0

    def start(self) -> None:
        module = compile("def called(): pass\ndef idle(): pass\ncalled()", "<trial>", "exec")
        if sys.version_info >= (3, 12):
            if sys.monitoring.get_tool(_MONITORING_TOOL):
                return
            sys.monitoring.use_tool_id(_MONITORING_TOOL, "pinsync")
            start = sys.monitoring.events.PY_START
            sys.monitoring.register_callback(_MONITORING_TOOL, start, self._on_start)
        else:
            self._cold = _warmup(module)
        self.works = True
        self.add(module)
        exec(module, {})
        self.works = [code.co_name for code in self.ran()] == ["called"]
        self._watched.clear()
        self._started.clear()

    def add(self, module: CodeType) -> None:
        for code in outermost_functions(module):
            self._watched[id(code)] = code
            if sys.version_info >= (3, 12) and self.works:
                start = sys.monitoring.events.PY_START
                sys.monitoring.set_local_events(_MONITORING_TOOL, code, start)

    def ran(self) -> list[CodeType]:
        watched = list(self._watched.values())
        if sys.version_info >= (3, 12):
            return [code for code in watched if id(code) in self._started]
        return [code for code in watched if _warmup(code) != self._cold]

    if sys.version_info >= (3, 12):

        def _on_start(self, code: CodeType, _offset: int) -> object:
            self._started.add(id(code))
            return sys.monitoring.DISABLE


def outermost_functions(scope: CodeType) -> Iterator[CodeType]:
    """Lambdas and comprehensions are part of the statement that holds them."""
    for constant in scope.co_consts:
        if not isinstance(constant, CodeType):
            continue
        if constant.co_flags & inspect.CO_NEWLOCALS and not constant.co_name.startswith("<"):
            yield constant
        else:
            yield from outermost_functions(constant)


def last_line(code: CodeType) -> int:
    return max((line for _, _, line in code.co_lines() if line), default=code.co_firstlineno)


def _warmup(code: CodeType) -> int:
    return ctypes.c_short.from_address(id(code) + _WARMUP_OFFSET).value
