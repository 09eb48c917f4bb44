"""Where a process runs, as its user would look for it: its folder, its terminal and its tmux pane."""

from __future__ import annotations

import os
import time
from contextlib import suppress

from ..base.files import stat_or_none
from .identity import LINUX, clock_offset, read_small, split_stat
from .own_process import first_environment

_PTS_MAJORS, _CONSOLE_MAJOR = range(136, 144), 4


def whereabouts(pid: int) -> dict[str, str]:
    """Those of `cwd`, `tty`, `tmux_server` and `tmux_pane` that can be read."""
    found, is_own = {}, pid == os.getpid()
    with suppress(OSError):
        found["cwd"] = os.getcwd() if is_own else os.readlink(f"/proc/{pid}/cwd")
    with suppress(OSError):
        if tty := _terminal(pid) if LINUX or not is_own else os.ttyname(0):
            found["tty"] = tty
            variables = os.environb if is_own else first_environment(pid) or {}
            if (pane := variables.get(b"TMUX_PANE", b""))[1:].isdigit() and (server := variables.get(b"TMUX")):
                found |= {"tmux_server": tmux_server(os.fsdecode(server)), "tmux_pane": "%" + pane[1:].decode()}
    return found


def tmux_server(variable: str) -> str:
    """The socket and PID in `$TMUX`. A later server on the same socket numbers its panes anew."""
    return variable.rpartition(",")[0]


def age(started: int) -> float | None:
    """In seconds, of the process with that start time."""
    if not LINUX or not started:
        return None
    return max(0.0, _since_boot() - abs(started) / os.sysconf("SC_CLK_TCK"))


def ticks_ago(seconds: float) -> int:
    """The start time of a process of that age."""
    return int((_since_boot() - seconds) * os.sysconf("SC_CLK_TCK"))


def _since_boot() -> float:
    return time.clock_gettime(time.CLOCK_BOOTTIME) - clock_offset("boottime") / 1e9


def seconds_since_typing(device: int) -> float:
    """The kernel moves a terminal's access time when typed input is read, in steps of 8 s."""
    found = stat_or_none(path) if (path := _terminal_path(device)) else None
    return time.time() - found.st_atime if found else float("inf")


def _terminal(pid: int) -> str | None:
    return _terminal_path(int(split_stat(read_small(f"/proc/{pid}/stat"))[1][4]) & 0xFFFFFFFF)


def _terminal_path(device: int) -> str | None:
    major, minor = os.major(device), os.minor(device)
    if major in _PTS_MAJORS:
        return f"/dev/pts/{(major - _PTS_MAJORS[0]) * 256 + minor}"
    return (f"/dev/tty{minor}" if minor < 64 else f"/dev/ttyS{minor - 64}") if major == _CONSOLE_MAJOR else None
