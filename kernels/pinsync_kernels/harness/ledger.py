"""The record of all that one case built and launched, and of all that went wrong in doing so.

Compilers write to it, and `verdict` reads it. It lies in a file in memory, so that the entries of
a forked child arrive too.
"""

import contextlib
import fcntl
import os
import pickle
import sys
import threading
import uuid
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from types import FrameType

from pinsync_kernels.harness import blame, limits, source
from pinsync_kernels.harness.cubin import Cubin, Kernel, read_cubin
from pinsync_kernels.harness.definitions import Definition
from pinsync_kernels.harness.events import (
    Accounted,
    Built,
    Event,
    Failed,
    Launched,
    LeftOut,
    PartEnded,
    Steered,
)
from pinsync_kernels.harness.limits import Launch
from pinsync_kernels.harness.memory_file import memory_file
from pinsync_kernels.harness.messages import describe, place_of_caller
from pinsync_kernels.harness.verdict import doubted, refusal
from pinsync_kernels.outcome import Stage
from pinsync_kernels.targets import TARGETS, Target


class _Attempt(threading.local):
    """The build or launch that a thread has under way."""

    stages: tuple[Stage, ...] = ()
    definitions: tuple[Definition, ...] = ()
    refused: Failed | None = None


class Ledger:
    """Of one case."""

    def __init__(self, target: Target, cubins: Path | None = None) -> None:
        """Each cubin is copied to `cubins`, as DIGEST.cubin."""
        self.target = target
        # Grows whenever a kernel would have written to some tensor.
        self.launch_count = 0
        # An integer or a shape that only a GPU could give was read, in this part of the case.
        self.has_guessed_size = False
        # (file, line) of each frame that was running when a made-up value was read.
        self.lines_with_guesses: set[tuple[str, int]] = set()
        self._cubins = cubins
        self._journal = memory_file("ledger")
        fcntl.fcntl(self._journal, fcntl.F_SETFL, os.O_APPEND)
        self._events: list[Event] = []
        self._bytes_read = 0
        self._in_this_part: set[object] = set()
        self._builds: dict[Kernel, Built] = {}
        self._attempt = _Attempt()
        self._tuner: tuple[FrameType, str] | None = None

    def built(
        self,
        compiler: str,
        name: str,
        data: bytes,
        details: Callable[[Kernel], Mapping[str, object]],
    ) -> Cubin:
        """`details` gives the other fields of a kernel's entry, such as its definition."""
        cubin = read_cubin(data)
        for kernel in cubin.kernels:
            entry = Built(
                compiler, name, cubin, kernel, None, follows_a_guess=self.has_guessed_size
            )
            self._builds[kernel] = entry = entry._replace(**details(kernel))  # type: ignore[arg-type]
            self._write_once(entry)
        self._keep(cubin, data)
        return cubin

    def launched(self, launch: Launch, is_taken: bool | None = None) -> bool:
        """`is_taken` is a real GPU's answer. Without one the limits decide. Gives the answer."""
        build = self._builds.get(launch.kernel)
        if build:
            launch = launch._replace(tensor_memory_columns=build.tensor_memory_columns)
        reason = None if is_taken else limits.breach(launch, self.target)
        if reason:
            definition = build.definition if build else None
            outcome = doubted(refusal(launch.kernel, definition, reason), self.has_guessed_size)
            definitions = (definition,) if definition else ()
            failure = Failed(uuid.uuid4().hex, outcome, definitions, launch, self._tuning())
            self._attempt.refused = failure
            self._write(failure)
            return False
        if is_taken is False:
            # No limit explains it. The error that follows says what does.
            return False
        self.launch_count += 1
        self._write_once(Launched(launch, self._tuning()))
        return True

    def reached(self, definition: Definition) -> None:
        """The build or launch that is under way concerns this kernel."""
        self._attempt.definitions += (definition,)

    @contextlib.contextmanager
    def attempt(self, stage: Stage, explain: blame.Explain = describe) -> Iterator[None]:
        """Around each build and each launch, so that no error of theirs can be lost."""
        attempt = self._attempt
        outer = attempt.stages
        if not outer:
            attempt.definitions, attempt.refused = (), None
        attempt.stages = (*outer, stage)
        try:
            yield
        except Exception as error:
            # Code that is being traced may catch an error and do otherwise.
            is_within_a_trace = stage == "compile" and "compile" in outer
            if not is_within_a_trace and not blame.failures_behind(error):
                blame.attach(error, attempt.refused or self._failed(error, stage, explain))
            raise
        finally:
            attempt.stages = outer

    def expected(self, error: BaseException) -> None:
        """The program has declared that it wants this error, and so all that led to it."""
        failures = blame.failures_behind(error, through_handlers=True)
        self._write(Accounted(tuple(failure.id for failure in failures)))

    def expected_to_fail(self, start: int) -> None:
        """As `expected`, for all failures from this position on."""
        failures = [event for event in self.events()[start:] if isinstance(event, Failed)]
        self._write(Accounted(tuple(failure.id for failure in failures)))

    def ended_with(self, error: BaseException) -> None:
        self._write(Accounted(tuple(failure.id for failure in blame.failures_behind(error))))

    def end_part(self, *, has_raised: bool) -> None:
        self._write(PartEnded(has_raised))
        self._in_this_part.clear()
        self.has_guessed_size = False

    def left_out(self, what: str) -> None:
        self._write_once(LeftOut(what))

    def steered(self, place: str) -> None:
        self._write_once(Steered(place))

    def events(self) -> list[Event]:
        fresh = os.pread(self._journal, os.fstat(self._journal).st_size, self._bytes_read)
        self._bytes_read += len(fresh)
        self._events += (pickle.loads(bytes.fromhex(line.decode())) for line in fresh.splitlines())
        return self._events

    def _failed(self, error: Exception, stage: Stage, explain: blame.Explain) -> Failed:
        definitions = self._attempt.definitions
        place = definitions[-1].place if definitions else place_of_caller()
        outcome = blame.outcome_of_attempt(error, stage, self.target, explain(error, place))
        outcome = doubted(outcome, self.has_guessed_size)
        failure = Failed(uuid.uuid4().hex, outcome, definitions, tuning=self._tuning())
        self._write(failure)
        return failure

    def _tuning(self) -> str:
        tuners = list(filter(_is_an_autotuner, source.callers(sys._getframe())))
        if not tuners:
            return ""
        if not self._tuner or self._tuner[0] is not tuners[-1]:
            self._tuner = tuners[-1], uuid.uuid4().hex
        return self._tuner[1]

    def _keep(self, cubin: Cubin, data: bytes) -> None:
        if self._cubins is None:
            return
        # A full or read-only cache costs a disassembly, and must not cost a verdict.
        with contextlib.suppress(OSError):
            self._cubins.mkdir(parents=True, exist_ok=True)
            draft = self._cubins / f".{cubin.digest}.{os.getpid()}"
            draft.write_bytes(data)
            draft.replace(self._cubins / f"{cubin.digest}.cubin")

    def _write_once(self, event: Built | Launched | LeftOut | Steered) -> None:
        if (type(event), event) not in self._in_this_part:
            self._in_this_part.add((type(event), event))
            self._write(event)

    def _write(self, event: Event) -> None:
        os.write(self._journal, f"{pickle.dumps(event).hex()}\n".encode())


def _is_an_autotuner(frame: FrameType) -> bool:
    return source.module_of(frame).rpartition(".")[2].lstrip("_").startswith("autotun")


# What is built while a worker imports belongs to no case, and ends here.
_current = Ledger(TARGETS["sm_90"])


def current() -> Ledger:
    return _current


def open_ledger(target: Target, cubins: Path | None = None) -> Ledger:
    global _current
    _current = Ledger(target, cubins)
    return _current
