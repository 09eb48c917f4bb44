"""One job's report file in a user's program, and the moments at which the program itself records what is in it."""

from __future__ import annotations

import atexit
import os
import weakref
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from time import monotonic

from ..config.home import Home
from ..engine.engine import Engine
from ..errors import StoreError
from ..model import Job
from ..queries.stored import Stored
from ..store import spool
from ..store.database import BUSY_SECONDS
from ..store.report_file import BLANK, ReportFile
from ..store.spool import REPORTS
from ..system import memory_map
from .isolation import attempt, connect

EARLY_REPORTS = 3  # written at once, so that a job that reports only a few times shows without delay
UNSHARED_PAUSE_SECONDS = 0.5
BRIEF_SECONDS = 0.05
PATIENT_SECONDS = 2.0  # for what is safe in the file, but should show in the store when the call returns


class Reporter:
    """Without a file, as on a full disk, the values are kept in memory and written now and then by `report`."""

    def __init__(self, home: Home, job_id: int, spool_name: str, *, create: bool) -> None:
        self.home, self.job_id, self.spool_name = home, job_id, spool_name
        self._path = home.spool(spool_name, REPORTS)
        try:
            path = self._path
            memory = memory_map.create(path, BLANK, spool.create) if create else memory_map.reopen(path, len(BLANK))
            self.has_file = True
        except OSError:
            memory, self.has_file = memory_map.anonymous(BLANK), False
        self.file = ReportFile(memory)
        self.writes_left = EARLY_REPORTS
        self._offered = self._recorded = self.file.mark()
        self._pause_until = 0.0
        self._ended = False
        _reporters.add(weakref.ref(self, _reporters.discard))

    @contextmanager
    def caught_up(self, busy_seconds: float = BUSY_SECONDS) -> Iterator[tuple[Engine, Job | None]]:
        """An engine whose store has all that was reported so far, and the job unless it is no longer stored."""
        if not os.path.exists(self.home.store):
            raise StoreError(f"the store {self.home.store} is gone")
        with connect(self.home, busy_seconds) as engine:
            job, mark = Stored(engine).job(self.job_id), self.file.mark()
            if job and job.spool_name != self.spool_name:
                job = None  # the store was replaced, and the id is another job's
            if job and job.live and mark != self._recorded:
                job = engine.take_reports(job, self.file.reading)
            self._recorded = mark
            if not (job and job.live):
                self.close()
            yield engine, job

    def record(self, busy_seconds: float) -> None:
        with self.caught_up(busy_seconds):
            pass

    def write_early(self) -> None:
        """Call it after setting a value, while `writes_left`."""
        # Writing for a value that only repeats itself could pass for activity.
        if (mark := self.file.mark()) == self._offered or monotonic() < self._pause_until:
            return
        self._offered = mark
        if self.has_file:
            self.writes_left = max(0, self.writes_left - 1)
        else:
            self._pause_until = monotonic() + UNSHARED_PAUSE_SECONDS
        attempt(lambda: self.record(BRIEF_SECONDS))

    def close(self) -> None:
        """Call it once the job has ended."""
        self.writes_left, self._ended = 0, True
        with suppress(OSError):
            os.unlink(self._path)

    def record_at_exit(self) -> None:
        if not self._ended and self.file.mark() != self._recorded:
            attempt(lambda: self.record(BRIEF_SECONDS if self.has_file else PATIENT_SECONDS))


# Not a WeakSet, whose callback is written in Python and could swallow a signal handler's exception.
_reporters: set[weakref.ref[Reporter]] = set()


@atexit.register
def _record_at_exit() -> None:
    for reference in list(_reporters):
        if reporter := reference():
            reporter.record_at_exit()
