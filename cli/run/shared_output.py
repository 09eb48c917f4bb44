"""Notes which parts of an output file are a neighbour's, so that `--fail-on` passes over them.

The kernel does not say whose a line is. But it counts what the job writes, and keeps where each descriptor last wrote,
and over a hundredth of a second those mostly tell. A part is the job's own unless they show that another has written.
"""

from __future__ import annotations

import os
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import accumulate, groupby
from threading import Event, Lock

from ...core.base.files import read_range
from ...core.model import Job, OutputFile
from ...core.sources.text.authors import EITHER, NO_END, OTHERS, OWN, Part
from ...core.sources.text.job_writes import bytes_written, offsets_in
from .spooler import Spooler
from .stderr_writer import StderrWriter

STEP_SECONDS, CLOSE_STEP_SECONDS = 0.1, 0.01
CLOSE_SECONDS = 60.0  # after a neighbour has written
RECOUNT_STEPS = 10  # while the file rests, so that the job's writes elsewhere do not add up
MOST_SHARE, SPARE_SECONDS = 0.1, 0.2  # of a core, and beyond that in a burst; counting a large job's writes takes long
MOST_READ = 4 << 10  # of a part that several wrote, to tell its lines apart
TRIES = 3


class SharedOutput:
    def __init__(self, job: Job, fd: int, file: OutputFile, notes: Spooler, stderr: StderrWriter) -> None:
        """`fd` is the relay's copy of the command's descriptor."""
        self._stderr = stderr if fd == 2 else None
        self._job, self._fd, self._path, self._notes = job, fd, file.path, notes
        self._inode, self._lock = os.fstat(fd).st_ino, Lock()
        # After `>>log 2>>log`, its stdout stands at a place of its own.
        self._fds = [fd, os.dup(1)] if fd == 2 and os.path.sameopenfile(1, 2) else [fd]
        # As of the last look. A job that is armed late has written already, so what stands there is left unnoted.
        self._count, self._size, self._offset = self._counted(), os.fstat(fd).st_size, self._last_offset()
        self._is_apart = False  # a neighbour has been seen to write without moving the descriptor
        self._has_ended = False
        self._resting_steps = 0
        self.close_until = time.monotonic() + 1
        self._note(self._size, self._size, OWN)

    def step(self) -> None:
        self._resting_steps += 1
        with self._lock, suppress(OSError):
            is_due = self._resting_steps >= RECOUNT_STEPS or os.fstat(self._fd).st_size != self._size
            if is_due and self._notes.spool and not self._has_ended:
                self._look()

    def end(self) -> None:
        with self._lock, suppress(OSError):
            self._has_ended = True
            self._look()
            self._note(self._size, NO_END, OTHERS)

    def _look(self) -> None:
        before, start, last_offset, self._resting_steps = self._count, self._size, self._offset, 0
        after = self._counted()
        # Where the job pauses, the count is exact. Otherwise it holds a few writes too many, and never too few.
        for _ in range(TRIES):
            self._count, self._size = after, os.fstat(self._fd).st_size
            self._offset = self._last_offset()
            if self._size == start or (after := self._counted()) == self._count:
                break
        if self._size == start:
            return
        start *= start < self._size  # it may have been emptied
        # A count falls where a child is not waited for.
        written = self._size - start if before is None or after is None or after < before else after - before
        shares = self._share_out(start, written, has_moved=self._offset != last_offset)
        for whose, parts in groupby(shares, key=lambda share: share[1]):
            self._note(start, end := [*parts][-1][0], whose)
            start = end

    def _counted(self) -> int | None:
        """With the relay's notices, which are no neighbour's."""
        count = bytes_written(self._job)
        return count + self._stderr.written if count is not None and self._stderr else count

    def _last_offset(self) -> int:
        """This waits for a write that is under way, which shows in the file before it is counted."""
        return max(os.lseek(fd, 0, os.SEEK_CUR) for fd in self._fds)

    def _share_out(self, start: int, written: int, *, has_moved: bool) -> Iterator[tuple[int, str]]:
        """Where each new part ends, and whose it is."""
        end, offset = self._size, self._offset
        if written == end - start or (written > end - start and self._may_have_written_last(start, has_moved)):
            yield end, OWN
            return
        self.close_until = time.monotonic() + CLOSE_SECONDS
        self._is_apart |= offset < end
        is_read = written and end - start <= MOST_READ
        lines = read_range(self._path, start, end - start).splitlines(keepends=True) if is_read else []
        lengths = dict(zip(accumulate(map(len, lines)), map(len, lines), strict=True))  # by where each line ends
        last = lengths.get(offset - start, 0)
        if self._is_apart and has_moved and 0 < last <= written:
            # The line that ends where its own descriptor stands is the job's.
            rest = EITHER if written > last else OTHERS
            yield from ((offset - last, rest), (offset, OWN), (end, rest))
        elif fitting := [*lengths.values()].count(written):
            # It wrote one line, of that length.
            for at, length in lengths.items():
                yield start + at, OTHERS if length != written else OWN if fitting == 1 else EITHER
        else:
            # A child that nobody waits for moves the descriptor, and is never counted.
            yield end, EITHER if written or (has_moved and not self._is_apart) else OTHERS

    def _may_have_written_last(self, start: int, has_moved: bool) -> bool:
        """For a job that has written elsewhere too."""

        def stands_in_it(relay: int | None) -> bool:
            return any(start < offset != self._offset for offset in offsets_in(self._path, relay))

        if (has_moved and self._offset >= self._size) or stands_in_it(self._job.runner_pid):
            return True
        # It may have opened the file for a moment, which is likelier than a neighbour that leaves no sign.
        return not (self._is_apart or stands_in_it(None))

    def _note(self, start: int, end: int, whose: str) -> None:
        self._notes.take(Part(inode=self._inode, start=start, end=end, whose=whose).as_line())


def keep_looking(outputs: Sequence[SharedOutput], exited: Event) -> None:
    rest, paid_at = CLOSE_STEP_SECONDS, 0.0  # when the CPU time used so far is within its share
    while not exited.wait(rest):
        began = time.thread_time()
        for output in outputs:
            output.step()
        now = time.monotonic()
        paid_at = max(paid_at, now - SPARE_SECONDS / MOST_SHARE) + (time.thread_time() - began) / MOST_SHARE
        is_close = any(now < output.close_until for output in outputs)
        rest = max(CLOSE_STEP_SECONDS if is_close else STEP_SECONDS, paid_at - now)
    Event().wait()  # the writes of a thread that has ended would be counted with the job's
