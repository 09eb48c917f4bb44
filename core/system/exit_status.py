"""The exit status of a process that is not this one's child.

/proc shows it until the parent has asked for it. From Linux 6.15, a pidfd that was opened in time gives it afterwards.
"""

from __future__ import annotations

import fcntl
import os
import struct
from contextlib import suppress

from .identity import LINUX, has_exited, is_running, read_small, split_stat, start_of
from .own_process import libc

_PIDFD_OPEN = 434  # on every architecture but Alpha; some Pythons lack `os.pidfd_open`
_GET_INFO, _INFO_EXIT, _INFO = 0xC040FF0B, 8, struct.Struct("=Q52xi")  # linux/pidfd.h


def open_pidfd(pid: int) -> int | None:
    handle = library.syscall(_PIDFD_OPEN, pid, 0) if (library := libc()) else -1
    return handle if handle >= 0 else None


class ExitStatus:
    def __init__(self, pid: int, started: int | None) -> None:
        self._pid, self._started, self._handle = pid, started, open_pidfd(pid)
        if not is_running(pid, started):
            self.close()

    def read(self) -> int | None:
        """Negative after death by a signal; None if it cannot be known."""
        status = self._of_zombie() if LINUX else None
        if status is None and self._handle is not None:
            with suppress(OSError):
                mask, found = _INFO.unpack(fcntl.ioctl(self._handle, _GET_INFO, _INFO.pack(_INFO_EXIT, 0)))
                status = found if mask & _INFO_EXIT else None
        return None if status is None else os.waitstatus_to_exitcode(status)

    def close(self) -> None:
        if (handle := self._handle) is not None:
            self._handle = None
            os.close(handle)

    def _of_zombie(self) -> int | None:
        with suppress(OSError, IndexError):
            fields = split_stat(read_small(f"/proc/{self._pid}/stat"))[1]
            # To a reader that may not trace it, the status reads as 0, and so does the flag that is otherwise 1.
            if has_exited(fields) and start_of(fields) == self._started and fields[32] == b"1":
                return int(fields[49])
        return None
