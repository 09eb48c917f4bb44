"""Following a file that grows, across rotation and truncation, without keeping it open.

UTF-16 and UTF-32 are handed on as UTF-8. Offsets are always the file's own.
"""

from __future__ import annotations

import os
import stat
import zlib
from contextlib import suppress
from itertools import islice

from ...base.files import read_range, signature_of, stat_or_none
from ...text.encodings import HEAD_BYTES, WIDE, to_utf_8, wide_encoding

_ANCHOR_BYTES = 64
_SIBLINGS_SEARCHED = 10_000
_MOST_ROTATIONS = 100  # a higher number is a date


def from_line_start(cut: bytes) -> tuple[bytes, bool]:
    """Without the line whose start was cut off, unless that is all there is; and whether it is."""
    rest = cut.partition(b"\n")[2]
    return rest or cut, not rest


def end_position(path: str) -> list[int] | None:
    """For `Tail.restore`: where a file ends now, with a checksum that tells if it is then written anew."""
    try:
        found = os.stat(path)
        return [found.st_ino, found.st_size, _checksum_before(path, found.st_size)]
    except OSError:
        return None


class Tail:
    def __init__(self, path: str, *, is_held: bool = False) -> None:
        """`is_held`: its writer keeps it open, and so goes on in the old file after a renaming."""
        self.path, self._is_held = path, is_held
        self._copy: int | None = None  # the inode of its last copy, to which nobody writes
        self.inode: int | None = None
        self.device: int | None = None  # as the last read found it
        self.offset = 0
        self.jumped = False  # the last read did not continue the one before it
        self.mid_line = False  # it started within a line
        self.lost = False  # the file was emptied or replaced, and with it whatever had not been read
        self._encoding: str | None = None
        self._modified = 0
        self._checksum: int | None = None  # stands in for the anchor until something has been read
        self._anchor = b""  # the bytes just before the offset, by which a file that was written anew is told

    def restore(self, inode: int | None, offset: int, checksum: int | None = None) -> None:
        self.inode, self.offset, self._checksum = inode, offset, checksum

    def before(self, length: int) -> bytes:
        """What stands just before the offset."""
        with suppress(OSError):
            if os.stat(self.path).st_ino == self.inode:
                data = read_range(self.path, max(0, self.offset - length), min(length, self.offset))
                self._anchor = data[-_ANCHOR_BYTES:]
                encoding = wide_encoding(read_range(self.path, 0, HEAD_BYTES))
                return to_utf_8(data, encoding)[0] if encoding else data
        return b""

    def offset_before(self, last_read: bytes) -> int:
        """Where the end of what was read starts in the file."""
        stored = last_read.decode(errors="replace").encode(self._encoding) if self._encoding else last_read
        return max(0, self.offset - len(stored))

    def start_of(self, last_read: bytes) -> int | None:
        """As `offset_before`, but None unless the file holds those very bytes."""
        return None if self._encoding or len(last_read) > self.offset else self.offset_before(last_read)

    def is_unchanged(self) -> bool:
        """Whether the file is as the last read left it."""
        if self.inode is None:
            return not os.access(self.path, os.F_OK)
        return self._is_as_read(stat_or_none(self.path))

    def unread(self) -> int:
        """How many bytes are yet to be read."""
        paths = [self.path] if self._is_current(_stat(self.path)) else [self._find_renamed(), self.path]
        sizes = [found.st_size for path in paths if path and (found := _stat(path))]
        return max(0, sum(sizes) - self.offset)

    def include_rotated(self, since: float) -> None:
        """If nothing has been read yet, start at a file that was written after `since` and rotated already."""
        if self.inode is None and (found := _stat(self.path + ".1")) and found.st_mtime > since:
            self.inode = found.st_ino

    def skip_to(self, inode: int, offset: int) -> bool:
        """Pass over what another has read already. Returns whether that was at least as far."""
        if is_ahead := inode != self.inode or offset >= self.offset:
            self.inode, self.offset, self._anchor, self._checksum = inode, offset, b"", None
        return is_ahead

    def read(self, limit: int, *, newest: bool) -> bytes:
        """At most `limit` new bytes: the newest, passing over the rest, or else the next."""
        self.jumped = self.mid_line = self.lost = False
        found = _stat(self.path)
        self.device = found and found.st_dev
        if found and not stat.S_ISREG(found.st_mode):
            raise OSError(0, "it is not a regular file", self.path)
        if self._is_as_read(found):
            return b""
        if found and self._is_current(found) and not self._continues(self.path, found):
            self._follow_copy()
        rest = b""
        if self.inode is not None and not self._is_current(found):
            moved = self._find_renamed()
            rest = self._read_rotated(moved, limit, newest) if moved else b""
            if not moved:
                self.jumped = self.lost = True
            may_go_on = self._is_held and moved and self.inode != self._copy
            if found is None or (may_go_on and not found.st_size) or (rest and not newest):
                return rest
        if found is None:
            return b""
        if not self._is_current(found):
            self._start(found)
        data = self._read_on(self.path, found, limit, newest)
        return data if len(data) >= limit else rest + data

    def _is_as_read(self, found: os.stat_result | None) -> bool:
        return found is not None and signature_of(found) == (self.inode, self.offset, self._modified)

    def _is_current(self, found: os.stat_result | None) -> bool:
        return found is not None and found.st_ino == self.inode

    def _start(self, found: os.stat_result) -> None:
        self.inode, self.offset, self._anchor, self._checksum = found.st_ino, 0, b"", None

    def _continues(self, path: str, found: os.stat_result) -> bool:
        """Whether the file still holds what was read last."""
        if self._checksum is not None:
            return found.st_size >= self.offset and _checksum_before(path, self.offset) == self._checksum
        length = len(self._anchor)
        return found.st_size >= self.offset and read_range(path, self.offset - length, length) == self._anchor

    def _follow_copy(self) -> None:
        """logrotate's `copytruncate` leaves the unread lines in a copy, which is then read as if it were renamed."""
        if self._anchor and (copy := _stat(self.path + ".1")) and self._continues(self.path + ".1", copy):
            self.inode = self._copy = copy.st_ino

    def _read_rotated(self, moved: str, limit: int, newest: bool) -> bytes:
        """The rest of the file that was being read, and then those rotated after it: from `log.2` on to `log.1`."""
        while not (data := self._read_on(moved, os.stat(moved), limit, newest)) and not newest:
            number = moved.removeprefix(self.path + ".")
            if not number.isdecimal() or not 1 < int(number) < _MOST_ROTATIONS:
                break
            if not (found := _stat(moved := f"{self.path}.{int(number) - 1}")):
                self.jumped = self.lost = True
                break
            self._start(found)
        return data

    def _read_on(self, path: str, found: os.stat_result, limit: int, newest: bool) -> bytes:
        if not self._continues(path, found):
            self._start(found)
            self.jumped = self.lost = True
        self._encoding = wide_encoding(read_range(path, 0, HEAD_BYTES))
        if skipping := newest and found.st_size - self.offset > limit:
            self.offset, self._anchor, self.jumped = found.st_size - limit, b"", True
        if self._encoding and (odd := self.offset % WIDE[self._encoding]):
            self.offset, self._anchor = self.offset - odd, b""
        stored = read_range(path, self.offset, min(limit, found.st_size - self.offset))
        data, length = to_utf_8(stored, self._encoding) if self._encoding else (stored, len(stored))
        self.offset += length
        self._modified, self._checksum = found.st_mtime_ns, None
        self._anchor = (self._anchor + stored[max(0, length - _ANCHOR_BYTES) : length])[-_ANCHOR_BYTES:]
        if skipping:
            data, self.mid_line = from_line_start(data)
        return data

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


def _checksum_before(path: str, offset: int) -> int:
    return zlib.crc32(read_range(path, max(0, offset - _ANCHOR_BYTES), min(offset, _ANCHOR_BYTES)))


def _stat(path: str) -> os.stat_result | None:
    try:
        return os.stat(path)
    except (FileNotFoundError, NotADirectoryError):
        return None
