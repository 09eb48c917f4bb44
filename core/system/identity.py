"""Identifies a process by its boot, PID namespace, PID and start time, since PIDs are reused."""

from __future__ import annotations

import os
import sys
from functools import cache

LINUX = sys.platform == "linux"
SHELLS = ("sh", "bash", "dash", "zsh", "ash", "ksh", "fish")
_SECOND = 10**9


class Start(int):
    """When a process started, in ticks. It equals every reading that may be of the same start, stored ones too.

    A process that is hidden from the reader may have started at any time, and a negative start is known only to within
    a tick. `HIDDEN` is stored as 0, which matches no visible process, so none is signalled in its place.
    """

    __slots__ = ()
    __hash__ = int.__hash__

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, int):
            return NotImplemented
        if self is HIDDEN or other is HIDDEN:
            return True
        return abs(abs(self) - abs(other)) <= (min(int(self), int(other)) < 0)

    def __ne__(self, other: object) -> bool:
        return not self == other

    def __lt__(self, other: int) -> bool:
        return self != other and abs(self) < abs(other)

    def __gt__(self, other: int) -> bool:
        return self != other and abs(self) > abs(other)


HIDDEN = Start(0)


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
    from .portable import steady_create_time

    # The boot time follows corrections of the wall clock, but the first process's start time does not.
    return str(steady_create_time(1))


@cache
def clock_offset(clock: str) -> int:
    """The nanoseconds that this process's time namespace adds to the `monotonic` or `boottime` clock."""
    try:
        words = read_small("/proc/self/timens_offsets").decode().split()
        at = words.index(clock)
        offset = int(words[at + 1]) * _SECOND + int(words[at + 2])
        # The file tells of the namespace for children, which after `unshare` need not be this process's own.
        is_own = not offset or os.readlink("/proc/self/ns/time") == os.readlink("/proc/self/ns/time_for_children")
    except (OSError, ValueError, IndexError):
        return 0
    return offset if is_own else 0


def start_of(stat_fields: list[bytes]) -> Start:
    """The kernel shifts a start time by its reader's time namespace. This undoes that."""
    ticks = int(stat_fields[19])
    if not (offset := clock_offset("boottime")):
        return Start(ticks)
    tick = _SECOND // os.sysconf("SC_CLK_TCK")
    if ticks * tick >= 1 << 63:  # before the namespace's own boot, where the kernel's unsigned sum wraps
        offset += 1 << 64
    whole, part = divmod(offset, tick)
    return Start(whole - ticks if part else ticks - whole)


@cache
def namespace() -> str:
    return namespace_of("self") or "0"


def namespace_of(pid: int | str) -> str | None:
    try:
        return str(os.stat(f"/proc/{pid}/ns/pid").st_ino)
    except OSError:
        return None


def is_inhabited(pid_namespace: str) -> bool:
    """Whether any process that can be seen from here is in that namespace."""
    pids = map(int, filter(str.isdecimal, os.listdir("/proc")))
    return any(namespace_of(pid) == pid_namespace and start_time(pid) is not None for pid in pids)


def start_time(pid: int) -> int | None:
    """When the process started, in the system's own units; None if it is gone or has exited."""
    if not LINUX:
        from .portable import Portable

        stat = Portable().stat(pid)
        return stat.started if stat and stat.state != "exited" else None
    try:
        fields = split_stat(read_small(f"/proc/{pid}/stat"))[1]
    except (FileNotFoundError, ProcessLookupError, PermissionError):
        # Any other error says nothing about the process, and must not end its job.
        return HIDDEN if runs_hidden(pid) else None
    return None if has_exited(fields) else start_of(fields)


def runs_hidden(pid: int) -> bool:
    """Whether a process that /proc does not show runs all the same, as it may under `hidepid`. Sends no signal."""
    if pid <= 0:
        return False
    try:
        os.kill(pid, 0)
    except PermissionError:
        pass
    except (OSError, OverflowError):
        return False
    try:
        handle = os.pidfd_open(pid)
    except ProcessLookupError:
        return False
    except (OSError, AttributeError):
        return True  # without a handle, one that has exited is told only once it has been reaped
    import select

    try:
        exits = select.poll()
        exits.register(handle, select.POLLIN)
        return not exits.poll(0)
    finally:
        os.close(handle)


def has_exited(stat_fields: list[bytes]) -> bool:
    # A process whose main thread has ended shows as a zombie while its other threads work on.
    return stat_fields[0] in (b"Z", b"X") and int(stat_fields[17]) <= 1


def is_running(pid: int | None, started: int | None) -> bool:
    """Whether that very process still runs. The caller has checked its boot and namespace."""
    return pid is not None and started is not None and start_time(pid) == (started or HIDDEN)


def name(pid: int) -> str:
    if not LINUX:
        from .portable import Portable

        return stat.name if (stat := Portable().stat(pid)) else "?"
    try:
        return split_stat(read_small(f"/proc/{pid}/stat"))[0]
    except OSError:
        return "?"


def parent_and_command(pid: int) -> tuple[int, list[str]] | None:
    """None if the process cannot be read."""
    if not LINUX:
        from .portable import Portable

        return (stat.parent, Portable().command(pid)) if (stat := Portable().stat(pid)) else None
    try:
        parent = int(split_stat(read_small(f"/proc/{pid}/stat"))[1][1])
        return parent, os.fsdecode(read_small(f"/proc/{pid}/cmdline")).split("\0")
    except OSError:
        return None
