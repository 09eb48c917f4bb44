"""Samples each live job when its turn comes, and hands what was found to the engine.

Whatever is done for a job is guarded by itself, so that its error costs no other job its watch.
"""

from __future__ import annotations

import time
from collections import deque

from ..base.error_log import log_error
from ..clock import Moment
from ..config.place import differences, place_of
from ..engine.engine import Engine
from ..errors import HeadwayError, StoreError, is_passing
from ..model import Job
from ..policy import crowding, progress
from ..processes.tree import BASELINE_KEY
from ..sampling.job_sources import PATIENCE_SECONDS, JobWatch, sampling_interval
from ..sources.text.kept_output import keep_log
from ..system.current import this_system
from ..system.interface import System
from ..text.safe import safe
from .background import Tasks
from .job_state import Slot, Update
from .served_places import ServedPlaces
from .thread_pool import ThreadPool

HAND_OVER_SECONDS = 0.3  # after which another thread samples a job's remaining sources
# Rates need two samples, so no job expires at the first, whatever baseline was stored.
SECOND_LOOK_SECONDS = 0.4
LOCKED_SECONDS = 0.1  # after which a transaction takes no further job, and other writers get as long a turn
UNSAMPLED_SECONDS = 10.0


class Watcher:
    def __init__(self, engine: Engine, system: System | None = None, served: ServedPlaces | None = None) -> None:
        self._engine, self._store = engine, engine.store
        self._system = system or this_system()
        self._served = served or ServedPlaces(engine.home)
        self._sampler = ThreadPool()
        self._slots: dict[int, Slot] = {}
        self._others: dict[int, Job] = {}  # left to another watcher
        self._skipped: dict[int, str] = {}  # those that cannot be watched at all, and why
        self._failing: dict[int, Exception] = {}  # those whose last look the store did not take
        self._under_way: list[Slot] = []
        self._to_record: deque[Slot] = deque()
        self._record_at = 0.0
        self.tasks = Tasks()
        self.next_at = 0.0
        self.wrote = False

    @property
    def has_jobs(self) -> bool:
        return bool(self._slots or self._skipped)

    @property
    def failure(self) -> Exception | None:
        """What keeps looks from being made or recorded."""
        if self._under_way and time.monotonic() - self._under_way[0].watch.began > UNSAMPLED_SECONDS:
            return HeadwayError("no thread is free to sample its jobs")
        return next(iter(self._failing.values()), None)

    @property
    def skipped(self) -> str | None:
        return next(iter(self._skipped.values()), None)

    def jobs(self) -> list[Job]:
        return [slot.watch.job for slot in self._slots.values()]

    def reload(self) -> None:
        """Take up new jobs, follow changed ones and drop those that ended."""
        revisions, now = self._store.jobs.live_revisions(), self._engine.clock()
        for job_id in (self._slots.keys() | self._skipped.keys()) - revisions.keys():
            self._drop(job_id, self._store.jobs.by_id(job_id))
        known, others = {job_id: slot.watch.job for job_id, slot in self._slots.items()} | self._others, {}
        for job_id, revision in revisions.items():
            try:
                job = known.get(job_id)
                if (job is None or job.revision != revision) and not (job := self._store.jobs.by_id(job_id)):
                    raise HeadwayError("its record in the store cannot be read")
                if not job.live:
                    self._drop(job_id, job)
                elif self._served.serves(place_of(job)):
                    self._follow(job, now)
                else:
                    others[job_id] = job
                    self._drop(job_id)
            except Exception as error:
                if is_passing(error):
                    raise
                self._drop(job_id)
                self._skip(job_id, error)
        self._others = others
        self._plan()

    def step(self, patience: float = 0.05) -> bool:
        """Begin the looks that are due, and record those that are done. Returns whether any is still under way."""
        now = self._engine.clock()
        if now.mono >= self.next_at:
            due = [slot for slot in self._slots.values() if slot.watch.sampling is None and slot.next_at <= now.mono]
            for slot in due:
                slot.plan_turn(now.mono)
            awake = [slot for slot in due if not slot.skips(now.mono)]
            turns = crowding.turns_to_sit_out(sum(slot.is_steady for slot in awake))
            self._begin([slot for slot in awake if not slot.sits_out(turns, now)], now)
        elif not (self._under_way or self._to_record):
            return False
        if self._under_way or self._to_record:
            self._collect(patience)
        self._plan()
        return bool(self._under_way or self._to_record)

    def look_at_all(self) -> None:
        """One whole look at every job, now."""
        self.reload()
        now = self._engine.clock()
        for slot in (slots := [slot for slot in self._slots.values() if slot.watch.sampling is None]):
            slot.plan_turn(now.mono)
        self._begin(slots, now)
        while self._under_way or self._to_record:
            self._collect(0.05, save_all=True)
        self.tasks.finish(PATIENCE_SECONDS)  # the ends of jobs
        self.reload()
        self.tasks.finish(PATIENCE_SECONDS)  # their spools
        if failure := self.failure:
            raise failure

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
                try:
                    self._engine.excuse(job_id, seconds)
                except StoreError:
                    raise
                except Exception as error:
                    log_error(error, f"job {job_id}: excusing a pause")
        self.reload()

    def close(self) -> None:
        for slot in self._slots.values():
            slot.watch.close()

    def _follow(self, job: Job, now: Moment) -> None:
        slot = self._slots.get(job.id)
        if slot and slot.watch.job is job and slot.watch.is_of(job):
            return
        if job.clock_boot != now.boot:
            job = self._engine.excuse(job.id, 0) or job
        # Planning is not guarded, so the fields that it needs are tried here.
        sampling_interval(job)
        progress.is_due(job, now)
        if slot and slot.watch.is_of(job):
            slot.watch.job = job
            return
        self._drop(job.id)
        baselines = slot.watch.baselines() if slot else self._store.looks.baselines(job.id)
        # After a reboot, nothing is known of the mounts that it had.
        unlike = differences(place_of(job), self._served.here) if job.boot == now.boot else ()
        if slot and slot.watch.job.shell_pid:
            baselines.pop(BASELINE_KEY, None)  # which holds the shell
        watch = JobWatch(job, self._engine.home, self._system, baselines, unlike)
        watch.unrecorded.extend(slot.watch.unrecorded if slot else ())
        grace = SECOND_LOOK_SECONDS if job.pid and "processes" not in unlike and job.boot == now.boot else 0.0
        self._slots[job.id] = Slot(watch, turn_at=now.mono, expires_from=now.mono + grace)

    def _drop(self, job_id: int, ended: Job | None = None) -> None:
        self._skipped.pop(job_id, None)
        self._failing.pop(job_id, None)
        if slot := self._slots.pop(job_id, None):
            slot.watch.close()
            if ended:
                self.tasks.add(lambda: keep_log(self._engine.home, ended))

    def _skip(self, job_id: int, error: Exception) -> None:
        name = slot.watch.job.tag if (slot := self._slots.get(job_id)) else f"job {job_id}"
        self._skipped[job_id] = safe(f"{name} is not watched: {log_error(error, name)}")

    def _plan(self) -> None:
        self.next_at = min((s.next_at for s in self._slots.values() if s.watch.sampling is None), default=float("inf"))

    def _begin(self, slots: list[Slot], now: Moment) -> None:
        if not slots:
            return
        self._system.new_pass()
        for slot in slots:
            slot.watch.begin(now, final=now.mono >= slot.expires_from and progress.is_due(slot.watch.job, now))
        self._under_way += slots
        self._sampler.submit([slot.watch.sample for slot in slots])

    def _collect(self, patience: float, save_all: bool = False) -> None:
        if self._under_way:
            self._sampler.wait(patience)
        else:
            time.sleep(max(0.0, min(patience, self._record_at - time.monotonic())))
        waiting, real = [], time.monotonic()
        for slot in self._under_way:
            (self._to_record if slot.watch.is_done() else waiting).append(slot)
        self._under_way = waiting
        if self._to_record and real >= self._record_at:
            self._record(save_all)
        for slot in waiting:
            if slot.watch.is_held_up() and real - max(slot.watch.began, slot.handed_over_at) > HAND_OVER_SECONDS:
                slot.handed_over_at = real
                self._sampler.submit([slot.watch.sample])

    def _record(self, save_all: bool) -> None:
        """If the store cannot be written, nothing is forgotten: it is all offered again at the next look."""
        updates: list[tuple[Slot, Update]] = []
        while self._to_record:
            slot = self._to_record.popleft()
            if self._slots.get(slot.watch.job.id) is not slot:
                continue
            try:
                update = slot.update(self._engine, self.tasks, save_all)
            except Exception as error:
                update = slot.blind_update(error)
            if update:
                updates.append((slot, update))
            else:
                self._failing.pop(slot.watch.job.id, None)
                slot.watch.sampling = None
        if not updates:
            return
        try:
            self._write(updates)
        except Exception as error:
            for slot, update in updates:
                if is_passing(error):
                    self._give_up(slot, error)
                else:
                    self._write_alone(slot, update)

    def _write(self, updates: list[tuple[Slot, Update]]) -> None:
        """One transaction. What does not fit in its time goes back in the queue."""
        jobs: list[Job | None] = []
        with self._store.database:
            deadline = time.monotonic() + LOCKED_SECONDS
            for slot, update in updates:
                jobs.append(slot.write(self._engine, update))
                if time.monotonic() > deadline:
                    break
        self.wrote = True
        self._to_record.extend(slot for slot, _ in updates[len(jobs) :])
        for (slot, update), job in zip(updates, jobs, strict=False):
            slot.confirm(update, job)
            self._failing.pop(slot.watch.job.id, None)
            self._skipped.pop(slot.watch.job.id, None)
            if not (job and job.live):
                self._drop(slot.watch.job.id, job)
            elif update.whole:
                slot.watch.sampling = None
            else:
                self._to_record.append(slot)
        if self._to_record:
            self._record_at = time.monotonic() + LOCKED_SECONDS

    def _write_alone(self, slot: Slot, update: Update) -> None:
        try:
            try:
                self._write([(slot, update)])
            except StoreError:
                raise
            except Exception as error:
                self._write([(slot, slot.blind_update(error))])
        except Exception as error:
            self._give_up(slot, error)

    def _give_up(self, slot: Slot, error: Exception) -> None:
        """Until its next turn."""
        slot.watch.sampling, slot.expires_from = None, max(slot.expires_from, slot.turn_at)
        if isinstance(error, StoreError):
            self._failing[slot.watch.job.id] = error
        else:
            self._skip(slot.watch.job.id, error)
