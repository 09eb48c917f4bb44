"""Follows one session log as it grows or is rewritten, in bounded memory. A byte search picks the lines to parse."""

from __future__ import annotations

import json
import os
import stat
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from io import BytesIO
from itertools import islice
from typing import BinaryIO

from ...base.files import Signature, signature_of
from ..turns.events import Event
from ..turns.standing import Standing
from ..turns.turn import Turn
from .reader import MALFORMED, LogReader, Mark

TAIL_BYTES = 1 << 20
HEAD_LINES = 200
_PROOF_BYTES = 256
LONGEST_LINE = 8 << 20
BATCH_BYTES = 4 << 20
_BLOCK_BYTES = 256 << 10
_KEPT_ENDS = 64 << 10
_MARKED_ENDS = 700
_KEPT_OF_A_KIND = 8
_MOST_CARRIED = 1000


class SessionLog:
    def __init__(self, path: str, readers: Sequence[type[LogReader]]) -> None:
        """The first of `readers` that recognises a record reads the log."""
        self.path, self._readers = path, readers
        self.modified_at = 0.0
        self._signature: Signature | None = None
        self._proof = b""
        self._latest = 0.0  # no event is later than this
        self._start_over()

    def catch_up(self, wall: float) -> bool:
        """Read what is new, and say whether the file changed. Raises OSError."""
        status = os.stat(self.path)
        signature = signature_of(status)
        if signature == self._signature:
            return False
        if not stat.S_ISREG(status.st_mode):
            raise OSError(0, "Not a regular file")
        self.modified_at, self._latest = min(status.st_mtime, wall), wall
        with open(self.path, "rb", buffering=1 << 16) as file:
            if self._signature and (signature[0] != self._signature[0] or self._read_proof(file) != self._proof):
                self._start_over()
            self._read(file, status.st_size)
            self._proof = self._read_proof(file)
        self._signature = signature
        return True

    @property
    def empty(self) -> bool:
        return not self._known and not self._unknown

    def standing(self) -> Standing:
        if self.reader is None or (not self.turn.began and self._unknown >= self._known):
            return Standing(phase="unknown", since=self.modified_at, note="the log is not understood")
        standing = self.turn.standing(self.reader.QUESTION_TOOLS, self.reader.shows_streams)
        return standing.replace(since=standing.since or self.modified_at, note=self.reader.remark)

    def _start_over(self) -> None:
        self.reader: LogReader | None = None
        self.turn = Turn()
        self._offset = self._known = self._unknown = 0
        self._early: list[bytes] = []  # lines met before the client was known

    def _read_proof(self, file: BinaryIO) -> bytes:
        """Bytes that were read before, and that a rewrite would hardly leave in place."""
        length = min(self._offset, _PROOF_BYTES)
        return os.pread(file.fileno(), length, 0) + os.pread(file.fileno(), length, self._offset - length)

    def _read(self, file: BinaryIO, size: int) -> None:
        if size - self._offset > 2 * TAIL_BYTES and not self._offset:
            if self._read_ends(file, size):
                return
            self._start_over()
        file.seek(self._offset)
        while self.reader is None and self._unknown < HEAD_LINES and (line := next(whole_lines(file, size), None)):
            self._take([line])
        if self.reader:
            self._take(skim(file, size - TAIL_BYTES, self.reader.MARKS, self._open_calls))
            self._take(whole_lines(file, size))
        self._offset = file.tell()

    def _open_calls(self) -> set[bytes]:
        return {call.encode(errors="replace") for call in self.turn.calls}

    def _read_ends(self, file: BinaryIO, size: int) -> bool:
        """The start says whose log it is. A turn that opens near the end makes all between irrelevant."""
        self._take(islice(whole_lines(file, TAIL_BYTES // 8), HEAD_LINES))
        if self.reader is None or not self.reader.session_id or file.tell() > size - TAIL_BYTES:
            return False
        self.turn = Turn()
        file.seek(size - TAIL_BYTES)
        next(whole_lines(file, size), None)
        self._take(whole_lines(file, size))
        self._offset = file.tell()
        return self.turn.opened_at is not None

    def _take(self, lines: Iterable[bytes]) -> None:
        for line in lines:
            try:
                record = json.loads(line.decode("utf-8-sig", "replace"), strict=False)
                events = self.reader.read(record) if self.reader else self._identify(record, line)
            except MALFORMED:
                events = () if line.isspace() else None
                self._salvage(line)
            self._known += events is not None and not line.isspace()
            self._unknown += events is None
            for event in events or ():
                self._apply(event)

    def _identify(self, record: dict[str, object], line: bytes) -> Iterable[Event] | None:
        if kind := next((kind for kind in self._readers if kind.recognises(record)), None):
            self.reader, self._unknown = kind(), 0
            self._take(self._early)
            self._early = []
            return self.reader.read(record)
        if len(line) < TAIL_BYTES // HEAD_LINES:
            self._early.append(line)
        return None

    def _salvage(self, line: bytes) -> None:
        """A result that cannot be parsed still closes its call, which would otherwise look stuck for good."""
        if self.reader and (mark := mark_of(line, self.reader.MARKS)) and mark.closes:
            for found in mark.closes.findall(line):
                self._apply(Event(kind="result", id=found.decode(errors="replace"), text=str(hash(line))))

    def _apply(self, event: Event) -> None:
        # A record with no time was written no later than the file, which is the lenient guess.
        self.turn = self.turn.after(event, min(event.at or self.modified_at, self._latest))


def whole_lines(file: BinaryIO, stop: int) -> Iterator[bytes]:
    """The lines that begin before `stop`. One with no newline is not written yet, and the file is left at its start.

    A line past the limit loses its middle. That is nearly always part of one string, so the rest still parses.
    """
    position = file.tell()
    while position < stop:
        line = file.readline(LONGEST_LINE)
        length = len(line)
        if not line.endswith(b"\n"):
            end = line[-_KEPT_ENDS:]
            while not end.endswith(b"\n") and (more := file.readline(BATCH_BYTES)):
                end, length = (end + more)[-_KEPT_ENDS:], length + len(more)
            if not end.endswith(b"\n"):
                file.seek(position)
                return
            line = _without_escape(line[:_KEPT_ENDS]) + end.lstrip(b'\\"')
        position += length
        yield line


def mark_of(line: bytes, marks: Sequence[Mark]) -> Mark | None:
    ends = line if len(line) < 2 * _MARKED_ENDS else line[:_MARKED_ENDS] + line[-_MARKED_ENDS:]
    for mark in marks:
        if (
            ends.find(mark.text) >= 0
        ):  # `in` first tries to take the bytes for a number, which costs more than the search
            return mark
    return None


def skim(
    file: BinaryIO, stop: int, marks: Sequence[Mark], open_calls: Callable[[], Collection[bytes]]
) -> Iterator[bytes]:
    """Of the lines before `stop`, those that can bear on the phase after them."""
    kept: list[bytes] = []
    while batch := _batch(file, stop):
        if len(batch) > BATCH_BYTES // 200:
            # Lines this short are quicker to search all at once.
            text = b"".join(batch)
            if not any(mark.text in text for mark in marks):
                continue
        kept = _telling(kept + batch, marks, open_calls())
        if len(kept) > _MOST_CARRIED or sum(map(len, kept)) > 2 * BATCH_BYTES:
            yield from kept
            kept = []
    yield from kept


def _batch(file: BinaryIO, stop: int) -> list[bytes]:
    """The next of `whole_lines`, many at once."""
    lines: list[bytes] = []
    end = min((position := file.tell()) + BATCH_BYTES, stop)
    # Blocks that fit the processor's cache are split several times faster than lines are read one by one.
    while length := (block := file.read(max(0, min(_BLOCK_BYTES, end - position)))).rfind(b"\n") + 1:
        lines += BytesIO(block).readlines()
        if length < len(block):
            lines.pop()
        file.seek(position := position + length)
    file.seek(position)
    return lines + list(whole_lines(file, end))


def _telling(lines: list[bytes], marks: Sequence[Mark], open_calls: Collection[bytes]) -> list[bytes]:
    """The last few lines of each kind, and the calls and results that are not paired among these lines."""
    kept: dict[int, bytes] = {}
    seen, results = dict.fromkeys(marks, 0), 0
    unpaired: dict[bytes, int] = {}  # the id of a result: its line
    dropped: set[bytes] = set()
    for index in range(len(lines) - 1, -1, -1):
        line = lines[index]
        if (mark := mark_of(line, marks)) is None:
            continue
        if not ((pattern := mark.opens or mark.closes) and (ids := pattern.findall(line))):
            if seen[mark] == _KEPT_OF_A_KIND:
                continue
            seen[mark] += 1
        elif mark.closes:
            results += 1
            if len(ids) == 1 and results > _KEPT_OF_A_KIND and ids[0] not in open_calls:
                unpaired[ids[0]] = index
            else:
                dropped.difference_update(ids)
        elif len(ids) == 1 and (ids[0] in unpaired or ids[0] in dropped):
            kept.pop(unpaired.pop(ids[0], -1), None)
            dropped.add(ids[0])
            continue
        kept[index] = line
    return list(reversed(kept.values()))


def _without_escape(start: bytes) -> bytes:
    """Cut before an escape sequence that was itself cut short."""
    cut = start.find(b"\\", -6)
    return start if cut < 0 else start[:cut].rstrip(b"\\")
