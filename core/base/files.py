"""Looking at a file that is someone else's: whether it has changed or is locked, and reading a part of it."""

import fcntl
import os

Signature = tuple[int, int, int]  # inode, size and modification time


def signature(path: str) -> Signature | None:
    """Differs once the file has been written or replaced; None if it cannot be reached."""
    return signature_of(found) if (found := stat_or_none(path)) else None


def stat_or_none(path: str | int) -> os.stat_result | None:
    try:
        return os.stat(path)
    except OSError:
        return None


def signature_of(found: os.stat_result) -> Signature:
    return found.st_ino, found.st_size, found.st_mtime_ns


def looks_touched(found: os.stat_result) -> bool:
    """touch(1) sets the access and modification times to one instant, while a write leaves the first alone."""
    return found.st_atime_ns == found.st_mtime_ns


def is_locked(path: str) -> bool | None:
    """Whether someone holds an exclusive flock on the file; None if it cannot be opened."""
    try:
        with open(path, "rb", opener=lambda name, flags: os.open(name, flags | os.O_NONBLOCK)) as file:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
            fcntl.flock(file, fcntl.LOCK_UN)  # closing would leave it to a child that another thread has forked
    except OSError as error:
        return True if isinstance(error, BlockingIOError) else None
    return False


def open_to_read(path: str) -> int:
    """Should the path have become a FIFO or a terminal, this neither blocks nor takes it over."""
    return os.open(path, os.O_RDONLY | os.O_NONBLOCK | os.O_NOCTTY | os.O_CLOEXEC)


def read_range(path: str, start: int, length: int) -> bytes:
    fd = open_to_read(path)
    try:
        return os.pread(fd, length, start)
    finally:
        os.close(fd)
