"""Moves what is typed from the real terminal to the pty, only when the command wants it.

Input cannot be read without taking it, and what is typed ahead may be meant for the shell or for a neighbour. So it
stays where it is until the command reads keys one by one, or is seen to wait for a line. A command that only glances at
its input cannot be seen; it gets a line that nobody takes, if the kernel lets an unread line be put back.
"""

from __future__ import annotations

import os
import termios
import time
from typing import Any

from ...core.system.current import this_system
from ...core.system.terminal_readers import is_awaited
from .fd_operations import readable, unread_bytes
from .modes import CC, IFLAG, LFLAG, modes_of, set_extproc, set_modes
from .witness import Witness

QUEUE_BYTES = 4095  # what a terminal holds
UNCLAIMED_SECONDS = 0.2
LONGEST_REST = 0.2


class Keys:
    def __init__(self, master: int, slave: int, is_stdin: bool) -> None:
        self.real = os.open("/dev/tty", os.O_RDWR | os.O_NONBLOCK)
        self._master, self._slave, self._is_stdin = master, slave, is_stdin
        self._system = this_system()
        self.witness: Witness | None = None
        self.one_by_one = False  # the command has left line mode
        self._moved = b""  # the end of it, of which the pty may still hold some
        self._waiting_since: float | None = None
        self._ask_at = 0.0
        self._can_give_back: bool | None = None
        self._own_flush = False

    @property
    def are_waiting(self) -> bool:
        return self._waiting_since is not None

    def are_wanted(self, modes: list[Any]) -> bool:
        now = time.monotonic()
        if not readable(self.real):
            self._waiting_since = None
            return False
        if self._waiting_since is None:
            self._waiting_since = self._ask_at = now
        in_lines, waited = modes[LFLAG] & termios.ICANON, now - self._waiting_since
        if self.one_by_one and not in_lines:
            return unread_bytes(self._slave) < QUEUE_BYTES // 2
        # One line at a time, since the pty does not keep lines apart.
        if now < self._ask_at or readable(self._slave):
            return False
        self._ask_at = now + min(LONGEST_REST, waited / 4)
        unclaimed = in_lines and self._is_stdin and waited > UNCLAIMED_SECONDS and self._may_give_back()
        return unclaimed or self._is_awaited()

    def move(self, modes: list[Any]) -> None:
        in_lines = modes[LFLAG] & termios.ICANON
        keys = os.read(self.real, QUEUE_BYTES if in_lines else QUEUE_BYTES // 2)
        if in_lines and not keys:
            keys = modes[CC][termios.VEOF]  # which, alone in the pty, reads as the end of input
        set_extproc(self._slave)
        os.write(self._master, keys)
        self._moved, self._waiting_since = (self._moved + keys)[-QUEUE_BYTES:], None

    def unread(self) -> bytes:
        readable(self._slave)  # this has the kernel finish delivering
        count = self._moved and unread_bytes(self._slave)
        return self._moved[-count:] if count else b""

    def discard(self) -> None:
        if self.unread():
            self._own_flush = True
            termios.tcflush(self._slave, termios.TCIFLUSH)

    def note_flush(self) -> bool:
        """The pty's input was flushed. Returns whether the command did that."""
        own, self._own_flush = self._own_flush, False
        return not own

    def give_back(self) -> None:
        """Put what the command has not read before what has been typed since, without echoing either again."""
        if not (self.witness and self._may_give_back()):
            return
        keys, modes = self.unread(), modes_of(self.real)
        self.discard()
        translated = termios.ICRNL | termios.INLCR | termios.IGNCR | termios.IXON
        silent = [modes[IFLAG] & ~translated, modes[1], modes[LFLAG] & ~(termios.ECHO | termios.ISIG), modes[CC]]
        try:
            set_modes(self.real, [*silent[:LFLAG], silent[LFLAG] & ~termios.ICANON, modes[CC]])
            keys += os.read(self.real, QUEUE_BYTES) if unread_bytes(self.real) else b""
            set_modes(self.real, silent)
            self.witness.type(keys)
        finally:
            set_modes(self.real, modes)

    def _may_give_back(self) -> bool:
        if self._can_give_back is None and self.witness:
            self._can_give_back = self.witness.can_type()
        return bool(self._can_give_back)

    def _is_awaited(self) -> bool:
        try:
            return is_awaited(os.fstat(self._slave).st_rdev, os.getpid(), self._system)
        except Exception:
            return True  # to lose what was typed ahead is better than to starve the command
