"""Whose each part of a shared output file is. `run` notes that in a spool, and a search for `--fail-on` asks it."""

from __future__ import annotations

import time

from ...base.files import stat_or_none
from ...base.record import Record
from ...store.spool import tail_bytes

OWN, OTHERS, EITHER = "own", "others", "either"
NO_END = 1 << 62  # of the part that follows the job's end
PATIENCE_SECONDS = 0.5


class Part(Record):
    inode: int
    start: int
    end: int
    whose: str

    def as_line(self) -> bytes:
        return f"{self.inode} {self.start} {self.end} {self.whose}\n".encode()


class Authors:
    def __init__(self, spool: str, path: str) -> None:
        self._spool, self._path = spool, path
        self._given_up_at: Part | None = None  # the last that was noted, once no further one came

    def split(self, block: bytes, inode: int, start: int) -> tuple[bytes, bytes]:
        """Of the file's bytes from `start`: those that are not known to be others', and those that may be either's."""
        own, either, at = [], [], 0
        for part in self._await_parts(inode, start + len(block)):
            begin, end = (max(0, offset - start) for offset in (part.start, part.end))
            if part.whose != OWN:
                own.append(block[at:begin])
                either.append(block[begin:end] * (part.whose == EITHER))
                at = end
        return b"".join([*own, block[at:]]), b"".join(either)

    def _await_parts(self, inode: int, end: int) -> list[Part]:
        """`run` notes a part a moment after it was written, unless it has been stopped or killed."""
        deadline = time.monotonic() + PATIENCE_SECONDS
        while parts := self._parts(inode):
            size = found.st_size if (found := stat_or_none(self._path)) else 0
            if parts[-1].end == NO_END or end <= parts[-1].end <= size:
                return parts
            if parts[-1] == self._given_up_at or time.monotonic() > deadline:
                self._given_up_at = parts[-1]
                return parts if parts[-1].end <= size else []
            time.sleep(0.01)
        return []

    def _parts(self, inode: int) -> list[Part]:
        """The latest, in order, and none from before the file was last emptied."""
        parts: list[Part] = []
        for words in map(bytes.split, tail_bytes(self._spool).split(b"\n")[:-1]):
            if len(words) == 4 and b"".join(words[:3]).isdigit() and int(words[0]) == inode:
                part = Part(inode=inode, start=int(words[1]), end=int(words[2]), whose=words[3].decode())
                if parts and part.start < parts[-1].end:
                    parts.clear()
                parts.append(part)
        return parts
