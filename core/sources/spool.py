"""The bounded tail of output that `run` keeps for each job, which is then read like any log."""

from __future__ import annotations

import os
import time

from ..home import open_private

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ..home import Home
    from ..model import Job

SEGMENT_BYTES = 1 << 20
# A spool that must be read whole, for `--fail-on`, is rotated only once the watcher has had time to, or at this size.
WHOLE_SEGMENT_BYTES, WHOLE_SEGMENT_SECONDS = 128 << 20, 10.0
KEPT_BYTES = 64 << 10
STREAMS = ("output", "notify", "status")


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
                self._fd, self._size, self._opened = self._open(), 0, time.monotonic()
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

    def _open(self) -> int:
        try:
            # Not makedirs: a home that was deleted stays deleted.
            os.mkdir(os.path.dirname(self._path), 0o700)
        except FileExistsError:
            pass
        return open_private(self._path, os.O_WRONLY | os.O_CREAT | os.O_APPEND)


def tail_bytes(path: str, limit: int = KEPT_BYTES) -> bytes:
    """The end of a spool or log, from the start of a line."""
    data = b""
    for segment in (path, path + ".1"):
        try:
            fd = os.open(segment, os.O_RDONLY | os.O_NONBLOCK | os.O_CLOEXEC)
        except OSError:
            continue
        try:
            size, wanted = os.fstat(fd).st_size, limit - len(data)
            data = os.pread(fd, wanted, max(0, size - wanted)) + data
        except OSError:
            continue
        finally:
            os.close(fd)
        if len(data) >= limit:
            return data.partition(b"\n")[2] or data
    return data


def last_output(home: Home, job: Job, *, live: bool) -> bytes:
    """The end of what a command under `run` has printed. While it lives, some of that may be in files of its own."""
    paths = [*(job.outputs if live else ()), home.spool(job.id)]
    tails = [tail for path in paths if (tail := tail_bytes(path, KEPT_BYTES // len(paths)))]
    return b"".join(tail if tail.endswith(b"\n") else tail + b"\n" for tail in tails[:-1]) + b"".join(tails[-1:])


def shrink(home: Home, job: Job) -> None:
    """Keep only the last of a job's output, as it ends."""
    path = home.spool(job.id)
    try:
        if job.outputs or os.path.exists(path + ".1") or os.path.getsize(path) > KEPT_BYTES:
            tail, kept = last_output(home, job, live=True), Spool(path + ".new")
            kept.write(tail)
            kept.close()
            _unlink(path)
            os.replace(path + ".new", path)
    except OSError:
        pass
    _unlink(home.spool(job.id, "notify"))


def leave_status(home: Home, job_id: int, status: int) -> None:
    """For the watcher to record, when `run` could not write the store."""
    note = Spool(home.spool(job_id, "status"))
    note.write(b"%d" % status)
    note.close()


def left_status(home: Home, job_id: int) -> int | None:
    text = tail_bytes(home.spool(job_id, "status"))
    return int(text) if text.lstrip(b"-").isdigit() else None


def remove(home: Home, job_id: int) -> None:
    for stream in STREAMS:
        _unlink(home.spool(job_id, stream))


def _unlink(path: str) -> None:
    for segment in (path, path + ".1"):
        try:
            os.unlink(segment)
        except OSError:
            pass
