"""Lets only a few threads at a time do some costly work."""

from __future__ import annotations

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager


class Turns:
    """A semaphore whose turns lapse after `seconds`, so that work that hangs does not hold up the rest."""

    def __init__(self, most: int, seconds: float) -> None:
        self._most, self._seconds = most, seconds
        self._lapse_at: dict[object, float] = {}
        self._freed = threading.Condition()

    @contextmanager
    def take(self) -> Iterator[None]:
        turn = object()
        with self._freed:
            while len(left := self._seconds_left()) >= self._most:
                self._freed.wait(min(left))
            self._lapse_at[turn] = time.monotonic() + self._seconds
        try:
            yield
        finally:
            with self._freed:
                del self._lapse_at[turn]
                self._freed.notify()

    def _seconds_left(self) -> list[float]:
        now = time.monotonic()
        return [at - now for at in self._lapse_at.values() if at > now]


# Each job's stacks are taken on a thread of its own, by a process of py-spy, and many jobs may expire together.
STACKS = Turns(most=4, seconds=5.0)
