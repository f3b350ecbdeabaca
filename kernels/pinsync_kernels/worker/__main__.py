"""Talks to pinsync in JSON messages, over the socket whose descriptor is the only argument.

In:  the job, then {"case": name, "scratch": folder} for each case to run.
Out: {"event": "base"} once torch is imported; "ready" with the cases, or "stopped" with an
     outcome; then "finished" with an outcome for each case. A long message is left in a file,
     and {"file": path} goes in its place.
"""

import contextlib
import dataclasses
import gc
import importlib
import json
import os
import signal
import socket
import sys
import sysconfig
import tempfile
import traceback
import warnings
from functools import partial
from pathlib import Path
from typing import Any

from pinsync_kernels.api import Case, Probe
from pinsync_kernels.harness.blame import PACKAGES, Inconclusive, outcome_of
from pinsync_kernels.harness.ledger import Ledger, open_ledger
from pinsync_kernels.harness.messages import describe
from pinsync_kernels.harness.verdict import cut_short
from pinsync_kernels.inputs import READ, watch
from pinsync_kernels.outcome import Outcome
from pinsync_kernels.targets import TARGETS
from pinsync_kernels.worker import layers, processes
from pinsync_kernels.worker.dependencies import Dependencies
from pinsync_kernels.worker.job import context_of, setup_of
from pinsync_kernels.worker.supervisor import supervise
from pinsync_kernels.worker.unbuilt import Unbuilt

_LARGEST_MESSAGE = 1 << 16


class Worker:
    """The process that imports one stack for one target, and forks its cases."""

    def __init__(self, channel: socket.socket) -> None:
        self._channel = channel
        self._job = self._receive()
        self._preloaded: set[str] = set()
        self._unbuilt: Unbuilt | None = None
        self._dependencies = Dependencies(())

    def serve(self) -> None:
        try:
            probes = self._start()
        except BaseException as error:
            traceback.print_exception(error)
            outcome = dataclasses.replace(outcome_of(error, "import"), inputs=READ.notes)
            self._send(event="stopped", outcome=dataclasses.asdict(outcome))
            return
        cases = {f"{p.name}/{case.name}": (p, case) for p in probes for case in p.cases}
        # A family that the target cannot have is no gap.
        families = TARGETS[self._job["target"]].families
        needs_families = "pair" in self._job["imports"] and not self._job["project_probe"]
        self._send(
            event="ready",
            cases={
                name: c.family if c.family in families else None for name, (_, c) in cases.items()
            },
            families=families if needs_families else [],
            inputs={path: digest for p in probes for path, digest in p.inputs.items()},
        )
        # Supervisors report by themselves, so nobody waits for them.
        signal.signal(signal.SIGCHLD, signal.SIG_IGN)
        while request := self._receive():
            probe, case = cases[request["case"]]
            self._preload(probe)
            processes.fork(partial(self._report, request["case"], case, Path(request["scratch"])))

    def _start(self) -> list[Probe]:
        job = self._job
        PACKAGES.update(m.partition(".")[0] for case in job["imports"].values() for m in case)
        layers.arrange(job["project_paths"], job["environment"], job["base_paths"])
        if spec := job["project_probe"]:
            self._unbuilt = Unbuilt(Path(spec["root"]))
            # Before any library is imported, since the repository may hold one of them.
            watch(Path(spec["root"]).resolve(), [job["cache"], sysconfig.get_path("stdlib")])
        gc.disable()
        try:
            importlib.import_module("torch")
        except Exception as error:
            raise Inconclusive(f"torch does not import: {describe(error)}") from error
        self._send(event="base")

        layers.confirm_packages(job["environment"], job["packages"])
        from pinsync_kernels.worker.prepare import prepare

        prepare(setup_of(job, Path.cwd()), job["packages"])
        if self._unbuilt and not job["launches"]:
            from pinsync_kernels.simulated_gpu import native_code

            native_code.UNBUILT.extend(self._unbuilt.extensions)
        importlib.import_module("pinsync_kernels.harness.run")
        return self._load_probes()

    def _load_probes(self) -> list[Probe]:
        if spec := self._job["project_probe"]:
            from pinsync_kernels.worker.suites import project_probe

            job = self._job
            self._dependencies = Dependencies(job["dependencies"])
            isolate = partial(supervise, limit=job["timeout"], channel=self._channel, rounds=2)
            return [project_probe(spec, job, isolate)]
        from pinsync_kernels.probes import built_in

        return built_in(self._job["imports"])

    def _report(self, name: str, case: Case, scratch: Path) -> None:
        job = self._job
        # Opened here, so that it outlives a case that is killed.
        ledger = open_ledger(context_of(job).target, Path(job["cubins"]))
        try:
            work = partial(self._run, case, scratch, ledger)
            # A test starts no parameter set after the first limit, and has another for that set.
            rounds = 2 if case.is_test else 1
            outcome = supervise(work, scratch, job["timeout"], self._channel, rounds)
        except OSError as error:
            outcome = Outcome("inconclusive", error=describe(error))
        if case.is_test and outcome.stage == "timeout" and not job["launches"]:
            # With no kernel launched, it may as well be the test's own code that is slow.
            so_far = cut_short(outcome.error or "", ledger.events(), ledger.target, self._root)
            outcome = dataclasses.replace(so_far, inputs=outcome.inputs)
        self._send(event="finished", case=name, outcome=dataclasses.asdict(outcome))

    @property
    def _root(self) -> Path | None:
        probe = self._job["project_probe"]
        return Path(probe["root"]) if probe else None

    def _run(self, case: Case, scratch: Path, ledger: Ledger) -> Outcome:
        from pinsync_kernels.harness.run import run_case
        from pinsync_kernels.worker.prepare import start_case

        job = self._job
        lock = Path(job["timing_lock"])
        start = partial(start_case, scratch, job["packages"])
        outcome = run_case(case, context_of(job), lock, self._root, ledger, start)
        if self._unbuilt:
            outcome = self._unbuilt.explain(outcome)
        return dataclasses.replace(outcome, dependencies=self._dependencies.imported())

    def _preload(self, probe: Probe) -> None:
        if probe.name in self._preloaded:
            return
        self._preloaded.add(probe.name)
        with probe.while_preloading():
            for module in probe.preload:
                # The case meets the same error, and is judged by it.
                with contextlib.suppress(Exception, SystemExit):
                    importlib.import_module(module)
        gc.freeze()

    def _send(self, **message: object) -> None:
        data = json.dumps(message).encode()
        if len(data) > _LARGEST_MESSAGE:
            with tempfile.NamedTemporaryFile(delete=False) as file:
                file.write(data)
            data = json.dumps({"file": file.name}).encode()
        with contextlib.suppress(ConnectionError):
            self._channel.send(data)

    def _receive(self) -> Any:
        return json.loads(self._channel.recv(_LARGEST_MESSAGE) or "null")


if __name__ == "__main__":
    processes.die_with_parent()
    # The libraries leave one idle native thread, which Python warns of at each fork.
    warnings.filterwarnings("ignore", ".*is multi-threaded", DeprecationWarning)
    Worker(socket.socket(fileno=int(sys.argv[1]))).serve()
    # The libraries' exit handlers are slow and noisy.
    sys.stderr.flush()
    os._exit(0)
