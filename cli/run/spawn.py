"""Starting the command as a shell would, and ending as it ended."""

from __future__ import annotations

import errno
import os
import signal
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import NoReturn

from ...core.system.own_process import first_environment
from ...core.text.printable import printable
from .link import block_signals

# A program heeds these only if they hold its own PID; see sd_listen_fds(3) and sd_watchdog_enabled(3).
PID_VARIABLES = ("LISTEN_PID", "WATCHDOG_PID", "SYSTEMD_EXEC_PID")


class Command:
    """The command, with the signal state that it must inherit. Making one blocks every signal in this process."""

    def __init__(self, words: Sequence[str]) -> None:
        self.words = list(words)
        self.variables: dict[str, str] = {}
        self._pid = str(os.getpid())
        self._mask = block_signals()
        self._on_child = signal.signal(signal.SIGCHLD, signal.SIG_DFL)

    def is_service(self) -> bool:
        """Whether a service manager takes this process for its main one."""
        return any(os.environ.get(name) == self._pid for name in PID_VARIABLES)

    def become(self, tag: str) -> NoReturn:
        self._restore_environment()
        for name, value in {**self.variables, "HEADWAY_TAG": tag}.items():
            os.putenv(name, value)
        self._restore_signals()
        try:
            try:
                os.execvp(self.words[0], self.words)
            except OSError as error:
                if error.errno != errno.ENOEXEC:
                    raise
                os.execv("/bin/sh", ["sh", "-c", 'exec "$0" "$@"', *self.words])  # a script without "#!"
        except (OSError, ValueError) as error:
            missing = isinstance(error, FileNotFoundError | ValueError)
            cause = "command not found" if missing and "/" not in self.words[0] else getattr(error, "strerror", error)
            try:
                os.write(2, f"headway: {printable(self.words[0])}: {cause}\n".encode())
            finally:
                os._exit(127 if missing else 126)

    def _restore_environment(self) -> None:
        """Works on the C library's copy, which keeps the order, and entries that `os.environ` cannot hold."""
        if "LC_CTYPE" in os.environ and (given := first_environment()) is not None:
            # In the C locale, Python has set this for itself.
            if (locale := given.get(b"LC_CTYPE")) is None:
                os.unsetenv("LC_CTYPE")
            else:
                os.putenv(b"LC_CTYPE", locale)
        if (pid := str(os.getpid())) != self._pid:
            for name in PID_VARIABLES:
                if os.environ.get(name) == self._pid:
                    os.putenv(name, pid)
            os.unsetenv("LISTEN_PIDFDID")  # it names the stand-in, and would overrule LISTEN_PID

    def _restore_signals(self) -> None:
        # Python ignores the first two and handles SIGINT, and the command must not inherit that.
        for number in (signal.SIGPIPE, signal.SIGXFSZ):
            signal.signal(number, signal.SIG_DFL)
        if signal.getsignal(signal.SIGINT) != signal.SIG_IGN:
            signal.signal(signal.SIGINT, signal.SIG_DFL)
        signal.signal(signal.SIGCHLD, self._on_child)
        signal.pthread_sigmask(signal.SIG_SETMASK, self._mask)


class Child:
    """The command's process, forked before any thread exists and held until the job has been armed."""

    def __init__(self, command: Command, streams: Mapping[int, int], *, leads_session: bool) -> None:
        """`streams` maps the command's descriptors to this process's."""
        gate, self._gate = os.pipe()
        self.pid = os.fork()
        if self.pid:
            os.close(gate)
            return
        try:
            os.close(self._gate)
            if leads_session:
                os.setsid()
            for theirs, ours in streams.items():
                os.dup2(ours, theirs)
            if tag := os.read(gate, 4096):
                command.become(tag.decode())
        finally:
            os._exit(126)

    def release(self, tag: str) -> None:
        with suppress(BrokenPipeError):  # it was killed at the gate, and its status says so
            os.write(self._gate, tag.encode())
        os.close(self._gate)


def exit_like(status: int) -> int:
    """Die of the same signal, so that a shell sees what it would have seen; or return the exit code."""
    if status >= 0:
        return status
    try:
        import resource

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # a core of this process would replace the command's
    finally:
        raise_default(-status)
    return 128 - status


def raise_default(number: int) -> None:
    """Take a signal's default action. If that is to stop, this returns once the process is continued."""
    handler = None if number in (signal.SIGKILL, signal.SIGSTOP) else signal.signal(number, signal.SIG_DFL)
    before = signal.pthread_sigmask(signal.SIG_UNBLOCK, [number])
    signal.raise_signal(number)
    signal.pthread_sigmask(signal.SIG_SETMASK, before)
    if handler is not None:
        signal.signal(number, handler)
