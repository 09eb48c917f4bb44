"""An idle process in a process group, by which the relay learns what was sent to that whole group.

The one in the caller's group also acts on the caller's terminal, which the relay cannot do from a session of its own.
"""

from __future__ import annotations

import errno
import fcntl
import os
import signal
import termios

from ...core.system.own_process import WITNESS_NAME, rename
from .fd_operations import close_all_but
from .link import FarEnd, new_link, report_signals


class Witness:
    def __init__(self) -> None:
        self.link, far_end = new_link()
        self.stopped = self.killed = False
        self._reaped = False
        self.pid = os.fork()
        if not self.pid:
            try:
                _serve(far_end)
            finally:
                os._exit(0)
        far_end.close()

    def note(self, status: int) -> None:
        """Take in what waitpid(2) said of it."""
        self.stopped = os.WIFSTOPPED(status)
        self.killed = os.WIFSIGNALED(status)
        self._reaped = self.killed or os.WIFEXITED(status)

    def dismiss(self) -> None:
        if not self._reaped:
            self._reaped = True
            os.kill(self.pid, signal.SIGKILL)
            os.waitpid(self.pid, 0)

    def in_front(self) -> bool | None:
        """Whether its group has the terminal; None if it does not answer."""
        answer = None if self.stopped else self.link.ask("front")
        return None if answer is None else answer == "True"

    def take_terminal(self, taken: bool) -> None:
        """Move, with the terminal, into a group of its own, or back into the caller's."""
        self.link.ask("leave" if taken else "return")

    def can_type(self) -> bool:
        return self.link.ask("probe") == "True"

    def type(self, keys: bytes) -> None:
        """Put keys into the terminal's input."""
        self.link.ask("type", keys.hex())


def _serve(far_end: FarEnd) -> None:
    rename(WITNESS_NAME)
    close_all_but(far_end.fds)
    report_signals(far_end.reports)
    first_group = os.getpgrp()
    for order, *values in far_end.orders():
        try:
            far_end.answer(order == "sync" or _on_terminal(order, values, first_group))
        except OSError:
            far_end.answer(False)


def _on_terminal(order: str, values: list[str], first_group: int) -> bool:
    terminal = os.open("/dev/tty", os.O_RDWR | os.O_NONBLOCK)
    try:
        in_front = os.tcgetpgrp(terminal) == os.getpgrp()
        if order == "probe":
            return _can_type(terminal)
        if order == "type" and in_front:
            for key in bytes.fromhex(values[0]):
                fcntl.ioctl(terminal, termios.TIOCSTI, bytes([key]))
        elif order in ("leave", "return"):
            group = os.getpid() if order == "leave" else first_group
            os.setpgid(0, group)
            if in_front:
                signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTTOU])
                os.tcsetpgrp(terminal, group)
        return in_front
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, ())
        os.close(terminal)


def _can_type(terminal: int) -> bool:
    """The kernel checks the right to TIOCSTI before it reads the key, so a null pointer tells without typing."""
    try:
        fcntl.ioctl(terminal, termios.TIOCSTI, 0)
    except OSError as error:
        return error.errno == errno.EFAULT
    return False
