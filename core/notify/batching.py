"""Delays news by a few seconds, so that jobs that stall together share one notice. Pure."""

from __future__ import annotations

from ..policy.telling import NEVER

ALONE_SECONDS = 1.0
SEVERAL_SECONDS = 3.0
LONGEST_SECONDS = 20.0


class Batch:
    """It is due once no further job has joined it for a while: a longer while if several are in trouble."""

    def __init__(self) -> None:
        self._tags: set[str] = set()
        self._last_tags: set[str] = set()
        self._began = self._grew = self._released = -NEVER

    def due_at(self, tags: set[str], mono: float) -> float:
        """When to tell the news of these jobs."""
        if not tags:
            self._tags = set()
            return mono
        if not self._tags:
            self._began = mono
        if not tags <= self._tags:
            self._tags, self._grew = self._tags | tags, mono
        just_told = self._last_tags if self._began - self._released < SEVERAL_SECONDS else set()
        pause = SEVERAL_SECONDS if len(self._tags | just_told) > 1 else ALONE_SECONDS
        return min(self._grew + pause, self._began + LONGEST_SECONDS)

    def release(self, mono: float) -> None:
        self._last_tags, self._tags, self._released = self._tags, set(), mono
