"""One job's sources, and the state of the look at it that is under way."""

from __future__ import annotations

import logging
import threading
import time
from collections import deque
from collections.abc import Mapping
from typing import Any

from ..clock import Moment
from ..diagnosis.source import Waiting
from ..home import Home
from ..ledger import safe
from ..model import Diagnosis, Job, Look, Observation
from ..sources.assembly import ignored_paths, named_sources, process_sources, tree_of
from ..sources.base import Sampling, Source
from ..system import identity
from ..system.facts import Blind
from ..system.portable import System

PATIENCE_SECONDS = 2.0
MOST_UNRECORDED = 20_000


def sampling_interval(job: Job) -> float:
    return min(2.0, max(0.05, job.window_seconds / 8))


class JobWatch:
    def __init__(self, job: Job, home: Home, system: System, baselines: Mapping[str, Any]) -> None:
        self.job, self.pid = job, job.pid  # `job` is kept up to date, and `run` names its PID only after arming
        self.tree = tree_of(job, system)
        self.sources = named_sources(job, home, system, self.tree)
        self._waiting = None
        if self.tree:
            ignored = ignored_paths(job, home)
            sources, cpu = process_sources(self.tree, ignored)
            self._waiting = Waiting(self.tree, cpu, ignored)
            self.sources = [sources[0], *self.sources, *sources[1:], self._waiting]
        for source in self.sources:
            if (baseline := baselines.get(source.key)) is not None:
                source.restore(baseline)
        self._baselines = dict(baselines)
        self.sampling: Sampling | None = None
        self.began = 0.0
        self.unrecorded: deque[Observation] = deque(maxlen=MOST_UNRECORDED)
        self._lock = threading.Lock()
        self._to_sample: deque[Source] = deque()
        self._busy: dict[Source, Sampling] = {}
        self._failed: dict[Source, str] = {}
        self._noise_at: dict[str, float] = {}

    def begin(self, now: Moment, final: bool) -> None:
        self.sampling, self.began = Sampling(self.job, now, final, self._noise_at), time.monotonic()
        self._to_sample = deque(
            [source for source in self.sources if source not in self._busy] if self._busy else self.sources
        )

    def sample(self) -> None:
        """Runs on a sampler thread. A second thread may take over the rest while one source hangs."""
        sampling, queue, busy = self.sampling, self._to_sample, self._busy
        while sampling:
            with self._lock:
                if not queue:
                    return
                busy[source := queue.popleft()] = sampling
            try:
                for seen in source.sample(sampling):
                    sampling.add(seen)
                    self.unrecorded.append(seen)
                if self._failed:
                    self._failed.pop(source, None)
            except Exception as error:
                self._note_failure(source, error)
            finally:
                busy.pop(source, None)

    def is_held_up(self) -> bool:
        """Whether sources wait behind one that is being sampled."""
        return bool(self._to_sample and self._busy)

    def is_done(self) -> bool:
        """Whether every source has answered, or has had its time."""
        with self._lock:
            waiting = bool(self._busy) and self.sampling in list(self._busy.values())
            return not self._to_sample and (not waiting or time.monotonic() - self.began >= PATIENCE_SECONDS)

    def mark(self) -> tuple[object, ...]:
        """Changes whenever `look` might, and costs much less."""
        diagnosis = self._waiting and self._waiting.diagnosis
        blind = [source.blind for source in self.sources]
        return (
            self.tree and (self.tree.changes, bool(self.tree.moved)),
            id(diagnosis),
            len(self._busy),
            len(self._failed),
            blind,
        )

    def look(self) -> Look:
        blind = {}
        for source in self.sources:
            hanging = f"it did not answer within {PATIENCE_SECONDS:g} s" if source in self._busy else None
            if reason := hanging or self._failed.get(source) or source.blind:
                blind[source.name] = safe(reason)
        if self.job.pid and self.job.namespace != identity.namespace():
            blind["process"] = "it is in another PID namespace"
        return Look(
            diagnosis=self._diagnosis(),
            blind=[list(pair) for pair in blind.items()],
            processes=[row.replace(name=safe(row.name)) for row in self.tree.rows()] if self.tree else [],
            process_count=len(self.tree.members) if self.tree else 0,
        )

    def baselines(self) -> dict[str, Any]:
        for source in self.sources:
            if source not in self._busy and (baseline := source.baseline()) is not None:
                self._baselines[source.key] = baseline
        return self._baselines

    def close(self) -> None:
        for source in self.sources:
            source.close()

    def _diagnosis(self) -> Diagnosis | None:
        if self._waiting:
            diagnosis = self._waiting.diagnosis
            return diagnosis and diagnosis.replace(summary=safe(diagnosis.summary))
        if self.job.pid:
            return Diagnosis(cause="unknown", summary="Its process cannot be seen from here.", pid=self.job.pid)
        if self.job.runner_pid:
            return None
        step = "Look at the work itself, then send a heartbeat or disarm it."
        return Diagnosis(cause="unknown", summary="No process is attached, so its wait cannot be seen.", next_step=step)

    def _note_failure(self, source: Source, error: Exception) -> None:
        if isinstance(error, OSError):
            reason = f"{error.filename}: {error.strerror}" if error.filename else str(error)
        elif isinstance(error, Blind):
            reason = str(error)
        else:
            reason = f"an error in Headway ({type(error).__name__}); see watcher.log"
            if self._failed.get(source) != reason:
                logging.getLogger(__package__).error("sampling %s failed", source.key, exc_info=error)
        self._failed[source] = reason
