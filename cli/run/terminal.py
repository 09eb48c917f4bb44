"""The pty that stands in for a terminal on the command's output.

The real terminal stays the command's controlling terminal and its input. So keys, typeahead, Ctrl-C, Ctrl-Z, /dev/tty
and job control work without Headway's help, and Headway's death hangs up nothing. Two habits need help all the same:
curses sets its modes through stdout, and pagers read their keys through stderr.
"""

from __future__ import annotations

import os
import select
import termios
import time
from contextlib import suppress

from ...core.system.identity import LINUX

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_EXTPROC = 0o200000 if LINUX else 0  # no echo or line editing on the pty, since the real terminal has done both
_OFLAG, _LFLAG, _CC = 1, 3, 6
_UNLESS_HUNG_UP = suppress(termios.error, OSError)


class Terminal:
    def __init__(self, real: int) -> None:
        self._real = real
        self.master, self.slave = os.openpty()
        self._name = os.ttyname(self.slave)
        modes = termios.tcgetattr(real)
        modes[_OFLAG] &= ~termios.OPOST  # newlines are translated once, by the real terminal
        modes[_LFLAG] |= _EXTPROC
        termios.tcsetattr(self.slave, termios.TCSANOW, modes)
        self._given = self._wanted = self._mirrored = termios.tcgetattr(self.slave)
        self._saved: list[Any] | None = None  # the real terminal's modes, while they are changed
        self._keys: int | None = None
        self._output_at = time.monotonic()
        self.copy_size()

    def copy_size(self) -> bool:
        """Returns whether it changed."""
        with _UNLESS_HUNG_UP:
            size = termios.tcgetwinsize(self._real)
            changed = size != termios.tcgetwinsize(self.master)
            termios.tcsetwinsize(self.master, size)
            return changed
        return False

    @property
    def patience(self) -> float:
        """How long the relay may sleep before `tend` is due."""
        return 0.01 if self._saved else 0.05 if time.monotonic() - self._output_at < 2 else 0.5

    def written_before_new_modes(self, output: memoryview) -> int:
        """How much of this output still wants the old newlines. A program that changes them starts with an escape."""
        self._output_at = time.monotonic()
        self._read_modes()
        if self._wanted[_OFLAG] == self._mirrored[_OFLAG]:
            return 0
        return len(bytes(output).partition(b"\x1b")[0])

    def follow_modes(self) -> None:
        self._mirror(self._wanted)

    def tend(self) -> None:
        """While there is no output."""
        self._read_modes()
        self.follow_modes()
        with _UNLESS_HUNG_UP:
            self._pass_keys()

    def is_raw(self) -> bool:
        """Whether keys are read one by one, or not shown."""
        with _UNLESS_HUNG_UP:
            return ~termios.tcgetattr(self._real)[_LFLAG] & (termios.ICANON | termios.ECHO) != 0
        return False

    def restore(self) -> None:
        self._mirror(self._given)

    def _read_modes(self) -> None:
        with _UNLESS_HUNG_UP:
            self._wanted = termios.tcgetattr(self.master)

    def _mirror(self, modes: list[Any]) -> None:
        """Apply to the real terminal what the command has changed on the pty."""
        if modes == self._mirrored or not self._in_foreground():
            return
        with _UNLESS_HUNG_UP:
            base = self._saved or termios.tcgetattr(self._real)
            wanted = [*base[:_CC], [*base[_CC]]]
            for index in range(4):
                changed = (modes[index] ^ self._given[index]) & ~(_EXTPROC if index == _LFLAG else 0)
                wanted[index] = base[index] & ~changed | modes[index] & changed
            if modes != self._given:
                wanted[_CC] = modes[_CC]
            termios.tcsetattr(self._real, termios.TCSANOW, wanted)
            self._mirrored, self._saved = modes, None if modes == self._given else base

    def _pass_keys(self) -> None:
        if self._keys is None:
            self._keys = os.open(os.ttyname(self._real), os.O_RDONLY | os.O_NONBLOCK | os.O_NOCTTY | os.O_CLOEXEC)
        if select.select([self._keys], [], [], 0)[0] and self._in_foreground() and self._is_being_read():
            os.write(self.master, os.read(self._keys, 4096))

    def _is_being_read(self) -> bool:
        if not LINUX:
            return self._saved is not None and not os.isatty(0)
        # Linux lets one reader in at a time, so even an empty read would block while another waits.
        probe = os.open(self._name, os.O_RDONLY | os.O_NONBLOCK | os.O_NOCTTY | os.O_CLOEXEC)
        try:
            os.read(probe, 0)
        except BlockingIOError:
            return True
        finally:
            os.close(probe)
        return False

    def _in_foreground(self) -> bool:
        try:
            return os.tcgetpgrp(self._real) == os.getpgrp()
        except OSError:
            return True  # not our controlling terminal, so there is no job control to respect
