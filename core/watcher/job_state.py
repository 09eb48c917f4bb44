"""A job's place in the watcher: when its turn is, and what of its last look is still to be written."""

from __future__ import annotations

import math
import time
from dataclasses import dataclass, field
from itertools import islice
from typing import Any, NamedTuple

from ..base.error_log import log_error
from ..clock import Moment
from ..config.home import Home
from ..engine.engine import Engine
from ..errors import StoreError
from ..model import Job, Look, Observation
from ..policy import crowding, progress
from ..processes.job_processes import JobProcesses
from ..processes.liveness import has_ended_unseen
from ..sampling.job_sources import JobWatch, sampling_interval
from .background import Task, Tasks, with_own_engine

ENDING_SECONDS = 5.0  # for which a job whose process is gone is left to whoever records its end
ADOPTER_SECONDS = 3.0  # for which a line whose shell is gone is left to its adopter, which may find that it goes on
BASELINE_SECONDS = 5.0  # how often a baseline is stored that only noise has moved
MOST_AT_ONCE = 200  # observations in one write, which bounds the time for which the store is locked


class Update(NamedTuple):
    """All that one write needs, gathered before the store is locked."""

    found: list[Observation]
    taken: int  # how many unrecorded observations it accounts for
    look: Look
    mark: object
    final: bool
    baselines: dict[str, Any] | None
    whole: bool = True  # it is the last of this look


@dataclass
class Slot:
    watch: JobWatch
    turn_at: float
    expires_from: float
    handed_over_at: float = 0.0
    _ending: Task | None = None
    _mark: object = None
    _look: Look | None = None
    _lost_at: float | None = None
    _save_at: float = 0.0
    _unsaved: bool = False
    _skipping: tuple[Job | None, float] = (
        None,
        0.0,
    )  # the job as it was when it began to skip looks, and until when it may
    _looks_with_progress: int = 0  # in a row
    _sat_out: int = 0
    _ran_at: float = field(default_factory=time.monotonic)

    @property
    def next_at(self) -> float:
        due = self.watch.job.due_mono
        return self.turn_at if due is None else min(self.turn_at, max(due, self.expires_from))

    def plan_turn(self, mono: float) -> None:
        """On a common grid, so that jobs share their wake-ups, their reads of the kernel's tables and their commits."""
        interval = sampling_interval(self.watch.job)
        self.turn_at = ((mono + interval / 4) // interval + 1) * interval

    def skips(self, mono: float) -> bool:
        """Takes its turn without a whole look, if nothing of the job has stirred since one that had no news."""
        job, until = self._skipping
        if mono < until and job is self.watch.job and self.watch.skip(mono):
            self._ran_at = time.monotonic()
            return True
        return False

    @property
    def is_steady(self) -> bool:
        return crowding.is_steady(self.watch.job, self._looks_with_progress)

    def sits_out(self, turns: int, now: Moment) -> bool:
        """Whether this turn is one of that many in a row that it may miss. Its end is never seen later for that."""
        job = self.watch.job
        may = self._sat_out < turns and self.is_steady and not progress.is_due(job, now)
        self._sat_out = self._sat_out + 1 if may and (not job.pid or JobProcesses(job).alive()) else 0
        if self._sat_out:
            self._ran_at = time.monotonic()
        return self._sat_out > 0

    def update(self, engine: Engine, tasks: Tasks, save: bool) -> Update | None:
        """What to write of the look that is done, if anything. A job that has ended is handed to `tasks`."""
        watch, has_ended = self.watch, False
        assert watch.sampling is not None
        has_advanced = any(seen.verdict == "progress" for seen in watch.sampling.found)
        self._skipping = (None, 0.0)
        self._looks_with_progress = self._looks_with_progress + 1 if has_advanced else 0
        if self._may_have_ended(engine.home):
            self._lost_at = self._lost_at or time.monotonic()
            is_adopters = watch.job.line and time.monotonic() - self._lost_at < ADOPTER_SECONDS
            if has_ended := not is_adopters and has_ended_unseen(watch.job, engine.home):
                self._end(engine, tasks)
            if time.monotonic() - self._ran_at < ENDING_SECONDS:
                self.expires_from = self.turn_at
                return None
            # `run` is stuck or stopped, or the job's files cannot be read, so it comes up for review like any other.
        else:
            self._ran_at = time.monotonic()
            if not (save or self._has_news()):
                self._plan_skipping()
                return None
        with_backlog = len(watch.unrecorded) > MOST_AT_ONCE
        taken = list(islice(watch.unrecorded.copy(), MOST_AT_ONCE))
        found = _without_items(taken) if has_ended else taken
        final = watch.sampling.final and not with_backlog and not watch.owes_a_look()
        urgent = save or final or watch.job.expect or any(one.verdict != "noise" for one in found)
        # A baseline must not run ahead of the evidence that it accounts for.
        saves = not with_backlog and (urgent or time.monotonic() >= self._save_at)
        mark, look = watch.mark(), watch.look()
        return Update(found, len(taken), look, mark, final, watch.baselines() if saves else None, not with_backlog)

    def blind_update(self, error: Exception) -> Update:
        """For when an error in Headway keeps a look from being recorded: the job is blind, and still expires."""
        watch = self.watch
        log_error(error, f"{watch.job.tag}: recording its look")
        look = Look(blind=[["watcher", f"an error in Headway ({type(error).__name__}); see watcher.log"]])
        return Update([], len(watch.unrecorded), look, None, bool(watch.sampling and watch.sampling.final), None)

    def write(self, engine: Engine, update: Update) -> Job | None:
        """Call it inside a transaction, and `confirm` once that has been committed. It reads no file."""
        job_id, final = self.watch.job.id, update.final
        return engine.record_look(job_id, update.found, update.look, final=final, baselines=update.baselines)

    def confirm(self, update: Update, job: Job | None) -> None:
        for _ in range(update.taken):
            self.watch.unrecorded.popleft()
        self._mark, self._look = update.mark, update.look
        self._unsaved = update.baselines is None
        if not self._unsaved:
            self._save_at = time.monotonic() + BASELINE_SECONDS
        self.watch.job = job or self.watch.job

    def _has_news(self) -> bool:
        watch = self.watch
        assert watch.sampling is not None
        if watch.unrecorded or watch.sampling.final or self._mark != watch.mark():
            return True
        if self._unsaved and time.monotonic() >= self._save_at:
            return True
        return self._opens_incident(watch.sampling.now)

    def _opens_incident(self, now: Moment) -> bool:
        """Some waits become incidents by time alone."""
        look = self._look
        return look is not None and any(rule(self.watch.job, look, now).entry for rule in progress.WAIT_RULES)

    def _plan_skipping(self) -> None:
        job, sampling = self.watch.job, self.watch.sampling
        if sampling and not self._unsaved and not self._opens_incident(sampling.now.replace(mono=math.inf)):
            self._skipping = job, min(self.watch.plan_skipping(), job.due_mono or math.inf)

    def _end(self, engine: Engine, tasks: Tasks) -> None:
        if self._ending is None or self._ending.done:
            job, found = self.watch.job, _without_items(list(self.watch.unrecorded))
            status = self.watch.exit_status and self.watch.exit_status.read()
            self._ending = tasks.add(lambda: with_own_engine(engine, lambda own: _record_end(own, job, status, found)))

    def _may_have_ended(self, home: Home) -> bool:
        tree = self.watch.tree
        return has_ended_unseen(self.watch.job, home) if tree is None else tree.has_lost_root()


def _without_items(found: list[Observation]) -> list[Observation]:
    """An item that the process's end has closed is left to the engine, which knows how it ended."""
    return [seen for seen in found if seen.item is None]


def _record_end(engine: Engine, job: Job, status: int | None, found: list[Observation]) -> None:
    try:
        engine.exited(job.id, status, found)
    except (StoreError, OSError):
        raise
    except Exception as error:
        log_error(error, f"{job.tag}: recording its end, so its baselines are dropped")
        engine.drop_baselines(job.id)
        engine.exited(job.id, status, found)
