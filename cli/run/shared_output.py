"""Copies the job's own lines out of a file that others write to as well.

The kernel does not say whose a line is. But it counts what the job writes, and keeps where each descriptor last wrote,
and over a hundredth of a second those mostly tell. What they leave open goes to a spool of its own.
"""

from __future__ import annotations

import os
import time
from collections.abc import Sequence
from contextlib import suppress
from threading import Event, Lock

from ...core.base.files import stat_or_none
from ...core.model import Job, OutputFile
from ...core.sources.text.job_writes import bytes_written, offsets_in
from ...core.sources.text.tail import Tail
from ...core.store.spool import GAP
from .spooler import Spooler
from .streams import appends

STEP_SECONDS, CLOSE_STEP_SECONDS = 0.1, 0.01
CLOSE_SECONDS = 60.0  # after a neighbour has written
RECOUNT_STEPS = 10  # while the file rests, so that the job's writes elsewhere do not add up
MOST_SHARE, SPARE_SECONDS = 0.1, 0.2  # of a core, and beyond that in a burst; counting a large job's writes takes long
MOST_BYTES = 8 << 20
TRIES = 3


class SharedOutput:
    def __init__(self, job: Job, fd: int, file: OutputFile, own: Spooler, doubtful: Spooler) -> None:
        """`fd` is the relay's copy of the command's descriptor."""
        self._job, self._fd, self._own, self._doubtful = job, fd, own, doubtful
        self._tail, self._lock = Tail(file.path), Lock()
        if found := stat_or_none(file.path):
            self._tail.restore(found.st_ino, file.start)
        # Both from before the part of the file that is yet to be read.
        self._count: int | None = 0
        self._offset = file.start
        self._appends = appends(fd)
        self._is_apart = False  # a neighbour has been seen to write without moving the descriptor
        self._resting_steps = 0
        self.close_until = time.monotonic() + 1
        self.copy()  # the relay may have started a watcher, whose first writes are counted with the job's

    def step(self) -> None:
        self._resting_steps += 1
        if self._own.spool and (self._resting_steps >= RECOUNT_STEPS or not self._tail.is_unchanged()):
            self.copy()

    def copy(self) -> None:
        """All that the file has gained."""
        with self._lock, suppress(OSError):
            before, last_offset, self._resting_steps = self._count, self._offset, 0
            # A neighbour's flood must not keep it here.
            for _ in range(self._tail.unread() // MOST_BYTES + 1):
                data, after = self._read()
                written = len(data) if before is None or after is None else after - before
                self._share_out(data, written, has_moved=self._offset != last_offset)
                if len(data) < MOST_BYTES:
                    break
            else:
                self._count, self._offset = before, last_offset
            self._own.flush()

    def _read(self) -> tuple[bytes, int | None]:
        """The new bytes, and a count that holds all of the job's among them; if it pauses, no later ones."""
        data, after = b"", bytes_written(self._job)
        for _ in range(TRIES):
            self._count = after
            piece = self._tail.read(MOST_BYTES - len(data), newest=False)
            data += GAP * self._tail.jumped + piece
            # This waits for a write that is under way, which shows in the file before it is counted.
            self._offset = os.lseek(self._fd, 0, os.SEEK_CUR)
            if not data or (after := bytes_written(self._job)) == self._count or len(data) >= MOST_BYTES:
                break
        return data, after

    def _share_out(self, data: bytes, written: int, *, has_moved: bool) -> None:
        if not data:
            return
        start, wrote_last = self._tail.offset - len(data), has_moved and self._offset >= self._tail.offset
        if written >= len(data) and (wrote_last or written == len(data) or self._has_reopened_it(start)):
            self._own.take(data)
            return
        self.close_until = time.monotonic() + CLOSE_SECONDS
        self._is_apart |= self._offset < self._tail.offset
        # Unless a neighbour shares the descriptor, the line that ends where it stands is the job's.
        if has_moved and 0 < (end := self._offset - start) <= len(data):
            line = data[data.rfind(b"\n", 0, end - 1) + 1 : end]
            if (self._is_apart and written >= len(line)) or (self._appends and written == len(line)):
                self._own.take(line)
                data, written = data[: end - len(line)], written - len(line)
        if data and written > 0:
            self._doubtful.take(data)

    def _has_reopened_it(self, start: int) -> bool:
        return any(offset > start and offset != self._offset for offset in offsets_in(self._job, self._tail.path))


def keep_copying(outputs: Sequence[SharedOutput], exited: Event) -> None:
    rest, paid_at = CLOSE_STEP_SECONDS, 0.0  # when the CPU time used so far is within its share
    while not exited.wait(rest):
        began = time.thread_time()
        for output in outputs:
            output.step()
        now = time.monotonic()
        paid_at = max(paid_at, now - SPARE_SECONDS / MOST_SHARE) + (time.thread_time() - began) / MOST_SHARE
        is_close = any(now < output.close_until for output in outputs)
        rest = max(CLOSE_STEP_SECONDS if is_close else STEP_SECONDS, paid_at - now)
