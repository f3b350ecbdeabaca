"""pinsync's end of one worker process; the other is `pinsync_kernels.worker`."""

import contextlib
import json
import os
import shutil
import signal
import socket
import subprocess
import time
from collections import deque
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pinsync.evidence.case_json import load_build, load_launch
from pinsync.evidence.model import CaseResult
from pinsync.model.platform import Interpreter
from pinsync.system import process
from pinsync.verify.executor import Event, Finished, Listed, Listing, Stopped, Task
from pinsync.verify.notes import case_inputs, listing_inputs

_LARGEST_MESSAGE = 1 << 18
# In the worker's folder. It is too large for a message; see pinsync_kernels.worker.collection.
_COLLECTION = "collection.json"
# The worker keeps each case's time limit. This is for when the worker itself is stuck.
_GRACE_SECONDS = 120
# The installers' variables can hold index credentials, which a probe could print into a log.
_WITHHELD_PREFIXES = ("PIP_", "UV_", "POETRY_", "PYTHON")


@dataclass(frozen=True)
class Placement:
    """What a task needs of the machine that it runs on."""

    base: Interpreter
    environment: Path | None
    gpu_uuid: str
    cache: Path
    # The environment of the task's reference.
    reference: Path | None = None


class Worker:
    """A running worker, with the cases that wait for it."""

    def __init__(self, task: Task, placement: Placement, scratch: Path) -> None:
        self.task = task
        self.ready = False
        self.waiting: deque[str] = deque()
        self.running: dict[str, tuple[Path, float]] = {}
        self._scratch = scratch
        self._cache = placement.cache
        self._dispatched = 0
        self._started_ns = time.time_ns()
        self._base_imported = False
        self._last_activity = time.monotonic()
        self._known_listing = task.listing if task.listing and task.listing.collection else None
        if self._known_listing:
            (scratch / _COLLECTION).write_text(self._known_listing.collection)
        self.channel, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
        self._send(_job(task, placement))
        no_site = ["-S"] if placement.environment else []
        command = [str(placement.base.executable), *no_site, "-P", "-m", "pinsync_kernels.worker"]
        with theirs, (scratch / "log").open("wb") as log:
            self._process = process.start(
                [*command, str(theirs.fileno())],
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                pass_fds=[theirs.fileno()],
                cwd=scratch,
                env=_variables(task, placement, scratch),
                # Ctrl-C is for pinsync, which then closes the channel.
                start_new_session=True,
            )

    @property
    def load(self) -> int:
        """The cores that it keeps busy."""
        return len(self.running) if self.ready else 1

    @property
    def done(self) -> bool:
        return self.ready and not self.waiting and not self.running

    def start(self, case: str) -> None:
        self.waiting.remove(case)
        self._dispatched += 1
        folder = self._scratch / str(self._dispatched)
        folder.mkdir()
        self._last_activity = time.monotonic()
        self.running[case] = (folder, self._last_activity)
        self._send({"case": case, "scratch": str(folder)})

    def receive(self) -> Event | None:
        try:
            message = json.loads(self.channel.recv(_LARGEST_MESSAGE))
            if "file" in message:
                message = json.loads(Path(message["file"]).read_bytes())
        except (OSError, ValueError):
            return self._lost()
        self._last_activity = now = time.monotonic()
        match message["event"]:
            case "base":
                self._base_imported = True
                return None
            case "ready":
                listing = self._known_listing or self._listing(message)
                self.ready, self.waiting = True, deque(self.task.to_run(listing))
                return Listed(self.task.key, listing)
            case "finished":
                folder, started = self.running.pop(message["case"])
                log = _read_log(folder)
                shutil.rmtree(folder, ignore_errors=True)
                result = self._result(message["outcome"])
                return Finished(self.task.key, message["case"], result, log, now - started)
        return self._stopped(self._result(message["outcome"]))

    def overdue(self) -> Stopped | None:
        silence = time.monotonic() - self._last_activity
        # A test has the limit twice over: to start parameter sets, and for the last of them.
        limit = self.task.timeout * (2 if self.task.project_probe else 1)
        if self.load and silence > limit + _GRACE_SECONDS:
            return self._stopped(CaseResult("inconclusive", error="the worker stopped answering"))
        return None

    def close(self) -> None:
        """Returns when the worker's supervisors have ended their cases, and themselves."""
        self._process.kill()
        self._process.wait()
        with self.channel, contextlib.suppress(OSError):
            self.channel.settimeout(10)
            self.channel.shutdown(socket.SHUT_WR)
            while self.channel.recv(_LARGEST_MESSAGE):
                pass

    def _listing(self, message: dict[str, Any]) -> Listing:
        inputs = listing_inputs(message["inputs"], self.task, self._started_ns, self._cache)
        file = self._scratch / _COLLECTION
        collection = file.read_text() if file.exists() else ""
        return Listing(message["cases"], message["families"], inputs, collection)

    def _result(self, outcome: dict[str, Any]) -> CaseResult:
        inputs = case_inputs(outcome["inputs"], self.task, self._started_ns, self._cache)
        return _result(outcome)._replace(inputs=inputs)

    def _lost(self) -> Stopped:
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._process.wait(timeout=5)
        code = self._process.returncode
        if self._base_imported and not self.ready and code == -signal.SIGSEGV:
            return self._stopped(CaseResult("failed", "crash", "the import ended in a segfault"))
        return self._stopped(CaseResult("inconclusive", error=f"the worker ended with code {code}"))

    def _stopped(self, result: CaseResult) -> Stopped:
        return Stopped(self.task.key, result, _read_log(self._scratch))

    def _send(self, message: dict[str, Any]) -> None:
        # A worker that has gone is noticed by `receive`.
        with contextlib.suppress(ConnectionError):
            self.channel.send(json.dumps(message).encode())


def _job(task: Task, placement: Placement) -> dict[str, Any]:
    probe, root = task.project_probe, task.project_root
    job: dict[str, Any] = {
        "target": task.conditions.target,
        "product": task.conditions.product,
        "all_configs": task.all_configs,
        "launches": task.launches,
        "cuda": task.conditions.cuda,
        "packages": task.conditions.versions,
        "imports": task.imports,
        "dependencies": sorted(task.requirements.keys() - {*task.conditions.versions, "torch"}),
        "cache": str(placement.cache),
        "timeout": task.timeout,
        "timing_lock": str(placement.cache / f".timing-{placement.gpu_uuid}.lock"),
        "cubins": str(placement.cache / "cubins"),
        "environment": placement.environment and str(placement.environment),
        "base_paths": placement.base.site_directories,
        "project_paths": [],
        "project_probe": None,
    }
    if probe and root:
        folders = (*probe.python_path, *task.python_path, "")
        job["project_paths"] = [str(root / folder) for folder in folders]
        job["project_probe"] = probe._asdict() | {"root": str(root)}
    if task.reference:
        job["reference"] = {"name": task.reference.name, "environment": str(placement.reference)}
    return job


def _variables(task: Task, placement: Placement, scratch: Path) -> dict[str, str]:
    inherited = {k: v for k, v in os.environ.items() if not k.startswith(_WITHHELD_PREFIXES)}
    # Probing an environment in place means seeing what its own programs would see.
    own_path = os.environ.get("PYTHONPATH") if placement.environment is None else None
    return inherited | {
        "PYTHONPATH": os.pathsep.join(filter(None, [str(task.kernels), own_path])),
        # Keeps bytecode out of the user's environment and repository.
        "PYTHONPYCACHEPREFIX": str(placement.cache / "bytecode"),
        "PYTHONUNBUFFERED": "1",
        "PYTHONHASHSEED": "0",
        "CUDA_VISIBLE_DEVICES": placement.gpu_uuid,
        "TMPDIR": str(scratch),
        # Cases already fill the cores, and a thread pool does not survive a fork.
        "OMP_NUM_THREADS": "1",
        "OPENBLAS_NUM_THREADS": "1",
    }


def _result(outcome: dict[str, Any]) -> CaseResult:
    lists: dict[str, Any] = {
        key: tuple(value) for key, value in outcome.items() if isinstance(value, list)
    }
    lists["builds"] = tuple(map(load_build, outcome["builds"]))
    lists["launches"] = tuple(map(load_launch, outcome["launches"]))
    return CaseResult(**outcome | lists)


def _read_log(folder: Path) -> str:
    try:
        return (folder / "log").read_text(encoding="utf-8", errors="replace")
    except FileNotFoundError:
        return ""
