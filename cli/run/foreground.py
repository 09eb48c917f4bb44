"""Which process group has the terminal, where the command is not in the caller's."""

from __future__ import annotations

import os
import signal
import time
from _thread import allocate_lock
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from .pty import Terminal
    from .witness import Witness

KEY_SIGNALS = (signal.SIGINT, signal.SIGQUIT, signal.SIGTSTP)
LATE_SECONDS = 1.0  # a stop for want of the terminal is the relay's doing if the command got it this lately


class Foreground:
    """For a command in the caller's group, or with no terminal, where there is nothing to do."""

    own_signals: tuple[int, ...] = (signal.SIGCHLD,)  # what the kernel sends to the relay for its own reasons

    def follow(self) -> None:
        """Give the command the terminal if the caller's group has it."""

    def give_to_command(self) -> bool:
        """It has asked for the terminal. Returns whether it has it now, and may go on."""
        return False

    def give_to_caller(self) -> bool:
        """The same, for a neighbour in the caller's group."""
        return False

    def deliver(self, number: int) -> bool:
        """Act on a signal for the caller's group. Returns whether that has passed it on."""
        if number == signal.SIGCONT:
            self.follow()
        return False

    def force(self) -> None:
        """Let the command use its terminal, though the caller's group is in the background for good."""

    def before_stop(self) -> None:
        """The shell is about to take the terminal back."""

    def end(self) -> None:
        """The command has exited."""


class RealForeground(Foreground):
    """Both groups are on the caller's terminal, which goes to the one that last asked for it."""

    def __init__(self, terminal: int, outer: int, inner: int, *, has_neighbours: bool) -> None:
        self._terminal, self._outer, self._inner = terminal, outer, inner
        self._has_neighbours, self._owner = has_neighbours, outer if has_neighbours else inner

    def follow(self) -> None:
        self._move(self._outer, self._owner)

    def give_to_command(self) -> bool:
        self._owner = self._inner
        return self._move(self._outer, self._inner)

    def give_to_caller(self) -> bool:
        if not self._has_neighbours:
            return False
        self._owner = self._outer
        return self._move(self._inner, self._outer)

    def end(self) -> None:
        self._owner = self._outer
        self._move(self._inner, self._outer)

    def _move(self, source: int, target: int) -> bool:
        return front_group(self._terminal) == source and set_front_group(self._terminal, target)


class PtyForeground(Foreground):
    """The command has its pty for as long as the caller's group has the real terminal; otherwise the relay has it."""

    own_signals = (signal.SIGCHLD, signal.SIGHUP, signal.SIGCONT, signal.SIGWINCH)

    def __init__(self, terminal: Terminal, witness: Witness, inner: int, *, leads: bool) -> None:
        self._terminal, self._witness, self._inner, self._leads = terminal, witness, inner, leads
        self._last_in_front = inner
        self._given_at = float("-inf")
        self._away = self._forced = self._ended = False
        self._lock = allocate_lock()  # the terminal's thread follows too
        self.in_front = False

    def follow(self) -> None:
        with self._lock:
            if self._ended:
                return
            if (in_front := self._witness.in_front()) is None:
                self.in_front = False  # the real terminal is left alone, and the command is not moved
                return
            pty, relay = self._terminal.slave, os.getpgrp()
            if in_front and not self.in_front:
                self._terminal.copy_from_real()
            group, self.in_front = front_group(pty), in_front
            if in_front and group == relay:
                self._give()
            elif not in_front and not self._forced and group not in (relay, None):
                self._last_in_front = group
                set_front_group(pty, relay)

    def tend(self) -> None:
        """Called often, since nothing tells when a shell moves a terminal."""
        if not self.in_front:
            self.follow()
        elif not self._leads and not self._ended:
            # A nested shell takes the terminal from the script around it, which then gets no Ctrl-C or Ctrl-Z.
            self._set_away(front_group(self._terminal.slave) not in (self._inner, os.getpgrp(), None))

    def give_to_command(self) -> bool:
        self.follow()
        return self.in_front and time.monotonic() - self._given_at < LATE_SECONDS

    def deliver(self, number: int) -> bool:
        if number == signal.SIGCONT:
            self._witness.stopped = self.in_front = False  # so that `follow` takes the terminal as the shell left it
        if number == signal.SIGWINCH and self._terminal.copy_size():
            return True  # the kernel signals the command
        if number in KEY_SIGNALS and self.in_front:
            self._terminal.discard_keys()
            if (group := front_group(self._terminal.slave)) not in (self._inner, os.getpgrp(), None):
                try:
                    os.killpg(group, number)
                except OSError:
                    pass
                return True
        return super().deliver(number)

    def force(self) -> None:
        self._forced = True
        self._give()

    def before_stop(self) -> None:
        self._terminal.settle()
        self.in_front = False
        self._set_away(False)

    def end(self) -> None:
        self.follow()
        self._ended = True
        self._set_away(False)

    def _give(self) -> None:
        self._given_at = time.monotonic()
        if not set_front_group(self._terminal.slave, self._last_in_front):
            set_front_group(self._terminal.slave, self._inner)

    def _set_away(self, away: bool) -> None:
        if away != self._away:
            self._away = away
            self._witness.take_terminal(away)


def front_group(terminal: int) -> int | None:
    """None if it is not this process's controlling terminal, or has hung up."""
    try:
        return os.tcgetpgrp(terminal)
    except OSError:
        return None


def set_front_group(terminal: int, group: int) -> bool:
    try:
        os.tcsetpgrp(terminal, group)
    except OSError:
        return False
    return True
