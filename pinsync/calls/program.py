"""Runs a program with the recorder in each of its Python processes."""

import contextlib
import json
import os
import shutil
import signal
import tempfile
from collections.abc import Iterator, Sequence
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

from pinsync.calls.recording import Entry, named
from pinsync.calls.schema import Malformed, require_call, require_undescribed
from pinsync.model.errors import MachineError
from pinsync.system import process

_PASSED_ON = ("SIGHUP", "SIGINT", "SIGQUIT", "SIGTERM", "SIGUSR1", "SIGUSR2")
_POLL_SECONDS = 0.05
_RECORDER = ("calls/recorder/*.py", "compilers/**/recording.py", "harness/import_watcher.py")


class Run(NamedTuple):
    """How the program ended, and what its recorders noted."""

    # As a shell gives it: 128 and the signal's number, if one ended the program.
    exit_code: int
    # One for each compile.
    notes: list[Entry]
    # One for each step of a compiler that the recorder could not find, and so did not hear.
    moved: list[Entry]


@contextlib.contextmanager
def run_recorded(command: Sequence[str], root: Path) -> Iterator[Run]:
    """Signals wait until the block ends, so that a second Ctrl-C cannot lose the recording."""
    signals = {signal.Signals[name] for name in _PASSED_ON}
    usual = signal.pthread_sigmask(signal.SIG_BLOCK, signals)
    try:
        with tempfile.TemporaryDirectory(prefix="pinsync-", ignore_cleanup_errors=True) as folder:
            _copy_recorder(Path(folder))
            code = _run(command, _variables(folder, root), signals, usual)
            yield Run(code if code >= 0 else 128 - code, *_notes(Path(folder)))
    finally:
        while signal.sigtimedwait(signals, 0):
            pass
        signal.pthread_sigmask(signal.SIG_SETMASK, usual)


def _copy_recorder(folder: Path) -> None:
    """The program must see nothing else of pinsync's environment."""
    spec = find_spec("pinsync_kernels")
    if spec is None or spec.origin is None:
        raise MachineError("pinsync_kernels is missing; install pinsync again")
    package, copy = Path(spec.origin).parent, folder / "pinsync_recorder"
    for pattern in _RECORDER:
        for source in package.glob(pattern):
            target = copy / source.relative_to(package)
            target.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(source, target)
    # The packages' own `__init__.py` import the rest of the worker.
    for file in list(copy.rglob("*.py")):
        for parent in file.relative_to(copy).parents:
            (copy / parent / "__init__.py").touch()
    (copy / "calls" / "recorder" / "sitecustomize.py").rename(folder / "sitecustomize.py")


def _variables(folder: str, root: Path) -> dict[str, str]:
    path = os.pathsep.join(filter(None, [folder, os.environ.get("PYTHONPATH")]))
    return {**os.environ, "PYTHONPATH": path, "PINSYNC_RECORD_ROOT": str(root.resolve())}


def _run(
    command: Sequence[str],
    variables: dict[str, str],
    signals: set[signal.Signals],
    usual: set[int | signal.Signals],
) -> int:
    unblock = partial(signal.pthread_sigmask, signal.SIG_SETMASK, usual)
    program = process.start(command, env=variables, close_fds=False, preexec_fn=unblock)
    while program.poll() is None:
        received = signal.sigtimedwait(signals, _POLL_SECONDS)
        # A terminal's Ctrl-C comes from the kernel, and has reached the program already.
        if received and (received.si_code <= 0 or received.si_signo == signal.SIGHUP):
            program.send_signal(received.si_signo)
    return program.returncode


def _notes(folder: Path) -> tuple[list[Entry], list[Entry]]:
    """Those of compiles, and those of steps that have moved."""
    compiles, moved = [], []
    for file in sorted(folder.glob("*.jsonl")):
        for line in file.read_bytes().splitlines():
            note = _parsed(line)
            if not note.pop("moved", False):
                compiles.append(_checked(note))
            elif note not in moved:
                moved.append(note)
    return compiles, moved


def _parsed(line: bytes) -> Entry:
    try:
        note: Entry = json.loads(line)
    except ValueError:
        return {"function": "", "kernels": [], "reason": "its process ended as it was written down"}
    return note


def _checked(note: Entry) -> Entry:
    try:
        if "arguments" in note:
            require_call(named(note))
        else:
            require_undescribed(note)
    except Malformed as error:
        return {"function": note["function"], "kernels": [], "reason": f"in its call, {error}"}
    return note
