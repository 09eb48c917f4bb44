"""Samples each live job when its turn comes, and hands what was found to the engine."""

from __future__ import annotations

import time

from ..clock import Moment
from ..engine import Engine
from ..liveness import has_ended_unseen
from ..model import Job
from ..policy import progress
from ..sources.kept_output import keep_log
from ..system import identity
from ..system.portable import System, this_system
from .job_watch import JobWatch, sampling_interval
from .launch import watcher_state
from .sampler import Sampler
from .slot import Slot

HAND_OVER_SECONDS = 0.3  # after which another thread samples a job's remaining sources
# Rates need two samples, so no job expires at the first, whatever baseline was stored.
SECOND_LOOK_SECONDS = 0.4


class Watcher:
    def __init__(self, engine: Engine, system: System | None = None) -> None:
        self._engine, self._store = engine, engine.store
        self._system = system or this_system()
        self._sampler = Sampler()
        self._slots: dict[int, Slot] = {}
        self._others: dict[int, Job] = {}  # left to the watcher of their own PID namespace
        self._under_way: list[Slot] = []
        self.next_at = 0.0
        self.wrote = False

    @property
    def has_jobs(self) -> bool:
        return bool(self._slots)

    @property
    def shares_home(self) -> bool:
        return bool(self._others) or any(
            slot.watch.job.namespace != identity.namespace() for slot in self._slots.values()
        )

    def reload(self) -> None:
        """Take up new jobs, follow changed ones and drop those that ended."""
        revisions, now = self._store.jobs.live_revisions(), self._engine.clock()
        for job_id in self._slots.keys() - revisions.keys():
            self._slots.pop(job_id).watch.close()
        known = {job_id: slot.watch.job for job_id, slot in self._slots.items()} | self._others
        self._others, watched_elsewhere = {}, {identity.namespace(): False}
        for job_id, revision in revisions.items():
            job = known.get(job_id)
            if (job is None or job.revision != revision) and not ((job := self._store.jobs.by_id(job_id)) and job.live):
                continue
            if job.namespace not in watched_elsewhere:
                watched_elsewhere[job.namespace] = watcher_state(self._engine.home, job.namespace).running
            if watched_elsewhere[job.namespace]:
                self._others[job_id] = job
                if slot := self._slots.pop(job_id, None):
                    slot.watch.close()
            else:
                self._follow(job, now)
        self._plan()

    def step(self, patience: float = 0.05) -> bool:
        """Begin the looks that are due, and record those that are done. Returns whether any is still under way."""
        now = self._engine.clock()
        if now.mono >= self.next_at:
            self._begin([s for s in self._slots.values() if s.watch.sampling is None and s.next_at <= now.mono], now)
        if self._under_way:
            self._sampler.wait(patience)
            self._collect()
            self._plan()
        return bool(self._under_way)

    def look_at_all(self) -> None:
        """One whole look at every job, now."""
        self.reload()
        now = self._engine.clock()
        self._begin([slot for slot in self._slots.values() if slot.watch.sampling is None], now)
        while self._under_way:
            self._sampler.wait(0.05)
            self._collect(save_all=True)
        self._plan()

    def stand_in(self) -> bool:
        """Look once where no watcher does, and a few times more at what would expire. False if there was no job."""
        self.reload()
        had_jobs = self.has_jobs
        for _ in range(4):
            self.look_at_all()
            if not any(progress.is_due(slot.watch.job, self._engine.clock()) for slot in self._slots.values()):
                break
            time.sleep(SECOND_LOOK_SECONDS / 2)
        self.close()
        return had_jobs

    def excuse(self, seconds: float) -> None:
        with self._store.database:
            for job_id in self._slots:
                self._engine.apply(job_id, [lambda job, now: progress.excuse(job, seconds, now)])
        self.reload()

    def close(self) -> None:
        for slot in self._slots.values():
            slot.watch.close()

    def _follow(self, job: Job, now: Moment) -> None:
        slot = self._slots.get(job.id)
        if slot and slot.watch.pid == job.pid:
            slot.watch.job = job
            return
        if job.clock_boot != now.boot:
            job = self._engine.apply(job.id, [lambda job, now: progress.excuse(job, 0, now)]) or job
        if slot:
            slot.watch.close()
        baselines = slot.watch.baselines() if slot else self._store.looks.baselines(job.id)
        watch = JobWatch(job, self._engine.home, self._system, baselines)
        grace = SECOND_LOOK_SECONDS if watch.tree else 0.0
        watch.unrecorded.extend(slot.watch.unrecorded if slot else ())
        self._slots[job.id] = Slot(watch, turn_at=now.mono, expires_from=now.mono + grace)

    def _plan(self) -> None:
        self.next_at = min((s.next_at for s in self._slots.values() if s.watch.sampling is None), default=float("inf"))

    def _begin(self, slots: list[Slot], now: Moment) -> None:
        if not slots:
            return
        self._system.new_pass()
        for slot in slots:
            watch = slot.watch
            interval = sampling_interval(watch.job)
            # On a common grid, so that jobs share their wake-ups, their reads of the kernel's tables and their commits.
            slot.turn_at = ((now.mono + interval / 4) // interval + 1) * interval
            watch.begin(now, final=now.mono >= slot.expires_from and progress.is_due(watch.job, now))
        self._under_way += slots
        self._sampler.submit([slot.watch.sample for slot in slots])

    def _collect(self, save_all: bool = False) -> None:
        done, waiting, real = [], [], time.monotonic()
        for slot in self._under_way:
            (done if slot.watch.is_done() else waiting).append(slot)
        for slot in waiting:
            if slot.watch.is_held_up() and real - max(slot.watch.began, slot.handed_over_at) > HAND_OVER_SECONDS:
                slot.handed_over_at = real
                self._sampler.submit([slot.watch.sample])
        self._under_way = waiting
        try:
            news = [slot for slot in done if (save_all or slot.has_news()) and slot.watch.job.id in self._slots]
            if news:
                self._record(news, save_all)
        finally:
            for slot in done:
                slot.watch.sampling = None

    def _record(self, slots: list[Slot], save_all: bool) -> None:
        """If the store cannot be written, nothing is forgotten: it is all offered again at the next look."""
        with self._store.database:
            written = [slot.write(self._engine, save_all) for slot in slots]
        self.wrote = True
        for slot, record in zip(slots, written, strict=True):
            slot.confirm(record)
            if not (record.job and record.job.live):
                self._slots.pop(slot.watch.job.id).watch.close()
                if has_ended_unseen(slot.watch.job):
                    keep_log(self._engine.home, slot.watch.job)
