"""Which process group has the terminal, where the command is not in the caller's."""

from __future__ import annotations

import os
import signal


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
