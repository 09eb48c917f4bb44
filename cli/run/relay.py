"""Runs the command and stands in for it: its streams, its signals, its stops and its end.

The command stays in this process's session and group. Signals are blocked in every thread, and the main one takes
them in turn, so nothing here is asynchronous.
"""

from __future__ import annotations

import os
import signal
import time

from ...core.detach import inheritable_descriptors
from . import spawn
from .channel import open_channels, replace_with_null
from .keeper import Keeper

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Container, Mapping, Sequence

    from .tap import Tap

ENDING = (signal.SIGHUP, signal.SIGINT, signal.SIGQUIT, signal.SIGTERM, signal.SIGUSR1, signal.SIGUSR2, signal.SIGALRM)
STOPPING = (signal.SIGTSTP, signal.SIGTTIN, signal.SIGTTOU)
# timeout(1) and its like signal their child first and its group a moment later.
GROUP_SIGNAL_SECONDS = 0.01
CLEAN_UP_SECONDS = 60.0  # a command that goes on for longer after Ctrl-C was not ended by it


class Relay:
    def __init__(self, tap: Tap, unrelayed: Container[int]) -> None:
        self.channels = open_channels(tap, unrelayed)
        # What the caller ignores, as under nohup, stays ignored, here and in the command.
        heeded = {number for number in (*ENDING, *STOPPING) if signal.getsignal(number) != signal.SIG_IGN}
        self._signals = heeded | {signal.SIGCHLD, signal.SIGWINCH}
        self._witness: Keeper | None = None  # for when no channel is left to have a keeper
        self._asked_to_stop: int | None = None
        self._stopped_by: int | None = None
        self._gave_terminal = False
        self._mask: set[int] = set()
        self._interrupted_at: float | None = None
        self.pid = 0

    def start(self, command: Sequence[str], environment: Mapping[str, str]) -> None:
        self._mask = set(signal.pthread_sigmask(signal.SIG_BLOCK, self._signals))
        for number in (signal.SIGCHLD, signal.SIGWINCH):
            signal.signal(number, lambda *_: None)  # some systems drop a signal that would be ignored
        spawn.adopt_orphans(True)
        streams = {fd: channel.entrance for channel in self.channels for fd in channel.streams}
        try:
            self.pid = spawn.start(command, environment, streams, self._mask)
        except OSError:
            signal.pthread_sigmask(signal.SIG_SETMASK, self._mask)
            spawn.adopt_orphans(False)
            raise

    def connect(self) -> None:
        """Let go of what is now the command's, and pass its output on."""
        for fd in inheritable_descriptors():
            os.close(fd)
        replace_with_null(0)
        for channel in self.channels:
            channel.start()

    def wait(self) -> int:
        """The command's exit status; negative for a signal."""
        number = signal.SIGCHLD
        while (status := self._collect()) is None:
            if number == signal.SIGWINCH:
                self._resize()
            elif number != signal.SIGCHLD:
                self._pass_on(number)
            self._close_ended()
            if self._stopped_by is not None:
                self._follow_stop(self._stopped_by)
            number = signal.sigwait(self._signals)
        for channel in self.channels:
            channel.stop()
        if self._gave_terminal:
            _set_foreground(os.getpgrp())
        return status

    def was_interrupted(self) -> bool:
        """Whether Ctrl-C came shortly before the command's end."""
        lately = self._interrupted_at is not None and time.monotonic() - self._interrupted_at < CLEAN_UP_SECONDS
        return lately or signal.SIGINT in signal.sigpending()

    def finish(self) -> None:
        """Wait for a slow reader as the command would have, open to signals again."""
        for number in signal.sigpending() & self._signals:
            signal.sigwait([number])  # it was the command's to answer, and the command has
        if signal.SIGINT in self._signals:
            signal.signal(signal.SIGINT, signal.SIG_DFL)
        signal.pthread_sigmask(signal.SIG_SETMASK, self._mask | {signal.SIGTTOU})
        for channel in self.channels:
            channel.join(None)
            channel.close()
        if self._witness:
            self._witness.dismiss()

    def _collect(self) -> int | None:
        """Reap the command, and the orphans that this process has adopted."""
        while (found := os.waitpid(-1, os.WNOHANG | os.WUNTRACED | os.WCONTINUED))[0]:
            pid, status = found
            if pid == self.pid:
                if os.WIFEXITED(status) or os.WIFSIGNALED(status):
                    return os.waitstatus_to_exitcode(status)
                self._stopped_by = os.WSTOPSIG(status) if os.WIFSTOPPED(status) else None
            for keeper in self._keepers():
                if keeper.pid == pid:
                    keeper.note(status)
        return None

    def _pass_on(self, number: int) -> None:
        """Forward a signal, unless it went to the whole group and so has reached the command already."""
        time.sleep(GROUP_SIGNAL_SECONDS)
        if number == signal.SIGINT:
            self._interrupted_at = time.monotonic()
        if number in STOPPING:
            self._asked_to_stop = number
        keepers = self._keepers()
        for channel in self.channels:
            if not channel.closed:
                channel.renew_keeper()
        self._witness = self._witness and Keeper(None, None)
        to_the_group = sum(keeper.was_signalled() for keeper in keepers) > 0
        numbers = [number]
        if to_the_group:
            numbers += [signal.sigwait([pending]) for pending in signal.sigpending() & self._signals & set(ENDING)]
        for each in numbers:
            if not to_the_group or self._has_own_group():
                self._signal(each, group=to_the_group)

    def _follow_stop(self, number: int) -> None:
        """Stop with the command, so that the shell takes the terminal back. Not if only it was told to stop."""
        in_front = _foreground() in (os.getpgrp(), self.pid)
        if number in (signal.SIGTTIN, signal.SIGTTOU) and in_front and self._has_own_group():
            # Without Headway it would have led the foreground group all along.
            self._gave_terminal = _set_foreground(self.pid)
        elif self._asked_to_stop or (in_front and number in STOPPING and not signal.sigpending() & set(STOPPING)):
            for channel in self.channels:
                channel.settle(0.2)
                if channel.terminal:
                    channel.terminal.restore()
            spawn.raise_default(self._asked_to_stop or number)
            self._resize()
        else:
            return
        self._asked_to_stop = self._stopped_by = None
        self._signal(signal.SIGCONT, group=True)

    def _resize(self) -> None:
        changed = [channel.terminal.copy_size() for channel in self.channels if channel.terminal and not channel.closed]
        if any(changed):
            # The kernel has told the command already, but perhaps before the pty had the new size.
            self._signal(signal.SIGWINCH, group=True)

    def _close_ended(self) -> None:
        for channel in self.channels:
            if channel.ended:
                channel.close()
        if not self._keepers():
            self._witness = Keeper(None, None)

    def _keepers(self) -> list[Keeper]:
        keepers = [channel.keeper for channel in self.channels if not channel.closed]
        return [keeper for keeper in (*keepers, self._witness) if keeper]

    def _has_own_group(self) -> bool:
        try:
            return os.getpgid(self.pid) != os.getpgrp()
        except OSError:
            return False

    def _signal(self, number: int, *, group: bool) -> None:
        try:
            whole = group and (self._has_own_group() or os.getpgrp() == os.getpid() or number == signal.SIGWINCH)
            os.kill(-os.getpgid(self.pid) if whole else self.pid, number)
        except OSError:
            pass  # it has just exited, or now runs as another user


def _foreground() -> int | None:
    try:
        with open("/dev/tty", "rb", buffering=0) as terminal:
            return os.tcgetpgrp(terminal.fileno())
    except OSError:
        return None


def _set_foreground(group: int) -> bool:
    try:
        with open("/dev/tty", "rb", buffering=0) as terminal:
            os.tcsetpgrp(terminal.fileno(), group)
    except OSError:
        return False
    return True
