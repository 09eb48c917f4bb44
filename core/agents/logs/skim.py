"""Reads a log's lines in bounded memory, and picks by byte search the few that need parsing."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Collection, Iterator, Sequence
from typing import BinaryIO

from .reader import Mark

LONGEST_LINE = 8 << 20
BATCH_BYTES = 4 << 20
_KEPT_ENDS = 64 << 10
_MARKED_ENDS = 700
_KEPT_OF_A_KIND = 8
_MOST_CARRIED = 1000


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
        if mark.text in ends:
            return mark
    return None


def skim(
    file: BinaryIO, stop: int, marks: Sequence[Mark], open_calls: Callable[[], Collection[bytes]]
) -> Iterator[bytes]:
    """Of the lines before `stop`, those that can bear on the phase after them."""
    kept: list[bytes] = []
    while batch := list(whole_lines(file, min(file.tell() + BATCH_BYTES, stop))):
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


def _telling(lines: list[bytes], marks: Sequence[Mark], open_calls: Collection[bytes]) -> list[bytes]:
    """The last few lines of each kind, and the calls and results that are not paired among these lines."""
    kept: dict[int, bytes] = {}
    seen: Counter[bytes] = Counter()
    unpaired: dict[bytes, int] = {}  # the id of a result: its line
    dropped: set[bytes] = set()
    for index in range(len(lines) - 1, -1, -1):
        line = lines[index]
        if (mark := mark_of(line, marks)) is None:
            continue
        text, opens, closes = mark.text, mark.opens, mark.closes
        ids = pattern.findall(line) if (pattern := opens or closes) else ()
        if not ids:
            seen[text] += 1
            if seen[text] > _KEPT_OF_A_KIND:
                continue
        elif closes:
            seen[b""] += 1
            if len(ids) == 1 and seen[b""] > _KEPT_OF_A_KIND and ids[0] not in open_calls:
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
