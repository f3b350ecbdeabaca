"""Runs one case in a process of its own, and makes an outcome of however that process ends."""

import dataclasses
import faulthandler
import json
import os
import resource
import select
import signal
import socket
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from pinsync_kernels.harness.blame import MACHINE_TROUBLE
from pinsync_kernels.harness.memory_file import memory_file
from pinsync_kernels.inputs import READ, read_journal
from pinsync_kernels.outcome import Outcome
from pinsync_kernels.worker import processes

# Of a case's output, this much of the start and of the end is kept.
_KEPT_BYTES = 1 << 17
_POLL_MILLISECONDS = 20
# A process brings these on itself. Any other signal comes from the machine or a person.
_CRASHES = (signal.SIGSEGV, signal.SIGABRT, signal.SIGFPE, signal.SIGTRAP)

# Runs work in another process, and gives it a scratch folder.
Isolate = Callable[[Callable[[], Outcome], Path], Outcome]


class _Output:
    def __init__(self) -> None:
        self.reader, self.writer = os.pipe()
        self._kept = bytearray()
        self._dropped = 0

    def read(self) -> bool:
        chunk = os.read(self.reader, _KEPT_BYTES)
        self._kept += chunk
        if (excess := len(self._kept) - 2 * _KEPT_BYTES) > 0:
            del self._kept[_KEPT_BYTES : _KEPT_BYTES + excess]
            self._dropped += excess
        return bool(chunk)

    def text(self) -> str:
        gap = f"\n[{self._dropped} bytes left out]\n".encode() if self._dropped else b""
        return (self._kept[:_KEPT_BYTES] + gap + self._kept[_KEPT_BYTES:]).decode(errors="replace")


def supervise(
    work: Callable[[], Outcome],
    scratch: Path,
    limit: float,
    channel: socket.socket,
    rounds: int = 1,
) -> Outcome:
    """Leaves the case's output in `scratch`/log. Gives up when pinsync closes `channel`.

    Work of several `rounds` gets the limit for each, and keeps it with an alarm.
    """
    with open(memory_file("inputs"), "rb") as journal:  # noqa: PTH123

        def noting_inputs() -> Outcome:
            READ.write_to(journal.fileno())
            outcome = work()
            READ.finish()
            return outcome

        outcome = _supervise(noting_inputs, scratch, limit, channel, rounds)
        return dataclasses.replace(outcome, inputs=read_journal(journal.fileno()))


def _supervise(
    work: Callable[[], Outcome], scratch: Path, limit: float, channel: socket.socket, rounds: int
) -> Outcome:
    processes.adopt_orphans()
    output = _Output()
    # In memory, so that a full disk cannot pass for a crash.
    with open(memory_file("outcome"), "r+") as answer:  # noqa: PTH123

        def run() -> None:
            channel.close()
            _isolate(output, scratch)
            json.dump(dataclasses.asdict(work()), answer)
            answer.flush()

        pid = processes.fork(run)
        os.close(output.writer)
        status = _wait(pid, output, limit * rounds, channel)
        starved = processes.seconds_waiting_for_a_core(pid) > limit / 2
        if status is None:
            _log_stack(pid)
        processes.kill_descendants()
        while output.read():
            pass
        log = output.text()
        (scratch / "log").write_text(log, encoding="utf-8")
        answer.seek(0)
        if status == 0 and (reported := answer.read()):
            return Outcome(**json.loads(reported))
    if status is None or status == -signal.SIGALRM:
        return _timed_out(limit, starved)
    return _died(status, log)


def _isolate(output: _Output, scratch: Path) -> None:
    processes.die_with_parent()
    os.setsid()
    for descriptor in (1, 2):
        os.dup2(output.writer, descriptor)
    faulthandler.enable()
    faulthandler.register(signal.SIGUSR1)
    faulthandler.register(signal.SIGALRM, chain=True)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    os.chdir(scratch)
    tempfile.tempdir = os.environ["TMPDIR"] = str(scratch)


def _wait(pid: int, output: _Output, limit: float, channel: socket.socket) -> int | None:
    """The exit code, negative for a signal; None if it is still running."""
    deadline = time.monotonic() + limit
    poller = select.poll()
    poller.register(output.reader, select.POLLIN)
    poller.register(channel, select.POLLRDHUP)
    while time.monotonic() < deadline:
        ready = dict(poller.poll(_POLL_MILLISECONDS))
        if channel.fileno() in ready:
            break
        if output.reader in ready and not output.read():
            poller.unregister(output.reader)
        ended, status = os.waitpid(pid, os.WNOHANG)
        if ended:
            return os.waitstatus_to_exitcode(status)
    return None


def _log_stack(pid: int) -> None:
    """Has a case that hangs say where, before it is killed."""
    os.kill(pid, signal.SIGUSR1)
    time.sleep(0.1)


def _timed_out(limit: float, starved: bool) -> Outcome:
    if starved:
        return Outcome("inconclusive", error=f"the machine was too busy to finish in {limit} s")
    return Outcome("failed", "timeout", f"no result within {limit} s")


def _died(status: int, log: str) -> Outcome:
    ending = f"signal {-status} ({signal.strsignal(-status)})" if status < 0 else f"code {status}"
    if trouble := MACHINE_TROUBLE.search(log[-4096:]):
        return Outcome("inconclusive", error=f"the process ended with {ending}: {trouble[0]}")
    if status == -signal.SIGKILL:
        return Outcome("inconclusive", error="the process was killed, as when out of memory")
    if -status in _CRASHES:
        return Outcome("failed", "crash", f"the process ended with {ending}")
    return Outcome("inconclusive", error=f"the process ended with {ending} and no result")
