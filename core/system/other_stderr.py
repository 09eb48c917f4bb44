"""Writing a line to another process's stderr, without blocking and without its help."""

from __future__ import annotations

import os
import socket
import stat
from collections.abc import Sequence
from contextlib import ExitStack

from . import yama
from .exit_status import open_pidfd
from .own_process import descriptor_link, libc

_PIDFD_GETFD = 438  # on every architecture but Alpha


def write_line(pid: int, file: Sequence[int], line: str, alert: str = "") -> None:
    """Only while its stderr still has that device and inode. Raises OSError.

    A file's descriptor is shared where Yama allows, so that the process goes on after the line.
    """
    path = descriptor_link(pid, 2)
    found, data = os.stat(path), line.encode(errors="replace")
    if [found.st_dev, found.st_ino] != [*file]:
        return
    mode = found.st_mode
    with ExitStack() as stack:
        fd = _shared(pid, 2) if stat.S_ISREG(mode) or stat.S_ISSOCK(mode) else None
        if fd is None:
            fd = os.open(path, os.O_WRONLY | os.O_APPEND | os.O_NONBLOCK | os.O_NOCTTY)
        if stat.S_ISSOCK(mode):
            stack.enter_context(socket.socket(fileno=fd)).send(data + b"\n", socket.MSG_DONTWAIT)
            return
        stack.callback(os.close, fd)
        # The cursor may stand at the end of a progress bar.
        on_a_terminal = (data and b"\r\n" + data + b"\r\n") + alert.encode(errors="replace")
        os.write(fd, on_a_terminal if os.isatty(fd) else data + b"\n")


def _shared(pid: int, fd: int) -> int | None:
    if yama.keeps_out() or not (library := libc()) or (handle := open_pidfd(pid)) is None:
        return None
    try:
        copy = library.syscall(_PIDFD_GETFD, handle, fd, 0)
    finally:
        os.close(handle)
    return copy if copy >= 0 else None
