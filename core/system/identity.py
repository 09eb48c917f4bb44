"""Which process is which: a process is its boot, PID namespace, PID and start time."""

from __future__ import annotations

import os
import sys
from functools import cache

LINUX = sys.platform == "linux"


def read_small(path: str) -> bytes:
    """The start of a kernel file, at a third of the cost of `open`."""
    fd = os.open(path, os.O_RDONLY | os.O_CLOEXEC)
    try:
        return os.read(fd, 65536)
    finally:
        os.close(fd)


def split_stat(raw: bytes) -> tuple[str, list[bytes]]:
    """The name in `/proc/PID/stat`, which may hold spaces and brackets, and the fields after it."""
    head, _, tail = raw.rpartition(b")")
    return head.partition(b"(")[2].decode(errors="replace"), tail.split()


@cache
def boot_id() -> str:
    if LINUX:
        return read_small("/proc/sys/kernel/random/boot_id").decode().strip()
    import psutil

    # Where boot time follows the wall clock, the first process's start time does not.
    return str(psutil.Process(1).create_time())


@cache
def namespace() -> str:
    return str(os.stat("/proc/self/ns/pid").st_ino) if os.path.exists("/proc/self/ns/pid") else "0"


def start_time(pid: int) -> int | None:
    """When the process started, in the system's own units; None if it is gone or has exited."""
    if not LINUX:
        from .portable import System

        stat = System().stat(pid)
        return stat.started if stat and stat.state != "exited" else None
    try:
        fields = split_stat(read_small(f"/proc/{pid}/stat"))[1]
    except (FileNotFoundError, ProcessLookupError, PermissionError):
        return None  # any other error says nothing about the process, and must not end its job
    return None if has_exited(fields) else int(fields[19])


def has_exited(stat_fields: list[bytes]) -> bool:
    # A process whose main thread has ended shows as a zombie while its other threads work on.
    return stat_fields[0] in (b"Z", b"X") and int(stat_fields[17]) <= 1


def is_running(pid: int | None, started: int | None) -> bool:
    """Whether that very process still runs. The caller has checked its boot and namespace."""
    return pid is not None and started is not None and start_time(pid) == started


def name(pid: int) -> str:
    if not LINUX:
        from .portable import System

        return stat.name if (stat := System().stat(pid)) else "?"
    try:
        return split_stat(read_small(f"/proc/{pid}/stat"))[0]
    except OSError:
        return "?"
