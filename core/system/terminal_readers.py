"""Whether a process waits for a terminal's input, read from the system call that each of its threads is blocked in.

Only an ancestor asks, which Yama allows.
"""

from __future__ import annotations

import os
import sys
from collections.abc import Iterator

from .identity import read_small
from .interface import System
from .procfs import parse_syscall
from .threads import POLLS, polled

_OWN_TERMINAL = os.makedev(5, 0)  # /dev/tty


def is_awaited(device: int, ancestor: int, system: System) -> bool:
    """Whether any process below `ancestor` waits for that terminal. One that cannot be read is taken to."""
    if sys.platform != "linux" or os.uname().machine not in ("x86_64", "aarch64"):
        return True
    system.new_pass()
    pids = system.children(ancestor, 0)
    for pid in pids:
        try:
            if any(_device(pid, fd) in (device, _OWN_TERMINAL) for fd in _awaited(pid, system)):
                return True
        except OSError:
            if (stat := system.stat(pid)) and stat.state != "exited":
                return True
        pids += system.children(pid, 0)
    return False


def _awaited(pid: int, system: System) -> Iterator[int]:
    for wait in system.waits(pid):
        if wait.kind in ("running", "stopped", "disk", "futex", "child", "sleep"):
            continue
        raw = read_small(f"/proc/{pid}/task/{wait.thread}/syscall")
        call, arguments = parse_syscall(raw, os.uname().machine)
        if call == "read":
            yield arguments[0]
        elif call == "epoll" and (file := system.open_file(pid, arguments[0])):
            yield from file.polled
        elif call in POLLS:
            yield from polled(pid, call, arguments)[0]
        elif wait.kind == "stream" and arguments:
            # sendfile(2), which counts as a write, names its input second; splice(2) and its kin name it first.
            yield arguments[1 if call == "write" else 0]


def _device(pid: int, fd: int) -> int | None:
    try:
        return os.stat(f"/proc/{pid}/fd/{fd}").st_rdev
    except FileNotFoundError:
        return None
