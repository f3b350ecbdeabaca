"""Times a launch on a GPU that other cases are using too."""

import contextlib
import fcntl
import statistics
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import torch

SAMPLES = 15
LAUNCHES_PER_SAMPLE = 8
LOCK_WAIT_SECONDS = 20.0
# Host code slower than this would make timing cost more than the rest of the case.
SLOWEST_LAUNCH_SECONDS = 0.01
# Above any GPU's clock, so that a wait is never shorter than asked.
CYCLES_PER_SECOND = 3e9
# Scales a median absolute deviation to a standard deviation.
NORMAL_SCALE = 1.4826


def time_launch(launch: Callable[[], object], lock: Path | None) -> dict[str, float]:
    """`time_us` and `time_noise_us`, or nothing where no fair figure can be had."""
    with turn(lock, LOCK_WAIT_SECONDS) as alone:
        if not alone:
            return {}
        host_seconds = min(_host_seconds(launch) for _ in range(3))
        if host_seconds > SLOWEST_LAUNCH_SECONDS:
            return {}
        samples = [_sample(launch, host_seconds) for _ in range(SAMPLES)]
    fair = [sample for sample in samples if sample is not None]
    return summarise(fair) if len(fair) > SAMPLES // 2 else {}


def summarise(microseconds: Sequence[float]) -> dict[str, float]:
    """Medians, since another process can take the GPU in the middle of a sample."""
    middle = statistics.median(microseconds)
    deviation = statistics.median(abs(sample - middle) for sample in microseconds)
    return {"time_us": round(middle, 2), "time_noise_us": round(NORMAL_SCALE * deviation, 2)}


@contextlib.contextmanager
def turn(lock: Path | None, wait_seconds: float) -> Iterator[bool]:
    """Holds the lock. Gives False if another process has kept it for too long."""
    if lock is None:
        yield True
        return
    deadline = time.monotonic() + wait_seconds
    with lock.open("a") as file:
        while not (held := _try_lock(file.fileno())) and time.monotonic() < deadline:
            time.sleep(0.01)
        yield held


def _try_lock(descriptor: int) -> bool:
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def _host_seconds(launch: Callable[[], object]) -> float:
    torch.cuda.synchronize()
    start = time.perf_counter()
    launch()
    return time.perf_counter() - start


def _sample(launch: Callable[[], object], host_seconds: float) -> float | None:
    """Queues launches behind a busy GPU, which then runs them with no wait for the host."""
    start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
    torch.cuda._sleep(int((2 * LAUNCHES_PER_SAMPLE * host_seconds + 0.001) * CYCLES_PER_SECOND))
    start.record()
    for _ in range(LAUNCHES_PER_SAMPLE):
        launch()
    end.record()
    host_fell_behind = start.query()
    end.synchronize()
    return None if host_fell_behind else 1000 * start.elapsed_time(end) / LAUNCHES_PER_SAMPLE
