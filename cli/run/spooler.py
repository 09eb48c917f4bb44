"""Copies the job's output to its spool, at a bounded rate."""

from __future__ import annotations

import threading
import time
from collections import deque

from ...core.store.spool import GAP, TAIL_BYTES, Spool

JUDGED_BYTES = 16 << 10
BURST_BYTES, DATA_BYTES_A_SECOND = 1 << 20, 256 << 10


class Spooler:
    """Writes within a byte allowance. Of a flood it holds the newest bytes, and writes those at intervals.

    Of a log it holds as much as is kept, so that the spool always ends with that much unbroken; of data, enough to
    judge it.
    """

    def __init__(self, *, is_log: bool) -> None:
        self.spool: Spool | None = None  # from arming until the watch ends
        self.last_at = self._counted_at = time.monotonic()
        self.used = False
        self.most_held = TAIL_BYTES if is_log else JUDGED_BYTES
        self.held = 0
        self._rate = 2 * TAIL_BYTES if is_log else DATA_BYTES_A_SECOND
        self._pieces: deque[bytes] = deque()
        self._dropped = False
        self._allowance = float(BURST_BYTES)
        self._lock = threading.Lock()

    def take(self, data: bytes) -> None:
        with self._lock:
            self.last_at, self.used = time.monotonic(), True
            if self.spool is None:
                return
            self._pieces.append(data)
            self.held += len(data)
            while self.held - len(self._pieces[0]) >= self.most_held:
                self.held -= len(self._pieces.popleft())
                self._dropped = True
            self._release_if_allowed()

    def skip(self) -> None:
        """Some bytes pass unseen."""
        self._dropped = True

    def flush(self) -> None:
        """Call it now and then while any is `held`."""
        with self._lock:
            self._release_if_allowed()

    def close(self) -> None:
        with self._lock:
            self._release()
            if self.spool:
                self.spool.close()
            self.spool = None

    def _release_if_allowed(self) -> None:
        now = time.monotonic()
        self._allowance = min(BURST_BYTES, self._allowance + (now - self._counted_at) * self._rate)
        self._counted_at = now
        if self._allowance > 0 or (self.spool and self.spool.whole):
            self._release()

    def _release(self) -> None:
        data = b"".join(self._pieces)
        if data and self.spool:
            self.spool.write(GAP + (data.partition(b"\n")[2] or data) if self._dropped else data)
        self._pieces.clear()
        self._allowance -= len(data)
        self.held, self._dropped = 0, False
