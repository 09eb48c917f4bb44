"""What each thread of a Linux process is blocked in, from its wait channel, its system call and that call's arguments.

Memory is read through /proc/PID/mem, which neither stops the process nor breaks its copy-on-write pages.
"""

from __future__ import annotations

import os
import re
import struct
from contextlib import suppress

from ..base.files import read_range
from . import procfs
from .procfs import numbers_in, read_or_empty
from .values import Wait

MOST_THREADS = 512
MOST_POLLED, MOST_READ = 1024, 4096  # descriptors of one call: that a `Wait` lists, and that are looked at
POLLS = ("poll", "ppoll", "select")
_POLLIN, _POLLOUT = 1, 4
_CONTENDED = 2  # the value of a glibc mutex that is held and waited for


def read_waits(pid: int, *, with_calls: bool) -> list[Wait]:
    """Main thread first."""
    found, machine = [], os.uname().machine
    for task in sorted(numbers_in(f"/proc/{pid}/task"), key=lambda task: task != pid)[:MOST_THREADS]:
        folder = f"/proc/{pid}/task/{task}"
        if stat := procfs.parse_stat(read_or_empty(f"{folder}/stat")):
            syscall = read_or_empty(f"{folder}/syscall") if with_calls else b""
            wait = procfs.parse_wait(task, stat, read_or_empty(f"{folder}/wchan"), syscall, machine)
            if wait.kind in ("poll", "futex"):
                with suppress(OSError, OverflowError, struct.error):
                    wait = _with_arguments(wait, pid, *procfs.parse_syscall(syscall, machine))
            if wait.kind in ("pipe_write", "pipe_read", "stream") or stat.threads > 1:
                wait = wait._replace(runs=int(read_or_empty(f"{folder}/schedstat").rpartition(b" ")[2] or 0))
            found.append(wait)
    return found


def thread_ids(pid: int) -> dict[int, int]:
    """From the id that each thread has in its own PID namespace to the one that it has in this process's."""
    tasks = numbers_in(f"/proc/{pid}/task")[:MOST_THREADS]
    return {task: task for task in tasks} if inner_id(pid) == pid else {inner_id(task): task for task in tasks}


def inner_id(task: int) -> int:
    found = re.search(rb"\nNSpid:.*?(\d+)\n", read_or_empty(f"/proc/{task}/status"))
    return int(found[1]) if found else task


def open_memory(pid: int) -> int:
    return os.open(f"/proc/{pid}/mem", os.O_RDONLY | os.O_CLOEXEC)


def polled(pid: int, call: str | None, arguments: list[int]) -> tuple[list[int], list[int]]:
    """The descriptors that a call of poll(2) or select(2) waits to read, and those that it waits to write."""
    if call == "select":
        count = min(arguments[0], MOST_READ)
        sets = (int.from_bytes(_read_memory(pid, at, (count + 7) // 8), "little") if at else 0 for at in arguments[1:3])
        read, written = ([fd for fd in range(count) if bits >> fd & 1] for bits in sets)
    else:
        entries = [*struct.iter_unpack("=ih2x", _read_memory(pid, arguments[0], 8 * min(arguments[1], MOST_READ)))]
        read, written = ([fd for fd, events in entries if fd >= 0 and events & flag] for flag in (_POLLIN, _POLLOUT))
    return read, written


def _with_arguments(wait: Wait, pid: int, call: str | None, arguments: list[int]) -> Wait:
    if call in POLLS and arguments[0 if call == "select" else 1] <= MOST_POLLED:
        read, written = polled(pid, call, arguments)
        return wait._replace(fds=tuple(dict.fromkeys(read + written)), writing=bool(written and not read))
    if call == "futex" and arguments[2] == _CONTENDED:
        value, _, owner = struct.unpack("=iIi", _read_memory(pid, arguments[0], 12))
        return wait._replace(owner=thread_ids(pid).get(owner) if value == _CONTENDED and owner else None)
    return wait


def _read_memory(pid: int, address: int, size: int) -> bytes:
    return read_range(f"/proc/{pid}/mem", address, size)
