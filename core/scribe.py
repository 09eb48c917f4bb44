"""The process that records a Python job's reports while the job gets on with its work.

A thread could not do this safely. It would need the job's GIL in the middle of a transaction, so one long call into C
would hold the store's lock against the watcher and every command.
"""

from __future__ import annotations

import os
import sys
import time

from .detach import HANDED_FD, start_detached
from .engine import Engine
from .errors import StoreError
from .home import Home
from .ledger import safe
from .policy.decision import Decision
from .policy.review import report
from .report_slot import CLOSED, LEASE, ReportSlot
from .system import identity

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from .clock import Moment
    from .model import Job

LEASE_SECONDS = 5.0
PAUSE_SECONDS = 0.5
IDLE_SECONDS = 30.0


def record(engine: Engine, job_id: int, slot: ReportSlot) -> None:
    """Store what is new in the slot. Once the job has ended, this closes the slot."""
    if not slot.has_news():
        return
    with engine.store.database:
        # Read under the store's lock, so that an older value never lands after a newer one.
        values, mark = slot.news()
        job = engine.store.jobs.by_id(job_id)
        if values and job and job.live:
            engine.report(job.tag, **values)
        elif values and job and job.outcome == "ended":
            engine.apply(job_id, [lambda job, now: _last_words(job, values, now)])
    slot.mark_recorded(mark)
    if not (job and job.live):
        slot.numbers[LEASE] = CLOSED


def start(home: Home, job_id: int, slot: ReportSlot) -> None:
    slot.numbers[LEASE] = time.monotonic() + LEASE_SECONDS
    start_detached("scribe", [home.path, home.settings_folder, str(job_id), str(os.getpid())], slot.fd)


def serve(engine: Engine, job: Job, slot: ReportSlot, starter: int) -> None:
    """Record until the slot is closed, falls idle or loses the process that asked for this scribe."""
    started, news_at = identity.start_time(starter), time.monotonic()
    while slot.numbers[LEASE] != CLOSED and not engine.store.database.is_gone():
        now = time.monotonic()
        if slot.has_news():
            news_at = now
        leaving = now - news_at > IDLE_SECONDS or not identity.is_running(starter, started)
        # The lease is given up before the last reading, so a value set after that starts another scribe.
        slot.numbers[LEASE] = 0.0 if leaving else now + LEASE_SECONDS
        try:
            record(engine, job.id, slot)
        except StoreError:
            leaving = False  # the value waits in the slot
        if leaving:
            return
        time.sleep(min(PAUSE_SECONDS, job.timeout_seconds / 8))


def _last_words(job: Job, values: dict[str, Any], now: Moment) -> Decision:
    """What a process reported just before it was killed is kept, even if the watcher saw it die first."""
    phase, count, total = (values.get(name) for name in ("phase", "count", "total"))
    said = report(job.replace(state="armed"), phase and safe(phase), count, total, None, now)
    return Decision(job=job.replace(**{name: getattr(said.job, name) for name in values}), evidence=said.evidence)


def main(path: str, settings_folder: str, job_id: str, starter: str) -> None:
    home = Home(path=path, settings_folder=settings_folder)
    if not os.path.exists(home.store):
        return
    engine = Engine(home, "python", busy_seconds=LEASE_SECONDS / 2)
    try:
        if job := engine.store.jobs.by_id(int(job_id)):
            serve(engine, job, ReportSlot(HANDED_FD), int(starter))
    finally:
        engine.close()


if __name__ == "__main__":
    main(*sys.argv[1:])
