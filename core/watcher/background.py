"""The watcher's work on files, done on other threads, since a dead mount can block any of it for ever."""

from __future__ import annotations

import os
import threading
import time
from collections.abc import Callable
from contextlib import closing

from ..base.error_log import log_error
from ..engine.engine import Engine
from ..wiring import open_engine
from .thread_pool import ThreadPool

AWAITED_SECONDS = 60.0  # a task that takes longer no longer keeps the watcher alive
UNWANTED_SECONDS = 5.0


class Task:
    def __init__(self, work: Callable[[], object]) -> None:
        self._work, self.began = work, time.monotonic()
        self.done = False

    def run(self) -> None:
        try:
            self._work()
        except Exception as error:
            log_error(error)
        self.done = True


class Tasks:
    """Run once each, in turn, and on a further thread wherever one hangs."""

    def __init__(self) -> None:
        self._threads = ThreadPool()
        self._new: list[Task] = []
        self._started: list[Task] = []

    def add(self, work: Callable[[], object]) -> Task:
        self._new.append(task := Task(work))
        return task

    def advance(self, patience: float = 0.0) -> bool:
        """Start those that were added. Returns whether any is still awaited."""
        if new := self._new:
            self._new, self._started = [], self._started + new
            self._threads.submit([task.run for task in new])
        if self._started:
            self._threads.wait(patience)
            oldest = time.monotonic() - AWAITED_SECONDS
            self._started = [task for task in self._started if not task.done and task.began > oldest]
        return bool(self._started)

    def finish(self, seconds: float) -> None:
        deadline = time.monotonic() + seconds
        while self.advance(0.01) and time.monotonic() < deadline:
            pass


class Repeated:
    """Work that a thread of its own does over and over, for as long as `keep_going` is called."""

    def __init__(self, work: Callable[[], object], seconds: float) -> None:
        self._work, self._seconds = work, seconds
        self._thread: threading.Thread | None = None
        self._wanted_at = 0.0

    def keep_going(self) -> None:
        self._wanted_at = time.monotonic()
        if not (self._thread and self._thread.is_alive()):
            self._thread = threading.Thread(target=self._repeat, daemon=True)
            self._thread.start()

    def _repeat(self) -> None:
        while time.monotonic() - self._wanted_at < UNWANTED_SECONDS:
            Task(self._work).run()
            time.sleep(self._seconds)


def with_own_engine(engine: Engine, work: Callable[[Engine], object]) -> None:
    """A connection belongs to one thread. Nothing is done if the home is gone, since opening it would bring it back."""
    if os.path.exists(engine.home.store):
        with closing(open_engine(engine.home, "watcher", engine.clock, starts_watcher=False, flushes=False)) as own:
            work(own)
