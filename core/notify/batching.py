"""Holding news back for a moment, so that jobs that stall together are told of together. Pure."""

from __future__ import annotations

from ..policy.telling import NEVER

ALONE_SECONDS = 1.0
CROWD_SECONDS = 3.0
LONGEST_SECONDS = 20.0


class Gathering:
    """News is ripe once no further job has joined it for a while: a longer while if several are in trouble."""

    def __init__(self) -> None:
        self._tags: set[str] = set()
        self._last_tags: set[str] = set()
        self._began = self._grew = self._released = -NEVER

    def ripe_at(self, tags: set[str], mono: float) -> float:
        """When to tell the news of these jobs."""
        if not tags:
            self._tags = set()
            return mono
        if not self._tags:
            self._began = mono
        if not tags <= self._tags:
            self._tags, self._grew = self._tags | tags, mono
        just_told = self._last_tags if self._began - self._released < CROWD_SECONDS else set()
        pause = CROWD_SECONDS if len(self._tags | just_told) > 1 else ALONE_SECONDS
        return min(self._grew + pause, self._began + LONGEST_SECONDS)

    def release(self, mono: float) -> None:
        self._last_tags, self._tags, self._released = self._tags, set(), mono
