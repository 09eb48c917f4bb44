"""The small file in which a Python program leaves a job's latest values and its block's outcome.

The program maps it, so setting a value takes no lock and no system call, and the value outlives a process that hangs or
is killed. Everyone else reads it as a file.
"""

from __future__ import annotations

import os
import struct

from ..base.files import open_to_read
from ..model import LARGEST_NUMBER, Job, Outcome, Reading
from ..text.safe import safe
from ..text.secrets import mask_secrets

# It begins with four doubles, and each text ends at a zero byte. A text is written before the number that announces it.
COUNT, TOTAL, _FAILURES, _OUTCOME = range(4)
_NUMBERS = struct.Struct("4d")
_PHASE, _FAILURE, _WORDS = slice(32, 1033), slice(1033, 4096), slice(4096, 8192)
PHASE_BYTES = 1000
WORDS_BYTES = _WORDS.stop - _WORDS.start - 1
BLANK = _NUMBERS.pack(-1, -1, 0, 0).ljust(_WORDS.stop, b"\0")
_OUTCOMES: dict[float, Outcome] = {1: "completed", 2: "failed", 3: "cancelled"}


class ReportFile:
    """The writer's side, on the file's mapped bytes."""

    def __init__(self, memory: memoryview) -> None:
        self._memory = memory
        self.numbers = memory[: _NUMBERS.size].cast("d")

    def set_phase(self, phase: str) -> None:
        if len(data := phase.encode("utf-8", "replace")) > PHASE_BYTES:
            # The reader could not recognise a secret that is cut in two.
            data = mask_secrets(phase).encode("utf-8", "replace")[:PHASE_BYTES]
        data += b"\0"
        place = slice(_PHASE.start, _PHASE.start + len(data))
        if self._memory[place].tobytes() != data:
            self._memory[place] = data

    def add_failure(self, text: str) -> None:
        self._set_text(_FAILURE, text)
        self.numbers[_FAILURES] += 1

    def set_outcome(self, outcome: Outcome, words: str) -> None:
        """The first one stands."""
        if not self.numbers[_OUTCOME]:
            self._set_text(_WORDS, words)
            self.numbers[_OUTCOME] = next(code for code, name in _OUTCOMES.items() if name == outcome)

    def mark(self) -> bytes:
        """Changes whenever there is something new to record."""
        return self._memory[: _PHASE.stop].tobytes()

    def reading(self, job: Job) -> Reading:
        return _parse(self._memory.tobytes(), job)

    def _set_text(self, field: slice, text: str) -> None:
        data = text.encode("utf-8", "replace")[: field.stop - field.start - 1] + b"\0"
        self._memory[field.start : field.start + len(data)] = data


def read(path: str, job: Job) -> Reading | None:
    """None if the file is not there yet, or no longer. `job` must have been read from the store first."""
    try:
        fd = open_to_read(path)
    except (FileNotFoundError, NotADirectoryError):
        return None
    try:
        raw = os.pread(fd, len(BLANK), 0)
        for _ in range(8):  # a reading that repeats has not caught a text half written
            before, raw = raw, os.pread(fd, len(BLANK), 0)
            if raw[_NUMBERS.size :] == before[_NUMBERS.size :]:
                break
    finally:
        os.close(fd)
    return _parse(raw, job) if len(raw) == len(BLANK) else None


def _parse(raw: bytes, job: Job) -> Reading:
    count, total, failures, outcome = _NUMBERS.unpack_from(raw)
    phase, failure, words = (
        safe(raw[field].partition(b"\0")[0].decode(errors="ignore")).strip() for field in (_PHASE, _FAILURE, _WORDS)
    )
    values = {
        name: int(value) if value.is_integer() else value
        for name, value in (("count", count), ("total", total))
        if 0 <= value <= LARGEST_NUMBER
    }
    return Reading(
        values=values | {"phase": phase} if phase else values,
        readings_before=job.readings_taken,
        failures=int(failures) if 0 <= failures <= LARGEST_NUMBER else 0,
        failure=failure,
        outcome=_OUTCOMES.get(outcome),
        words=words,
    )
