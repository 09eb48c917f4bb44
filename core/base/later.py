"""Slow work that is done on a thread, and whose result is picked up at a later look."""

from __future__ import annotations

import threading
import time
from collections.abc import Callable
from typing import Generic, TypeVar

T = TypeVar("T")


class Later(Generic[T]):
    def __init__(self, result: T) -> None:
        self.result = result
        self.error: str | None = None  # why the last try gave none
        self.begun_at = self.done_at = float("-inf")
        self._thread: threading.Thread | None = None

    @property
    def is_under_way(self) -> bool:
        return self._thread is not None and self._thread.is_alive()

    def begin(self, work: Callable[[], T], rest: float = 0.0) -> bool:
        """False while the last is under way, or within `rest` seconds of its beginning."""
        if time.monotonic() - self.begun_at < rest or self.is_under_way:
            return False
        self.begun_at, self._thread = time.monotonic(), threading.Thread(target=self._do, args=(work,), daemon=True)
        self._thread.start()
        return True

    def wait(self, seconds: float) -> T:
        if self._thread:
            self._thread.join(seconds)
        return self.result

    def _do(self, work: Callable[[], T]) -> None:
        try:
            self.result, self.error, self.done_at = work(), None, time.monotonic()
        except Exception as error:
            self.error = str(error) or type(error).__name__
