"""Hands what a job's sources have measured to its judge."""

from __future__ import annotations

import threading
from collections import deque
from typing import Any

from ..judge.job import Judge
from ..judge.measurements import Measurement, When
from ..model import Observation
from .base import Sampling, Skipping, Source


class Judging(Source):
    """It stands after the sources that measure. What comes later, as from a slow one, is judged as it comes."""

    name = "evidence"

    def __init__(self) -> None:
        self.judge = Judge()
        self.waiting: deque[Measurement] = deque()
        self.sampled_at: float | None = None
        self._lock = threading.Lock()

    def sample(self, sampling: Sampling) -> list[Observation]:
        sampling.is_judged, self.sampled_at = True, sampling.now.mono
        if not self.waiting:
            return []
        now = sampling.now
        when = When(mono=now.mono, wall=now.wall, step=sampling.step, threshold=sampling.job.timeout_seconds)
        with self._lock:
            return self.judge.judge([self.waiting.popleft() for _ in range(len(self.waiting))], when)

    def skipping(self, sampling: Sampling) -> Skipping | None:
        return Skipping()

    def baseline(self) -> Any:
        with self._lock:
            return {**self.judge.baseline(), "mono": self.sampled_at}

    def restore(self, baseline: Any) -> None:
        self.judge.restore(baseline)
        self.sampled_at = baseline["mono"]
