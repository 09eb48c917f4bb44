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

STEP_SECONDS = 0.01
RECOUNT_SECONDS = 0.1  # while the file rests, so that the job's writes elsewhere do not add up
MOST_SHARE = 0.05  # of a core, since counting a large job's writes takes long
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
        self._counted_at = self.counting_seconds = 0.0
        self.copy()  # the relay may have started a watcher, whose first writes are counted with the job's

    def is_due(self) -> bool:
        is_stale = time.monotonic() - self._counted_at > RECOUNT_SECONDS
        return self._own.spool is not None and (is_stale or not self._tail.is_unchanged())

    def copy(self) -> None:
        """All that the file has gained."""
        with self._lock, suppress(OSError):
            before, last_offset, self.counting_seconds = self._count, self._offset, 0.0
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
        data, after = b"", self._counted()
        for _ in range(TRIES):
            self._count = after
            piece = self._tail.read(MOST_BYTES - len(data), newest=False)
            data += GAP * self._tail.jumped + piece
            # This waits for a write that is under way, which shows in the file before it is counted.
            self._offset = os.lseek(self._fd, 0, os.SEEK_CUR)
            if not data or (after := self._counted()) == self._count or len(data) >= MOST_BYTES:
                break
        return data, after

    def _share_out(self, data: bytes, written: int, *, has_moved: bool) -> None:
        if not data or written <= 0:
            return
        start = self._tail.offset - len(data)
        if written >= len(data) and (has_moved or written == len(data) or self._has_reopened_it(start)):
            self._own.take(data)
            return
        # All that it wrote may be one piece, which then ends where its descriptor stands.
        end = self._offset - start
        if has_moved and written <= end <= len(data) and (end == written or data[end - written - 1] in b"\r\n"):
            self._own.take(data[end - written : end])
            # At the file's end, it may be a neighbour that has moved the descriptor.
            data = data[: end - written] if end == len(data) else b""
        if data:
            self._doubtful.take(data)

    def _has_reopened_it(self, start: int) -> bool:
        began = time.thread_time()
        offsets = offsets_in(self._job, self._tail.path)
        self.counting_seconds += time.thread_time() - began
        return any(offset > start for offset in offsets)

    def _counted(self) -> int | None:
        began, count = time.thread_time(), bytes_written(self._job)
        self.counting_seconds += time.thread_time() - began
        self._counted_at = time.monotonic()
        return count


def keep_copying(outputs: Sequence[SharedOutput], exited: Event) -> None:
    rest = STEP_SECONDS
    while not exited.wait(rest):
        due = [output for output in outputs if output.is_due()]
        for output in due:
            output.copy()
        rest = max(STEP_SECONDS, sum(output.counting_seconds for output in due) / MOST_SHARE)
