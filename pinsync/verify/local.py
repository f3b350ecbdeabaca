"""The default executor: this machine's cores and GPUs."""

import re
import select
import tempfile
from collections.abc import Generator, Mapping, Sequence
from pathlib import Path

from pinsync.evidence.model import CaseResult
from pinsync.model.errors import MachineError
from pinsync.model.platform import Interpreter
from pinsync.model.targets import gpu_of
from pinsync.system.cache import is_full_disk
from pinsync.verify.environments import ensure_environment
from pinsync.verify.executor import Event, Finished, Host, Stopped, Task
from pinsync.verify.machine import Gpu
from pinsync.verify.worker import Placement, Worker

# Each running case holds a CUDA context of some hundreds of megabytes.
_MOST_CASES_ON_GPUS = 8
# Trouble that the other running cases may have caused.
_CROWDING = re.compile(r"out.of.memory|Memory(Error|Allocation)|bad_alloc|too busy", re.IGNORECASE)


class LocalExecutor:
    """Runs tasks in workers on this machine."""

    def __init__(self, base: Interpreter, gpus: Mapping[str, Gpu], cache: Path, jobs: int) -> None:
        self._base = base
        self._gpus = gpus
        self._cache = cache
        self._jobs = jobs
        self._queue: list[Task] = []
        self._workers: list[Worker] = []
        self._retried: set[tuple[str, str]] = set()

    def host(self, target: str) -> Host:
        installed = self._base.installed
        software = self._base.platform.python, installed["torch"], installed.get("triton", "")
        gpu = self._gpus.get(gpu_of(target))
        hardware = (gpu.name, gpu.driver) if gpu else ("", "")
        return Host(*software, *hardware, self._base.platform.markers["platform_machine"])

    def run(self, tasks: Sequence[Task]) -> Generator[Event, None, None]:
        self._queue, self._retried = list(tasks), set()
        (self._cache / "scratch").mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(
            dir=self._cache / "scratch", ignore_cleanup_errors=True
        ) as scratch:
            try:
                while self._queue or self._workers:
                    yield from self._fill(Path(scratch))
                    yield from self._collect()
            finally:
                for worker in list(self._workers):
                    self._retire(worker)

    def cancel(self, key: str) -> None:
        self._queue = [task for task in self._queue if task.key != key]
        for worker in [worker for worker in self._workers if worker.task.key == key]:
            self._retire(worker)

    def _fill(self, scratch: Path) -> Generator[Event, None, None]:
        """Gives each free core a case; only where none is ready, a new worker's imports."""
        if self._serve_retry():
            return
        while sum(worker.load for worker in self._workers) < self._jobs:
            if worker := self._next_to_serve():
                worker.start(worker.waiting[0])
            elif self._queue and len(self._workers) < self._jobs:
                task = self._queue.pop(0)
                try:
                    self._workers.append(self._start_worker(task, scratch))
                except (MachineError, OSError) as error:
                    if is_full_disk(error):
                        raise
                    yield Stopped(task.key, CaseResult("inconclusive", error=str(error)))
            else:
                return

    def _serve_retry(self) -> bool:
        """A second try has the machine to itself. Says whether one is due or under way."""
        for worker in self._workers:
            for case in (*worker.running, *worker.waiting):
                if (worker.task.key, case) in self._retried:
                    if not any(other.load for other in self._workers):
                        worker.start(case)
                    return True
        return False

    def _next_to_serve(self) -> Worker | None:
        on_gpus = sum(len(worker.running) for worker in self._workers if worker.task.launches)
        servable = [
            worker
            for worker in self._workers
            if worker.waiting and not (worker.task.launches and on_gpus >= _MOST_CASES_ON_GPUS)
        ]
        # The longest queue is the least advanced, so all workers run their cheap cases first.
        return max(servable, key=lambda w: (w.task.launches, len(w.waiting)), default=None)

    def _start_worker(self, task: Task, scratch: Path) -> Worker:
        environment, reference = (
            None
            if wheels is None
            else ensure_environment(wheels, self._base.executable, self._cache)
            for wheels in (task.wheels, task.reference.wheels if task.reference else None)
        )
        gpu_uuid = self._gpus[gpu_of(task.conditions.target)].uuid if task.launches else ""
        placement = Placement(self._base, environment, gpu_uuid, self._cache, reference)
        return Worker(task, placement, Path(tempfile.mkdtemp(dir=scratch)))

    def _collect(self) -> Generator[Event, None, None]:
        if not self._workers:
            return
        readable, _, _ = select.select([worker.channel for worker in self._workers], [], [], 1)
        for worker in list(self._workers):
            # An earlier event of this round may have had it cancelled.
            if worker not in self._workers:
                continue
            event = worker.receive() if worker.channel in readable else worker.overdue()
            if isinstance(event, Finished) and self._deserves_retry(event):
                self._retried.add((event.key, event.case))
                worker.waiting.appendleft(event.case)
                continue
            if isinstance(event, Stopped) or worker.done:
                self._retire(worker)
            if event:
                yield event

    def _deserves_retry(self, event: Finished) -> bool:
        result = event.result
        crowded = result.verdict == "inconclusive" and _CROWDING.search(result.error or "")
        return bool(crowded) and (event.key, event.case) not in self._retried

    def _retire(self, worker: Worker) -> None:
        self._workers.remove(worker)
        worker.close()
