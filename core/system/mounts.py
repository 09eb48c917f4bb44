"""The mounts that this process sees, from /proc/self/mountinfo (see proc_pid_mountinfo(5))."""

from __future__ import annotations

import os
from collections.abc import Iterator

from ..base.record import Record

_ESCAPED = b" \t\n\\"  # the backslash last, so that what follows one is not read as an escape


class Mount(Record):
    root: str  # the folder of the file system that is mounted
    place: str
    kind: str
    options: str  # of the file system


def read_mounts() -> list[Mount]:
    """A later one at the same place hides an earlier. Off Linux there are none."""
    try:
        with open("/proc/self/mountinfo", "rb") as file:
            return [*parse_mounts(file.read())]
    except OSError:
        return []


def parse_mounts(raw: bytes) -> Iterator[Mount]:
    """Split as bytes, since a name may hold any other character that Python takes for a space or a line's end."""
    for line in raw.split(b"\n"):
        before, after = (half.split(b" ") for half in line.partition(b" - ")[::2])
        if len(before) >= 5 and len(after) >= 3:
            root, place, kind, options = map(_unescaped, (*before[3:5], after[0], after[-1]))
            yield Mount(root=root, place=place, kind=kind, options=options)


def _unescaped(field: bytes) -> str:
    for byte in _ESCAPED if b"\\" in field else b"":
        field = field.replace(b"\\%03o" % byte, bytes([byte]))
    return os.fsdecode(field)
