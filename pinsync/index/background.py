"""Doing each piece of work once, and starting it before it is asked for."""

import queue
import threading
import time
from collections.abc import Callable, Hashable
from contextlib import suppress
from typing import Generic, TypeVar

from pinsync.model.errors import PinsyncError

K = TypeVar("K", bound=Hashable)
V = TypeVar("V")

_SECONDS_TO_STOP = 2


class Once(Generic[K, V]):
    """Remembers a function's results and errors. A second caller waits for the first."""

    def __init__(self, function: Callable[[K], V]) -> None:
        self._function = function
        self._locks: dict[K, threading.Lock] = {}
        self.errors: dict[K, PinsyncError] = {}
        self.results: dict[K, V] = {}

    def __call__(self, key: K) -> V:
        with suppress(KeyError):
            return self.results[key]
        with self._locks.setdefault(key, threading.Lock()):
            if key in self.errors:
                raise self.errors[key]
            if key not in self.results:
                try:
                    self.results[key] = self._function(key)
                except PinsyncError as error:
                    self.errors[key] = error
                    raise
        return self.results[key]


class Background:
    """Threads for work whose result is asked for later, through a `Once`.

    They are daemons, unlike an executor's, so that Ctrl-C never waits for a silent server.
    """

    def __init__(self, size: int, stopping: threading.Event) -> None:
        self._size = size
        self._stopping = stopping
        self._tasks: queue.SimpleQueue[Callable[[], object] | None] = queue.SimpleQueue()
        self._threads: list[threading.Thread] = []
        self._growing = threading.Lock()

    def start(self, task: Callable[[], object]) -> None:
        """Nothing runs before `wake`, since threads only slow a run that the cache can answer."""
        self._tasks.put(task)

    def wake(self) -> None:
        with self._growing:
            while len(self._threads) < self._size and not self._stopping.is_set():
                thread = threading.Thread(target=self._work, daemon=True)
                thread.start()
                self._threads.append(thread)

    def stop(self) -> None:
        with self._growing:
            self._stopping.set()
        for _ in self._threads:
            self._tasks.put(None)
        deadline = time.monotonic() + _SECONDS_TO_STOP
        for thread in self._threads:
            thread.join(max(0, deadline - time.monotonic()))

    def _work(self) -> None:
        while (task := self._tasks.get()) and not self._stopping.is_set():
            # Whoever needs the result meets the same error, and reports it.
            with suppress(Exception):
                task()
