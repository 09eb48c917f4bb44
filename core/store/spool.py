"""The files beside the store that belong to a live job; above all the bounded tail of each stream that `run` relays."""

from __future__ import annotations

import os
import time
from collections.abc import Callable

from ..base.files import open_to_read, read_range, stat_or_none
from ..config.home import Home, make_private_folder, open_private
from ..model import Job, OutputFile

HEAD_BYTES, TAIL_BYTES = 256 << 10, 2 << 20  # what is kept of a log
SEGMENT_BYTES = TAIL_BYTES
GAP = "\n[… some output is not kept …]\n".encode()
# A spool that must be read whole, for `--fail-on`, is rotated only once the watcher has had time to, or at this size.
WHOLE_SEGMENT_BYTES, WHOLE_SEGMENT_SECONDS = 128 << 20, 10.0
CONTEXT_BYTES = 8 << 10  # read beyond what is kept, since what marks a secret may stand there
LAST_BYTES = 64 << 10
# The endings of a job's files.
OUTPUT = "output"  # stderr, with stdout where both go to one place
STDOUT, DATA = "stdout", "data"  # stdout by itself, as a log or else as data
AUTHORS = "authors"  # whose each part of a shared output file is
NOTIFY, REPORTS = "notify", "reports"  # sd_notify messages, and a Python program's values
STATUS, LOCK = "status", "lock"  # an exit status that could not be stored, and the lock that `run` holds
KEPT = "kept"  # see `kept_output`
SWEPT = "swept"  # a file that says that the folder holds nothing unmasked of release 0.1.0's ended jobs


class Spool:
    """Appends to a file, and rotates it to `.1` when full. The beginning of the first `.1` is then saved as `.head`.

    It never raises: trouble here must not reach the job.
    """

    def __init__(self, path: str, *, whole: bool = False) -> None:
        self._path, self.whole = path, whole
        self._opened = 0.0
        self._fd: int | None = None
        self._size = self._rotations = 0
        self.error: str | None = None

    def write(self, data: bytes | memoryview) -> None:
        try:
            if self._fd is not None and self._size >= SEGMENT_BYTES and self._may_rotate():
                self._rotate()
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

    def _rotate(self) -> None:
        self.close()
        if self._rotations == 1:
            with open(create(self._path + ".head", os.O_WRONLY), "wb") as head:
                head.write(_read(self._path + ".1", 0, HEAD_BYTES + CONTEXT_BYTES))
        os.replace(self._path, self._path + ".1")
        self._rotations += 1

    def _may_rotate(self) -> bool:
        aged = time.monotonic() - self._opened >= WHOLE_SEGMENT_SECONDS
        return not self.whole or aged or self._size >= WHOLE_SEGMENT_BYTES


def create(path: str, flags: int) -> int:
    make_private_folder(os.path.dirname(path))
    return open_private(path, flags | os.O_CREAT)


def tail_bytes(path: str, limit: int = LAST_BYTES, start: int | None = None) -> bytes:
    """The end of a spool or log, from the start of a line. With `start`, only what that file holds beyond it."""
    data = b""
    for segment in (path, path + ".1") if start is None else (path,):
        try:
            fd = open_to_read(segment)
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


def ends_of(home: Home, file: OutputFile, end: int | None = None, edit: Callable[[bytes], bytes] = bytes) -> bytes:
    """The beginning and the end of a spool or file, in whole lines, with a mark for what lies between.

    `edit` gets each of the two with some of what borders on it, as masking needs.
    """
    path, is_spool = file.path, os.path.dirname(file.path) == home.spools
    size = _size(path) if end is None else end
    start = file.start if file.start <= size else 0
    first, earlier = (_size(path + suffix) if is_spool else 0 for suffix in (".head", ".1"))

    def read(offset: int, length: int) -> bytes:
        data = _read(path + ".1", offset, min(length, earlier - offset)) if offset < earlier else b""
        at = start + max(0, offset - earlier)
        return data + _read(path, at, min(length - len(data), size - at))

    total, tail_length = earlier + size - start, TAIL_BYTES + CONTEXT_BYTES
    if not first and total <= HEAD_BYTES + tail_length + 2 * CONTEXT_BYTES:
        return edit(read(0, total))
    head = edit(_read(path + ".head", 0, first) if first else read(0, HEAD_BYTES + CONTEXT_BYTES))[:-CONTEXT_BYTES]
    tail = edit(read(max(0, total - tail_length), tail_length))[CONTEXT_BYTES:]
    return (head.rpartition(b"\n")[0] or head) + GAP + (tail.partition(b"\n")[2] or tail)


def _read(path: str, start: int, length: int) -> bytes:
    try:
        return read_range(path, start, length)
    except OSError:
        return b""


def _size(path: str) -> int:
    return found.st_size if (found := stat_or_none(path)) else 0


def leave_status(home: Home, job: Job, status: int) -> None:
    """For the watcher to record, when `run` could not write the store."""
    if left_status(home, job) is not None:
        return
    note = Spool(home.spool(job.spool_name, STATUS))
    note.write(b"%d" % status)
    note.close()


def left_status(home: Home, job: Job) -> int | None:
    text = tail_bytes(job.line["end_file"] if job.line else home.spool(job.spool_name, STATUS)).strip()
    return int(text) if text.lstrip(b"-").isdigit() else None
