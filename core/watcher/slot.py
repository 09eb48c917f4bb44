"""A job's place in the watcher: when its turn is, and what of its last look is still to be written."""

from __future__ import annotations

import time
from dataclasses import dataclass, field
from typing import NamedTuple

from ..catch_up import observing
from ..engine import Engine
from ..liveness import has_ended_unseen
from ..model import Job, Look, Observation
from ..policy import progress
from .job_watch import JobWatch

RUNNER_SECONDS = 5.0
BASELINE_SECONDS = 5.0  # how often a baseline is stored that only noise has moved


class Written(NamedTuple):
    job: Job | None
    observations: int
    mark: object
    look: Look


@dataclass
class Slot:
    watch: JobWatch
    turn_at: float
    expires_from: float
    handed_over_at: float = 0.0
    _mark: object = None
    _look: Look | None = None
    _save_at: float = 0.0
    _unsaved: bool = False
    _ran_at: float = field(default_factory=time.monotonic)

    @property
    def next_at(self) -> float:
        due = self.watch.job.due_mono
        return self.turn_at if due is None else min(self.turn_at, max(due, self.expires_from))

    def has_news(self) -> bool:
        watch = self.watch
        assert watch.sampling is not None
        if self._may_have_ended():
            return True
        self._ran_at = time.monotonic()
        if watch.unrecorded or watch.sampling.final or self._mark != watch.mark():
            return True
        if self._unsaved and time.monotonic() >= self._save_at:
            return True
        # Waiting for input becomes an incident by time alone.
        return self._look is not None and bool(
            progress.note_input_wait(watch.job, self._look, watch.sampling.now).entry
        )

    def write(self, engine: Engine, save: bool) -> Written:
        """Call it inside a transaction, and `confirm` once that has been committed."""
        watch, found = self.watch, list(self.watch.unrecorded)
        mark, look = watch.mark(), watch.look()
        if not self._may_have_ended():
            job = self._write_look(engine, found, look, save)
        elif has_ended_unseen(watch.job):
            # An item that the process's end has closed is left to the engine, which knows how it ended.
            job = engine.exited(watch.job.id, None, [seen for seen in found if seen.item is None])
        elif time.monotonic() - self._ran_at < RUNNER_SECONDS:
            job, self.expires_from = watch.job, self.turn_at  # `run` is about to record the end and the last words
        else:
            job = self._write_look(engine, found, look, save)  # `run` itself is stuck or stopped
        return Written(job, len(found), mark, look)

    def confirm(self, written: Written) -> None:
        for _ in range(written.observations):
            self.watch.unrecorded.popleft()
        self._mark, self._look = written.mark, written.look
        self.watch.job = written.job or self.watch.job

    def _write_look(self, engine: Engine, found: list[Observation], look: Look, save: bool) -> Job | None:
        watch, looks = self.watch, engine.store.looks
        rules = observing(found)
        rules.append(lambda job, now: progress.note_input_wait(job, look, now))
        if watch.sampling and watch.sampling.final:
            rules.append(lambda job, now: progress.expire(job, look, now))
        job = engine.apply(watch.job.id, rules)
        if job and job.live:
            if look != self._look:
                looks.save(job.id, look)
            urgent = save or job.expect or job.state != watch.job.state or any(one.verdict != "noise" for one in found)
            self._unsaved = not urgent and time.monotonic() < self._save_at
            if not self._unsaved:
                looks.save_baselines(job.id, watch.baselines())
                self._save_at = time.monotonic() + BASELINE_SECONDS
        return job

    def _may_have_ended(self) -> bool:
        tree = self.watch.tree
        return has_ended_unseen(self.watch.job) if tree is None else tree.has_lost_root()
