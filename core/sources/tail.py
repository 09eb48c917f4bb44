"""Following a file that grows, across rotation and truncation, without keeping it open."""

from __future__ import annotations

import os
import stat
from itertools import islice

_ANCHOR_BYTES = 64
_SIBLINGS_SEARCHED = 10_000


def read_range(path: str, start: int, length: int) -> bytes:
    # Should the path have become a FIFO or a terminal, opening it must neither block nor take it over.
    fd = os.open(path, os.O_RDONLY | os.O_NONBLOCK | os.O_NOCTTY | os.O_CLOEXEC)
    try:
        return os.pread(fd, length, start)
    finally:
        os.close(fd)


class Tail:
    def __init__(self, path: str) -> None:
        self.path = path
        self.inode: int | None = None
        self.offset = 0
        self.jumped = False  # the last read did not continue the one before it
        self._modified = 0
        self._anchor = b""  # the bytes just before the offset, by which a file that was written anew is told

    def before(self, length: int) -> bytes:
        """What stands just before the offset."""
        try:
            if os.stat(self.path).st_ino == self.inode:
                data = read_range(self.path, max(0, self.offset - length), min(length, self.offset))
                self._anchor = data[-_ANCHOR_BYTES:]
                return data
        except OSError:
            pass
        return b""

    def skip_to(self, inode: int, offset: int) -> bool:
        """Pass over what another has read already. Returns whether that was ahead."""
        if is_ahead := inode != self.inode or offset > self.offset:
            self.inode, self.offset, self._anchor = inode, offset, b""
        return is_ahead

    def read(self, limit: int, *, newest: bool) -> bytes:
        """At most `limit` new bytes: the newest, passing over the rest, or else the next."""
        self.jumped = False
        try:
            found = os.stat(self.path)
        except (FileNotFoundError, NotADirectoryError):
            found = None
        if found and not stat.S_ISREG(found.st_mode):
            raise OSError(0, "it is not a regular file", self.path)
        if found and (found.st_ino, found.st_size, found.st_mtime_ns) == (self.inode, self.offset, self._modified):
            return b""
        rest = b""
        if self.inode is not None and (found is None or found.st_ino != self.inode):
            if moved := self._find_renamed():
                rest = self._read_on(moved, os.stat(moved), limit, newest)
            self.jumped |= found is not None and not moved
            if found is None or (rest and not newest):
                return rest
        if found is None:
            return b""
        if found.st_ino != self.inode:
            self.inode, self.offset, self._anchor = found.st_ino, 0, b""
        data = self._read_on(self.path, found, limit, newest)
        return data if len(data) >= limit else rest + data

    def _read_on(self, path: str, found: os.stat_result, limit: int, newest: bool) -> bytes:
        anchor = self._anchor
        if found.st_size < self.offset or (
            anchor and read_range(path, self.offset - len(anchor), len(anchor)) != anchor
        ):
            self.offset, self._anchor, self.jumped = 0, b"", True
        if skipping := newest and found.st_size - self.offset > limit:
            self.offset, self._anchor, self.jumped = found.st_size - limit, b"", True
        data = read_range(path, self.offset, min(limit, found.st_size - self.offset))
        self.offset += len(data)
        self._modified, self._anchor = found.st_mtime_ns, (self._anchor + data[-_ANCHOR_BYTES:])[-_ANCHOR_BYTES:]
        return (data.partition(b"\n")[2] or data) if skipping else data

    def _find_renamed(self) -> str | None:
        try:
            # The usual name first, as the folder may be large.
            if os.path.exists(rotated := self.path + ".1") and os.stat(rotated).st_ino == self.inode:
                return rotated
            with os.scandir(os.path.dirname(self.path)) as entries:
                same = (entry for entry in islice(entries, _SIBLINGS_SEARCHED) if entry.inode() == self.inode)
                return next((entry.path for entry in same if entry.is_file()), None)
        except OSError:
            return None
