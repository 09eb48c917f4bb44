"""Logs carry wall times, but time asleep and steps of the clock are not silence."""

from __future__ import annotations

from collections import deque

from ..clock import Moment

_JITTER_SECONDS = 1.0


class Awake:
    def __init__(self) -> None:
        self._now: Moment | None = None
        self._jumps: deque[tuple[float, float]] = deque(maxlen=100)  # (wall time before it, length)

    def note(self, now: Moment) -> None:
        if (before := self._now) and (jump := now.wall - before.wall - (now.mono - before.mono)) > _JITTER_SECONDS:
            self._jumps.append((before.wall + now.mono - before.mono, jump))
        self._now = now

    def age(self, wall: float) -> float:
        """The waking seconds from `wall` to the last moment noted."""
        elapsed = self._now.wall - wall if self._now else 0.0
        return max(0.0, elapsed - sum(length for at, length in self._jumps if wall <= at))
