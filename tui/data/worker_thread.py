"""Threads for everything that may block, so that the screen never does."""

from __future__ import annotations

import asyncio
from collections.abc import Callable, Hashable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from typing import Generic, TypeVar

from ...core.engine.engine import Engine
from ...core.queries.stored import Stored

Result = TypeVar("Result")
PATIENCE_SECONDS = 0.05


class WorkerThread:
    """One thread, with an engine of its own that is opened on first use and again if the store is replaced."""

    def __init__(self, open_engine: Callable[[], Engine]) -> None:
        self._open_engine = open_engine
        self._engine: Engine | None = None
        self._thread = ThreadPoolExecutor(max_workers=1)

    def engine(self) -> Engine:
        """Only for work that runs on this thread."""
        if self._engine and Stored(self._engine).is_gone():
            self._close_engine()
        self._engine = self._engine or self._open_engine()
        return self._engine

    def submit(self, work: Callable[[], Result]) -> Future[Result]:
        """Once closed, the work is cancelled: the app's own tasks may still ask while it shuts down."""
        try:
            return self._thread.submit(work)
        except RuntimeError:
            cancelled: Future[Result] = Future()
            cancelled.cancel()
            return cancelled

    async def run(self, work: Callable[[Engine], Result]) -> Result:
        return await asyncio.wrap_future(self.submit(lambda: work(self.engine())))

    def close(self) -> None:
        self._thread.submit(self._close_engine)
        self._thread.shutdown(wait=False)

    def _close_engine(self) -> None:
        if self._engine:
            self._engine.close()
            self._engine = None


class PendingAnswer(Generic[Result]):
    """Work that a frame waits for only briefly, such as reading a log that may be on a dead mount."""

    def __init__(self, thread: WorkerThread) -> None:
        self._thread = thread
        self._running: tuple[Hashable, Future[Result]] | None = None
        self._answer: tuple[Hashable, Result] | None = None

    def ask(self, subject: Hashable, work: Callable[[], Result]) -> Result | None:
        """The newest answer about `subject`, if there is one yet."""
        if self._running is None:
            self._running = (subject, self._thread.submit(work))
            wait([self._running[1]], PATIENCE_SECONDS)
        asked, future = self._running
        if future.done():
            self._running = None
            self._answer = (asked, future.result())
        return self.known(subject)

    def known(self, subject: Hashable) -> Result | None:
        return self._answer[1] if self._answer and self._answer[0] == subject else None
