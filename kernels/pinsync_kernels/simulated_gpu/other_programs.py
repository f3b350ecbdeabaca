"""A Python that the program starts anew has no simulated GPU, and reports to no ledger."""

import contextlib
import os
import re
import subprocess
from multiprocessing import popen_spawn_posix
from typing import Any

from pinsync_kernels.harness import ledger, patches

_LEFT_OUT = "another Python process, whose kernels were not seen"
_PYTHON = re.compile(r"(^|/)(python[\d.]*|pytest|torchrun)(\s|$)")


def install(undo: contextlib.ExitStack) -> None:
    start_program, spawn = subprocess.Popen.__init__, popen_spawn_posix.Popen.__init__

    def note_and_start(process: Any, args: Any, *others: Any, **options: Any) -> None:
        program = args[0] if isinstance(args, list | tuple) and args else args
        if isinstance(program, str | os.PathLike) and _PYTHON.search(os.fsdecode(program)):
            ledger.current().left_out(_LEFT_OUT)
        start_program(process, args, *others, **options)

    def note_and_spawn(process: Any, work: Any) -> None:
        ledger.current().left_out(_LEFT_OUT)
        spawn(process, work)

    patches.replace_all(undo, subprocess.Popen, {"__init__": note_and_start})
    patches.replace_all(undo, popen_spawn_posix.Popen, {"__init__": note_and_spawn})
