"""Copies the job's output to its spool, at a bounded rate."""

from __future__ import annotations

import threading
import time

from ...core.store.spool import Spool

BURST_BYTES = 1 << 20
BYTES_A_SECOND = 256 << 10
HELD_BYTES = 16 << 10


class Spooler:
    """Writes within a byte allowance. Of a flood it keeps the newest few lines at intervals, enough to judge it."""

    def __init__(self) -> None:
        self.spool: Spool | None = None  # from arming until the watch ends
        self.last_at = time.monotonic()
        self.used = False
        self.held = b""
        self._dropped = False
        self._allowance = float(BURST_BYTES)
        self._lock = threading.Lock()

    def take(self, data: bytes | memoryview) -> None:
        with self._lock:
            now = time.monotonic()
            self._allowance = min(BURST_BYTES, self._allowance + (now - self.last_at) * BYTES_A_SECOND)
            self.last_at, self.used = now, True
            if self.spool is None:
                return
            if self.spool.whole or (not self.held and len(data) <= self._allowance):
                self._write(data)
                return
            self._dropped |= len(self.held) + len(data) > HELD_BYTES
            self.held = bytes(data[-HELD_BYTES:]) if len(data) >= HELD_BYTES else (self.held + data)[-HELD_BYTES:]
            if self._allowance >= HELD_BYTES:
                self._release()

    def skip(self) -> None:
        """Some bytes pass unseen."""
        self._dropped = True

    def flush(self) -> None:
        with self._lock:
            self._release()

    def close(self) -> None:
        with self._lock:
            self._release()
            if self.spool:
                self.spool.close()
            self.spool = None

    def _release(self) -> None:
        if self.held:
            self._write(b"\n" + (self.held.partition(b"\n")[2] or self.held) if self._dropped else self.held)
        self.held, self._dropped = b"", False

    def _write(self, data: bytes | memoryview) -> None:
        self._allowance -= len(data)
        if self.spool:
            self.spool.write(data)
