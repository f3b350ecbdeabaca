"""Forking on Linux in such a way that nothing is left behind."""

import contextlib
import ctypes
import os
import signal
import sys
import traceback
from collections.abc import Callable, Iterator
from pathlib import Path

_PR_SET_PDEATHSIG = 1
_PR_SET_CHILD_SUBREAPER = 36


def die_with_parent() -> None:
    ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)


def adopt_orphans() -> None:
    """Makes every descendant whose parent dies our child, even one in a session of its own."""
    ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1)


def fork(work: Callable[[], None]) -> int:
    """Runs `work` in a child, which then exits without returning. Gives the child's id."""
    _flush()
    if pid := os.fork():
        return pid
    status = 1
    try:
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)
        work()
        status = 0
    except BaseException:
        traceback.print_exc()
    finally:
        _flush()
        os._exit(status)


def kill_descendants() -> None:
    """Needs `adopt_orphans`: each round's dead hand their own children to the next."""
    with contextlib.suppress(ChildProcessError):
        while True:
            for pid in _children():
                os.kill(pid, signal.SIGKILL)
            os.wait()


def seconds_waiting_for_a_core(pid: int) -> float:
    try:
        return int(Path(f"/proc/{pid}/schedstat").read_text().split()[1]) / 1e9
    except OSError:
        return 0.0


def _children() -> Iterator[int]:
    for pid in filter(str.isdecimal, (entry.name for entry in Path("/proc").iterdir())):
        with contextlib.suppress(OSError):
            # The command's name may hold spaces and brackets; the state and parent follow it.
            _, parent, *_ = Path("/proc", pid, "stat").read_bytes().rpartition(b")")[2].split()
            if int(parent) == os.getpid():
                yield int(pid)


def _flush() -> None:
    with contextlib.suppress(OSError, ValueError):
        sys.stdout.flush()
        sys.stderr.flush()
