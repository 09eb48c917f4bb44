"""Runs jobs' sources off the main thread, so that one that hangs delays no other.

One thread does all the work, since handing each job to a thread of its own would cost more than sampling it. Another
is added only while the queue stands still.
"""

from __future__ import annotations

import threading
import time
from collections import deque
from collections.abc import Callable, Iterable

STUCK_SECONDS = 0.03
MOST_THREADS = 256


class ThreadPool:
    def __init__(self) -> None:
        self._queue: deque[Callable[[], None]] = deque()
        self._wake = threading.Semaphore(0)
        self._finished = threading.Event()
        self._taken_at = 0.0
        self._threads: set[int] = set()
        self._idle = False  # whether a thread is parked, waiting for work
        self._lock = threading.Lock()

    def submit(self, tasks: Iterable[Callable[[], None]]) -> None:
        self._finished.clear()
        self._queue.extend(tasks)
        self._add_thread()

    def wait(self, seconds: float) -> None:
        """Until a thread runs out of work, or for that long."""
        self._finished.wait(min(seconds, STUCK_SECONDS) if self._queue else seconds)
        self._finished.clear()
        if self._queue and time.monotonic() - self._taken_at >= STUCK_SECONDS:
            self._add_thread()

    def _add_thread(self) -> None:
        self._taken_at = time.monotonic()
        with self._lock:
            parked, self._idle = self._idle, False
        if parked:
            self._wake.release()
        elif len(self._threads) < MOST_THREADS:
            threading.Thread(target=self._work, daemon=True).start()

    def _work(self) -> None:
        self._threads.add(threading.get_ident())
        while True:
            self._take_tasks()
            with self._lock:
                spare, self._idle = self._idle, True
            self._finished.set()
            if spare:
                self._threads.discard(threading.get_ident())
                return
            self._wake.acquire()

    def _take_tasks(self) -> None:
        """Until there are none, or another thread gets on too: two that run only fight for the interpreter."""
        while True:
            try:
                task = self._queue.popleft()
            except IndexError:
                return
            taken_at = self._taken_at = time.monotonic()
            task()
            if self._taken_at != taken_at and time.monotonic() - taken_at < STUCK_SECONDS and self._queue:
                return
