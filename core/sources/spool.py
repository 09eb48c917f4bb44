"""The bounded tail of output that `run` keeps for each job, which is then read like any log."""

from __future__ import annotations

import os

from ..home import open_private

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ..home import Home

SEGMENT_BYTES = 1 << 20
KEPT_BYTES = 64 << 10
STREAMS = ("output", "notify")


class Spool:
    """Appends to a file, and rotates it to `.1` when full. Trouble here must never reach the job, so it never raises."""

    def __init__(self, path: str, segment_bytes: int = SEGMENT_BYTES) -> None:
        self._path, self._segment_bytes = path, segment_bytes
        self._fd: int | None = None
        self._size = 0
        self.error: str | None = None

    def write(self, data: bytes) -> None:
        try:
            if self._fd is not None and self._size >= self._segment_bytes:
                self.close()
                os.replace(self._path, self._path + ".1")
            if self._fd is None:
                self._fd, self._size = self._open(), 0
            self._size += os.write(self._fd, data)
            self.error = None
        except OSError as error:
            self.error = error.strerror

    def close(self) -> None:
        if self._fd is not None:
            os.close(self._fd)
            self._fd = None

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


def shrink(home: Home, job_id: int) -> None:
    """Keep only the last of an ended job's output."""
    path = home.spool(job_id)
    try:
        if os.path.exists(path + ".1") or os.path.getsize(path) > KEPT_BYTES:
            tail = tail_bytes(path)
            with open(path + ".1", "wb", opener=open_private) as file:
                file.write(tail)
            os.replace(path + ".1", path)
    except OSError:
        pass
    _unlink(home.spool(job_id, "notify"))


def remove(home: Home, job_id: int) -> None:
    for stream in STREAMS:
        _unlink(home.spool(job_id, stream))


def _unlink(path: str) -> None:
    for segment in (path, path + ".1"):
        try:
            os.unlink(segment)
        except OSError:
            pass
