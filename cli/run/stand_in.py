"""The process that the caller started. It forks the relay, and then only obeys it, so that nothing can fail here."""

from __future__ import annotations

import gc
import os
import signal
from contextlib import suppress
from typing import TYPE_CHECKING

from ...core.model import ArmRequest
from ...core.system.own_process import adopt_orphans, forks_into_another_namespace
from ...core.system.whereabouts import whereabouts
from ..call import Call
from ..flags import RunOptions
from .fd_operations import close_all_but, plug_closed_streams
from .groups import COULD_NOT_STOP
from .link import CATCHABLE, FarEnd, block_signals, new_link, report_signals
from .relay import Relay
from .spawn import Command, exit_like, raise_default
from .stderr_writer import StderrWriter

if TYPE_CHECKING:
    from .notify_socket import NotifySocket

UNWATCHED_TAG = "-"


def run_watched(call: Call, request: ArmRequest, options: RunOptions) -> int:
    """Returns the exit code. If the job cannot be watched, this process becomes the command instead."""
    plug_closed_streams()
    request = request.replace(whereabouts=whereabouts(os.getpid()))
    must_be_watched = request.retry_of or options.answer_fd is not None
    command, stderr = Command(request.command), StderrWriter(quiet=options.quiet)
    if call.home.path == call.home.settings_folder:
        command.variables["HEADWAY_HOME"] = call.home.path
    try:
        if forks_into_another_namespace():
            raise OSError("the relay would be the first process of a new PID namespace; use unshare --fork")
        messages = _open_notify_socket(command, options.sd_notify)
        link, far_end = new_link()
        gc.freeze()  # or the relay's first collection would copy every page
        relay = Relay(call, request, options, command, stderr, link, messages)
        if not (relay_pid := os.fork()):
            try:
                far_end.close()
                relay.run()
            finally:
                os._exit(0)
        link.close()
    except (OSError, MemoryError, ImportError) as error:
        if must_be_watched:
            raise
        stderr.unwatched(error)
    else:
        if (status := _StandIn(far_end, relay_pid, messages).obey()) is not None:
            return exit_like(status)
    return 1 if must_be_watched else command.become(UNWATCHED_TAG)


def _open_notify_socket(command: Command, wanted: bool) -> NotifySocket | None:
    manager = os.environ.get("NOTIFY_SOCKET")
    if not wanted and not (manager and command.is_service()):
        return None
    from .notify_socket import NotifySocket

    try:
        return NotifySocket(manager, is_evidence=wanted)
    except PermissionError:
        return None  # a sandbox may forbid sockets


class _StandIn:
    def __init__(self, far_end: FarEnd, relay: int, messages: NotifySocket | None) -> None:
        self._far_end, self._relay, self._messages = far_end, relay, messages
        self._command: int | None = None
        self._reaped: dict[int, int] = {}

    def obey(self) -> int | None:
        """The status to end with; None if the command was not started."""
        for order, *values in self._far_end.orders():
            if order == "started":
                self._take_up(int(values[0]))
            elif order == "stop":
                self._stop(int(values[0]))
            elif order == "notify" and self._messages:
                self._messages.forward_as_main()
            elif order == "exit":
                block_signals()
                if values[1] == "reap":
                    self._wait_for(self._relay)  # which adds the command's CPU time to what `time` reports
                return int(values[0])
            self._far_end.answer()
        self._wait_for(self._relay)
        return None if self._command is None else self._outlive_relay(self._command)

    def _take_up(self, command: int) -> None:
        self._command = command
        adopt_orphans(True)
        close_all_but({*self._far_end.fds, *(self._messages.fds if self._messages else ())})
        report_signals(self._far_end.reports, self._reap)

    def _stop(self, number: int) -> None:
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGCONT])
        raise_default(number)
        # The kernel does not stop a group that no shell could continue.
        if signal.SIGCONT not in signal.sigpending():
            os.write(self._far_end.reports, bytes([COULD_NOT_STOP]))
        signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGCONT])

    def _outlive_relay(self, command: int) -> int:
        """The relay was killed, so the command is now this process's child, where the system allows that."""

        def forward(number: int, _: object) -> None:
            if number != signal.SIGCHLD and command not in self._reaped:
                os.kill(command, number)

        signal.set_wakeup_fd(-1)
        for number in CATCHABLE:
            signal.signal(number, forward)
        return self._wait_for(command)

    def _wait_for(self, pid: int) -> int:
        try:
            return os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
        except ChildProcessError:
            return self._reaped.get(pid, 1)

    def _reap(self, *_: object) -> None:
        """As a container's first process, this one inherits every orphan."""
        with suppress(ChildProcessError):
            while (found := os.waitpid(-1, os.WNOHANG))[0]:
                if found[0] == self._command:
                    self._reaped[found[0]] = os.waitstatus_to_exitcode(found[1])
