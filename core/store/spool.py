"""The files beside the store that belong to a live job; above all the bounded tail of each stream that `run` relays."""

from __future__ import annotations

import os
import time

from ..config.home import Home, make_private_folder, open_private
from ..model import Job

SEGMENT_BYTES = 1 << 20
# A spool that must be read whole, for `--fail-on`, is rotated only once the watcher has had time to, or at this size.
WHOLE_SEGMENT_BYTES, WHOLE_SEGMENT_SECONDS = 128 << 20, 10.0
KEPT_BYTES = 64 << 10
# The endings of a job's files.
OUTPUT = "output"  # stderr, with stdout where both go to one place
STDOUT, DATA = "stdout", "data"  # stdout by itself, as a log or else as data
NOTIFY, REPORTS = "notify", "reports"  # sd_notify messages, and a Python program's values
STATUS, LOCK = "status", "lock"  # an exit status that could not be stored, and the lock that `run` holds
KEPT = "kept"  # see `kept_output`
SWEPT = "swept"  # a file that says that the folder holds nothing unmasked of release 0.1.0's ended jobs


class Spool:
    """Appends to a file, and rotates it to `.1` when full. It never raises: trouble here must not reach the job."""

    def __init__(self, path: str, *, whole: bool = False) -> None:
        self._path, self.whole = path, whole
        self._opened = 0.0
        self._fd: int | None = None
        self._size = 0
        self.error: str | None = None

    def write(self, data: bytes | memoryview) -> None:
        try:
            if self._fd is not None and self._size >= SEGMENT_BYTES and self._may_rotate():
                self.close()
                os.replace(self._path, self._path + ".1")
            if self._fd is None:
                self._fd = create(self._path, os.O_WRONLY | os.O_APPEND)
                self._size, self._opened = 0, time.monotonic()
            self._size += os.write(self._fd, data)
            self.error = None
        except OSError as error:
            self.error = error.strerror

    def close(self) -> None:
        if self._fd is not None:
            os.close(self._fd)
            self._fd = None

    def _may_rotate(self) -> bool:
        aged = time.monotonic() - self._opened >= WHOLE_SEGMENT_SECONDS
        return not self.whole or aged or self._size >= WHOLE_SEGMENT_BYTES


def create(path: str, flags: int) -> int:
    make_private_folder(os.path.dirname(path))
    return open_private(path, flags | os.O_CREAT)


def tail_bytes(path: str, limit: int = KEPT_BYTES, start: int | None = None) -> bytes:
    """The end of a spool or log, from the start of a line. With `start`, only what that file holds beyond it."""
    data = b""
    for segment in (path, path + ".1") if start is None else (path,):
        try:
            fd = os.open(segment, os.O_RDONLY | os.O_NONBLOCK | os.O_NOCTTY | os.O_CLOEXEC)
        except OSError:
            continue
        try:
            size, wanted = os.fstat(fd).st_size, limit - len(data)
            data = os.pread(fd, wanted, max(size - wanted, start if start and start <= size else 0)) + data
        except OSError:
            continue
        finally:
            os.close(fd)
        if len(data) >= limit:
            return data.partition(b"\n")[2] or data
    return data


def leave_status(home: Home, job: Job, status: int) -> None:
    """For the watcher to record, when `run` could not write the store."""
    if left_status(home, job) is not None:
        return
    note = Spool(home.spool(job.spool_name, STATUS))
    note.write(b"%d" % status)
    note.close()


def left_status(home: Home, job: Job) -> int | None:
    text = tail_bytes(home.spool(job.spool_name, STATUS))
    return int(text) if text.lstrip(b"-").isdigit() else None
