"""A job's latest reported values, in memory that forked children and the scribe share.

Setting a value is a store to memory: it takes no lock and no system call, and the value outlives a process that hangs
or is killed. The slot also keeps what was last recorded, so that whoever records next adds only what is new.
"""

from __future__ import annotations

import math
import mmap
import os
import struct

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

# Positions in `numbers`. Until the monotonic time at LEASE, a scribe can be counted on to record the values.
LEASE, COUNT, TOTAL = range(3)
CLOSED = math.inf  # a lease: nothing more is to be recorded
PHASE_BYTES = 1000
_VALUES = struct.Struct(f"dd{PHASE_BYTES + 1}s")  # count, total, and the phase up to a zero byte
_LATEST = slice(8, 8 + _VALUES.size)
_RECORDED = slice(_LATEST.stop, _LATEST.stop + _VALUES.size)
_PHASE_AT = _LATEST.start + 16
_UNSET = -1.0


class ReportSlot:
    fd = -1

    def __init__(self, fd: int | None = None) -> None:
        """A new slot, or the one behind a descriptor that this process was handed."""
        self.fd = _anonymous_file() if fd is None else fd
        os.ftruncate(self.fd, _RECORDED.stop)
        self._memory = mmap.mmap(self.fd, _RECORDED.stop)
        self.numbers = memoryview(self._memory)[:_PHASE_AT].cast("d")
        if fd is None:
            self._memory[_LATEST] = self._memory[_RECORDED] = _VALUES.pack(_UNSET, _UNSET, b"")

    def __del__(self, close: Any = os.close) -> None:
        try:
            close(self.fd)
        except OSError:
            pass

    def set_phase(self, phase: str) -> None:
        # One copy, with no clearing first, so that setting the same phase again never shows a reader anything else.
        data = phase.encode("utf-8", "replace")[:PHASE_BYTES] + b"\0"
        self._memory[_PHASE_AT : _PHASE_AT + len(data)] = data

    def has_news(self) -> bool:
        return self._memory[_LATEST] != self._memory[_RECORDED]

    def news(self) -> tuple[dict[str, Any], bytes]:
        """The values that differ from those last recorded, and the mark to give `mark_recorded` once they are."""
        mark = self._memory[_LATEST]
        recorded = _unpack(self._memory[_RECORDED])
        return {name: value for name, value in _unpack(mark).items() if value != recorded.get(name)}, mark

    def mark_recorded(self, mark: bytes) -> None:
        self._memory[_RECORDED] = mark


def _unpack(raw: bytes) -> dict[str, Any]:
    count, total, text = _VALUES.unpack(raw)
    numbers = {"count": count, "total": total}
    values = {name: int(value) if value.is_integer() else value for name, value in numbers.items() if value != _UNSET}
    phase = text.partition(b"\0")[0].decode(errors="replace").strip()
    return values | {"phase": phase} if phase else values


def _anonymous_file() -> int:
    if hasattr(os, "memfd_create"):
        return os.memfd_create("headway-reports")
    import tempfile

    with tempfile.TemporaryFile() as file:
        return os.dup(file.fileno())
