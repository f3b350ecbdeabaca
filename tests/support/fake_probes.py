"""Stands in for `pinsync_kernels.probes`: cases that misbehave to order, and need no torch."""

import ctypes
import os
import resource
import signal
import subprocess
import sys
import time
from itertools import groupby
from pathlib import Path

from pinsync_kernels.api import Case, Probe
from pinsync_kernels.harness.blame import outcome_of
from pinsync_kernels.outcome import Outcome


def built_in(modules):
    from pinsync_kernels.script import CASES

    cases = [(*name.split("/"), *act.split("@"), None)[:4] for name, act in CASES.items()]
    return [
        Probe(probe, [Case(name, _acting(act), family=family) for _, name, act, family in group])
        for probe, group in groupby(cases, key=lambda case: case[0])
    ]


def _acting(act):
    name, *words = act.split()
    return lambda context: globals()[name](context, *words)


def run_case(case, context, timing_lock, root, ledger, start):
    with _shared("calls").open("a") as calls:
        print(context.target.name, case.name, file=calls)
    try:
        return case.build(context) or Outcome("ran" if context.launches else "compiled")
    except Exception as error:
        return outcome_of(error, "compile")


def _shared(name):
    return Path(os.environ["FAKE_STACK"], name)


def succeed(context, seconds=0):
    time.sleep(float(seconds))


def fail(context, *error):
    return Outcome("failed", "compile", " ".join(error) or "REJECTED")


def fail_with_quack(context, version):
    import quack

    return fail(context) if quack.__version__ == version else None


def unsupported(context):
    return Outcome("unsupported", error="it does not exist")


def figures(context, version, spill, slow):
    import quack

    spill, time_us = (int(spill), float(slow)) if quack.__version__ == version else (0, 100.0)
    measured = {"time_us": time_us, "time_noise_us": 2.0} if context.launches else {}
    return Outcome("ran" if measured else "compiled", figures={"spill_bytes": spill, **measured})


def origins(context):
    import cutlass
    import flash_attn.cute
    import quack

    print(cutlass.__version__, quack.__version__, flash_attn.cute.__version__)


def print_environment(context):
    print(os.environ)


def hang(context):
    time.sleep(600)


def leave_daemon(context, then="succeed"):
    sleeper = [sys.executable, "-c", "import time; time.sleep(600)"]
    subprocess.Popen(sleeper, start_new_session=True)
    _shared("daemon-started").touch()
    return globals()[then](context)


def abort(context, *last_words):
    print(*last_words)
    os.abort()


def segfault(context):
    ctypes.string_at(0)


def exit_quietly(context):
    os._exit(0)


def flood(context):
    print("first words")
    while True:
        os.write(1, b"x" * 65_536)


def corrupt_context(context):
    os.environ["CONTEXT_IS_CORRUPT"] = "1"
    return Outcome("failed", "launch", "CUDA error: an illegal memory access was encountered")


def need_sound_context(context):
    return fail(context) if "CONTEXT_IS_CORRUPT" in os.environ else None


def exhaust_memory(context):
    resource.setrlimit(resource.RLIMIT_AS, (1 << 30, 1 << 30))
    bytearray(1 << 31)


def be_killed(context):
    os.kill(os.getpid(), signal.SIGKILL)


def be_killed_once(context):
    if not _shared("killed").exists():
        _shared("killed").touch()
        be_killed(context)


def fill_disk(context):
    Path("/dev/full").write_text("a cubin")


def kill_worker(context):
    supervisor = Path(f"/proc/{os.getppid()}/stat").read_text()
    os.kill(int(supervisor.rpartition(")")[2].split()[1]), signal.SIGKILL)
