"""Small operations on file descriptors."""

from __future__ import annotations

import fcntl
import os
import select
import sys
from collections.abc import Container
from termios import FIONREAD


def plug_closed_streams() -> None:
    """Fill 0, 1 and 2 if they are closed, so that no file of ours takes their place. The command gets them closed."""
    while (fd := os.open(os.devnull, os.O_RDWR | os.O_CLOEXEC)) <= 2:
        pass
    os.close(fd)


def let_go(*fds: int) -> None:
    """Close the files but keep their numbers taken, since another thread may still use those."""
    null = os.open(os.devnull, os.O_RDWR)
    for fd in fds:
        os.dup2(null, fd, inheritable=False)
    os.close(null)


def close_all_but(kept: Container[int]) -> None:
    """Also leaves the working folder, so that this process holds nothing of the command's."""
    for fd in map(int, os.listdir("/dev/fd")):
        if fd > 2 and fd not in kept:
            os.closerange(fd, fd + 1)  # unlike `close`, it passes over the listing's own
    let_go(0, 1, 2)
    os.chdir("/")


def readable(*fds: int, seconds: float | None = 0) -> dict[int, int]:
    """Those that have data or have ended, with poll(2)'s events; it waits that long for the first."""
    poller = select.poll()
    for fd in fds:
        poller.register(fd, select.POLLIN)
    return dict(poller.poll(None if seconds is None else seconds * 1000))


def unread_bytes(fd: int) -> int:
    return int.from_bytes(fcntl.ioctl(fd, FIONREAD, bytes(4)), sys.byteorder)


def wait_until_writable(fd: int) -> None:
    """For a stream that whoever shares it has made non-blocking."""
    poller = select.poll()
    poller.register(fd, select.POLLOUT)
    poller.poll()


def write_all(fd: int, data: bytes | bytearray | memoryview) -> None:
    data = memoryview(data)
    while data:
        try:
            data = data[os.write(fd, data) :]
        except BlockingIOError:
            wait_until_writable(fd)
