"""How a user's process reaches the store: briefly, from any thread, and never across a fork."""

from __future__ import annotations

import atexit
import os
import threading
import weakref
from contextlib import contextmanager, suppress
from time import monotonic
from typing import TYPE_CHECKING

from . import scribe
from .engine import Engine
from .errors import StoreError
from .report_slot import CLOSED, LEASE, ReportSlot
from .store.database import BUSY_SECONDS

if TYPE_CHECKING:
    from collections.abc import Iterator

    from .home import Home

# A job that reports only a few times needs no scribe.
DIRECT_REPORTS = 3
BRIEF_SECONDS = 0.05

# A child that inherits an open SQLite connection can lose commits, so a fork waits until there is none.
_connected = threading.RLock()
os.register_at_fork(before=_connected.acquire, after_in_parent=_connected.release, after_in_child=_connected.release)


@contextmanager
def connect(home: Home, busy_seconds: float = BUSY_SECONDS) -> Iterator[Engine]:
    if not _connected.acquire(timeout=busy_seconds):
        raise StoreError(f"another thread still waits for the store {home.store}")
    try:
        engine = Engine(home, "python", busy_seconds=busy_seconds)
        try:
            yield engine
        finally:
            engine.close()
    finally:
        _connected.release()


class Reporter:
    """Sees to it that what is set in `slot` reaches the store."""

    def __init__(self, home: Home, job_id: int, slot: ReportSlot) -> None:
        self.home, self.job_id, self.slot = home, job_id, slot
        self._reports_seen = 0
        _reporters.add(self)

    @contextmanager
    def caught_up(self, busy_seconds: float = BUSY_SECONDS) -> Iterator[Engine]:
        """An engine whose store has every value reported so far."""
        if not os.path.exists(self.home.store):
            raise StoreError(f"the store {self.home.store} is gone")
        with connect(self.home, busy_seconds) as engine:
            scribe.record(engine, self.job_id, self.slot)
            yield engine

    def attend(self) -> None:
        """Call it after setting a value while no scribe holds the lease."""
        if not self.slot.has_news():
            return  # the work below could pass for activity in a job that only repeats itself
        self._reports_seen += 1
        # Recording here as well keeps reports coming where a scribe cannot run.
        recorded = self._try_recording(BRIEF_SECONDS)
        if (not recorded or self._reports_seen >= DIRECT_REPORTS) and self.slot.numbers[LEASE] < monotonic():
            with suppress(OSError, TypeError):  # an embedded Python may have no executable
                scribe.start(self.home, self.job_id, self.slot)

    def close(self) -> None:
        self.slot.numbers[LEASE] = CLOSED

    def _try_recording(self, busy_seconds: float) -> bool:
        with suppress(Exception), self.caught_up(busy_seconds):
            return True
        return False


_reporters: weakref.WeakSet[Reporter] = weakref.WeakSet()


@atexit.register
def _record_at_exit() -> None:
    for reporter in list(_reporters):
        if reporter.slot.numbers[LEASE] != CLOSED and reporter.slot.has_news():
            reporter._try_recording(1.0)
