"""How fast `pinsync verify` is, as ratios in one run.

    python benchmarks/verify.py [--skip-baseline] [--pair DSL,QUACK] [options of verify]

The baseline starts one process for each case, and takes about three times as long as the rest.
"""

import argparse
import contextlib
import json
import os
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from pinsync.cli import verify
from pinsync.cli.options import load_project
from pinsync.cli.proving import open_prover
from pinsync.model.pins import Pins
from pinsync.system.cache import cache_root
from pinsync.verify.base import find_base
from pinsync.verify.environments import SITE, environment_folder
from pinsync.verify.executor import Executor, Finished, Task
from pinsync.verify.machine import default_jobs

GOOD, BAD = Pins.parse("4.6.2,0.6.4"), Pins.parse("4.6.0,0.6.3")
REPEATS = 3


def timed_verify(words: Sequence[str]) -> tuple[float, list[dict[str, Any]]]:
    command = [sys.executable, "-m", "pinsync", "verify", *words, "--format", "json"]
    started = time.perf_counter()
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode not in (0, 1):
        sys.exit(f"verify could not decide:\n{done.stderr[-2000:]}")
    return time.perf_counter() - started, json.loads(done.stdout)["results"]


def import_seconds(task: Task, python: str, cache: Path) -> float:
    """Importing torch, cutlass and quack in the task's environment, and nothing else."""
    base = find_base(python)
    assert base and task.wheels
    code = (
        "import os, site, sys;"
        f"site.addsitedir({str(environment_folder(task.wheels, cache) / SITE)!r});"
        f"sys.path += {base.site_directories!r}; import torch, cutlass.cute, quack; os._exit(0)"
    )
    variables = os.environ | {"PYTHONPYCACHEPREFIX": str(cache / "bytecode")}
    started = time.perf_counter()
    subprocess.run([base.executable, "-S", "-c", code], env=variables, check=True)
    return time.perf_counter() - started


def one_process_per_case(
    executor: Executor, tasks: Sequence[Task], results: Sequence[dict[str, Any]]
) -> float:
    by_target = {task.conditions.target: task for task in tasks}
    singles = [
        replace(by_target[r["target"]], key=str(number), globs=(f"{r['probe']}/{r['case']}",))
        for number, r in enumerate(results)
    ]
    started = time.perf_counter()
    finished = sum(isinstance(event, Finished) for event in executor.run(singles))
    assert finished == len(singles)
    return time.perf_counter() - started


@contextlib.contextmanager
def watching_memory() -> Iterator[list[int]]:
    """Collects the peak resident bytes of worker processes, shared pages included."""
    peaks, stop = [0], threading.Event()

    def sample() -> None:
        while not stop.wait(0.25):
            for process in Path("/proc").glob("[0-9]*"):
                with contextlib.suppress(OSError, IndexError):
                    if b"pinsync_kernels.worker" in (process / "cmdline").read_bytes():
                        status = (process / "status").read_text()
                        peaks.append(int(status.split("VmHWM:")[1].split()[0]) * 1024)

    threading.Thread(target=sample, daemon=True).start()
    yield peaks
    stop.set()


def main() -> None:
    own = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    own.add_argument("--pair", type=Pins.parse, default=GOOD)
    own.add_argument("--python", required=True, help="an interpreter that has torch")
    own.add_argument("--skip-baseline", action="store_true")
    options, passed_on = own.parse_known_args()
    with tempfile.TemporaryDirectory() as nowhere:
        common = [nowhere, "--python", options.python, *passed_on]
        parser = argparse.ArgumentParser()
        verify.add_arguments(parser)
        arguments = parser.parse_args(common)
        project = load_project(arguments, need_manifests=False)
        cache, jobs = cache_root(arguments.cache_dir), arguments.jobs or default_jobs()
        good, bad = ([*common, "--pair", pair.argument] for pair in (options.pair, BAD))
        for words in (good, bad):
            # Downloads, installs and writes bytecode, none of which is being measured.
            timed_verify([*words, "--fresh", "--probe", "canary", "--target", "sm_100"])

        with open_prover(arguments, project) as prover:
            tasks, bad_tasks = (
                prover.tasks([prover.resolver.candidate(pair)]) for pair in (options.pair, BAD)
            )
            rounds = [
                (
                    import_seconds(bad_tasks[0], options.python, cache),
                    timed_verify([*bad, "--fresh", "--fail-fast"])[0],
                )
                for _ in range(REPEATS)
            ]
            imports, rejection = map(min, zip(*rounds, strict=True))
            print(f"import {imports:.1f} s; {BAD} rejected in {rejection / imports:.2f}x that")

            with watching_memory() as peaks:
                first, results = timed_verify([*good, "--fresh"])
            repeat, _ = timed_verify(good)
            work = sum(result["seconds"] for result in results)
            limit = (work + len(tasks) * imports) / jobs
            print(f"{len(results)} cases on {jobs} workers: {first:.1f} s")
            print(f"  {first / limit:.2f}x the limit ({work:.0f} s of cases, {len(tasks)} imports)")
            print(f"  an unchanged repeat: {repeat / first:.1%} of that")
            print(f"  the largest worker: {max(peaks) / 1e9:.2f} GB", flush=True)
            if not options.skip_baseline:
                baseline = one_process_per_case(prover.executor, tasks, results)
                print(f"  {baseline / first:.2f}x faster than one process per case")


if __name__ == "__main__":
    main()
