"""What the kernel says of sandboxes, from inside one and from outside."""

from __future__ import annotations

import os
import stat
from functools import cache

from . import identity

_FIRST_PROCESSES = ("bwrap", "codex")
_WRAPPERS = ("bwrap", "codex-linux-san", *identity.SHELLS, "env", "timeout", "unshare", "setpriv")
_DECLARED_BY = {"CODEX_SANDBOX_NETWORK_DISABLED": "codex", "SANDBOX_RUNTIME": "claude-code", "GEMINI_CLI": "gemini"}


@cache
def is_in_sandbox() -> bool:
    """Of a coding agent. It takes two of three signs, since each alone has other causes, such as Flatpak."""
    if not identity.LINUX:
        return False
    is_home_read_only = os.path.isdir(home := os.path.expanduser("~")) and not os.access(home, os.W_OK)
    signs = is_home_read_only + any(name in os.environ for name in _DECLARED_BY)
    return signs == 2 or (signs == 1 and identity.name(1) in _FIRST_PROCESSES)


def home_remedy() -> str:
    """A home that a sandbox can write would let it choose the command that a watcher outside runs."""
    if is_in_sandbox():
        client = next((client for name, client in _DECLARED_BY.items() if name in os.environ), "CLIENT")
        return f"ask your user to run `headway setup {client}` outside this sandbox"
    return "set HEADWAY_HOME to a writable folder"


def shares_own_pids(one: int, other: int) -> bool:
    """Whether the two are in one PID namespace, which is not this process's."""
    return identity.namespace_of(one) == identity.namespace_of(other) not in (None, identity.namespace())


def are_neighbours(one: int, other: int) -> bool:
    return identity.namespace_of(one) == identity.namespace_of(other)


def is_wrapper(name: str) -> bool:
    return name in _WRAPPERS


def owner_of(pid: int) -> list[int]:
    """The PID and start time of the program that made a process's sandbox: its nearest ancestor that is no wrapper.

    Names count only outside the sandbox, where nothing inside can choose them.
    """
    while (found := identity.parent_and_command(pid)) and found[0]:
        pid = found[0]
        is_inside = not are_neighbours(pid, os.getpid())
        if pid == 1 or not (is_inside or is_wrapper(identity.name(pid))):
            break
    return [pid, identity.start_time(pid) or 0]


def open_pipe_of(pid: int, fd: int, flags: int) -> int:
    """Opens another process's descriptor, if that is an unnamed pipe and the process is this user's. Raises OSError.

    It is pinned without being opened first, since opening a device or a named pipe may already do something.
    """
    pinned, own = os.open(f"/proc/{pid}/fd/{fd}", os.O_PATH | os.O_CLOEXEC), os.pipe()
    try:
        found = os.fstat(pinned)
        is_unnamed = stat.S_ISFIFO(found.st_mode) and found.st_dev == os.fstat(own[0]).st_dev
        if not is_unnamed or os.stat(f"/proc/{pid}").st_uid != os.geteuid():
            raise PermissionError("it is no pipe of this user's")
        opened = os.open(f"/proc/self/fd/{pinned}", flags | os.O_NONBLOCK | os.O_CLOEXEC)
        os.set_blocking(opened, True)
        return opened
    finally:
        for one in (pinned, *own):
            os.close(one)
