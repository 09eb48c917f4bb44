"""The counters that a JVM keeps in a shared file, hsperfdata_USER/PID. Reading them does not disturb it."""

from __future__ import annotations

import os
import re
import struct

from .procfs import read_all

_MAGIC = b"\xca\xfe\xc0\xc0"


def read_counter(pid: int, name: str) -> int | None:
    mapped = re.search(rb" (/\S*/hsperfdata_\S+)\n", read_all(f"/proc/{pid}/maps"))
    return parse_counter(read_all(f"/proc/{pid}/root{os.fsdecode(mapped[1])}"), name) if mapped else None


def parse_counter(data: bytes, name: str) -> int | None:
    if not data.startswith(_MAGIC):
        return None
    try:
        at, entries = struct.unpack_from("=II", data, 24)
        for _ in range(min(entries, len(data))):
            length, name_at, value_at = struct.unpack_from("=II8xI", data, at)
            if data.startswith(name.encode() + b"\0", at + name_at):
                return struct.unpack_from("=q", data, at + value_at)[0]
            at += length
    except struct.error:
        pass
    return None
