"""The command's parent. It starts the command, passes its output and signals on, and outlives the stand-in if need be.

Everything that could fail for want of a process, a thread, a descriptor or the store happens before the command is let
through its gate. If any of it does, the relay exits, and the stand-in becomes the command.
"""

from __future__ import annotations

import _thread
import os
import signal
import time
from collections.abc import Callable
from contextlib import suppress
from threading import Event
from typing import TYPE_CHECKING

from ...core.errors import HeadwayError, StoreError, UsageError
from ...core.model import ArmRequest
from ...core.system.own_process import RELAY_NAME, adopt_orphans, libc, may_be_exiting, rename
from ..call import Call
from ..flags import RunOptions
from .fd_operations import let_go
from .foreground import Foreground, RealForeground
from .groups import Groups, Side
from .link import Link
from .spawn import Child, Command
from .stderr_writer import StderrWriter
from .streams import Streams
from .witness import Witness

if TYPE_CHECKING:
    from .notify_socket import NotifySocket

STACK_BYTES = 1 << 20  # the usual 8 MiB would count against `ulimit -v`
THREAD_SECONDS = 5.0
STEP_SECONDS, LINGER_SECONDS = 0.02, 2.0
RECORDING_SECONDS = 2.0  # after this, the caller gets the status, and the end is recorded in the background
ENDING = {signal.SIGHUP, signal.SIGINT, signal.SIGQUIT, signal.SIGTERM}


class Relay:
    """Made in the stand-in, and run in its child."""

    def __init__(
        self,
        call: Call,
        request: ArmRequest,
        options: RunOptions,
        command: Command,
        stderr: StderrWriter,
        stand_in: Link,
        messages: NotifySocket | None,
    ) -> None:
        self._call, self._request, self._options, self._command = call, request, options, command
        self._stderr, self._stand_in, self._messages = stderr, stand_in, messages
        self._stand_in_pid, self._outer_group = os.getpid(), os.getpgrp()
        self._leads, self._leads_session = os.getpgrp() == os.getpid(), os.getsid(0) == os.getpid()
        self._forked: list[int] = []
        self._exited = Event()
        libc()  # both processes need it

    def run(self) -> None:
        try:
            tag = self._prepare()
        except Exception as error:
            self._give_up(error)
            return
        self._stand_in.ask("started", self._child.pid)
        self._groups.listen()
        self._step(0)  # a signal that came meanwhile reaches the command before it has run
        if os.getppid() != self._stand_in_pid and self._groups.status is None:
            os.kill(self._child.pid, signal.SIGKILL)  # `run` was killed before it had started anything
        self._child.release(tag)
        self._answer(tag)
        while self._groups.status is None:
            self._step(None)
        self._finish(self._groups.status)
        self._linger()

    def _prepare(self) -> str:
        """Returns the job's tag."""
        streams = self._streams = Streams(self._stand_in_pid, keep_output=self._options.keep_output)
        if self._messages:
            self._command.variables["NOTIFY_SOCKET"] = self._messages.address
        self._fork()
        rename(RELAY_NAME)
        if self._call.home.is_read_only:
            from .sandbox_recorder import SandboxRecorder as Recorder
        else:
            from .recorder import Recorder

        request = self._request.replace(pid=self._child.pid, output_files=list(streams.files.values()))
        recorder = self._recorder = Recorder(self._call, request, self._options, self._stderr, streams, self._messages)
        _thread.stack_size(STACK_BYTES)
        for pump in streams.pumps:
            pump.command_started()
            if pump.destination == 2:
                pump.on_end = self._let_go_of_stderr
            _start_thread(pump.run)
        if messages := self._messages:
            _start_thread(lambda: messages.listen(self._child.pid, self._stand_in))
        _start_thread(recorder.run)
        tag = recorder.wait_until_armed()
        streams.let_go()
        adopt_orphans(True)  # only now, since arming may start the watcher
        self._foreground.follow()
        return tag

    def _fork(self) -> None:
        """Make the witnesses and the command, each in its process group, and leave the caller's."""
        pty, real = self._streams.terminal, _open_controlling_terminal()
        inner, outer_witness, self._foreground = None, None, Foreground()
        if pty:
            outer_witness = self._new_witness()
            pty.take_session()
        own_session = self._leads_session and real is None
        witness = self._new_witness() if pty or (self._leads and not own_session) else None
        child = self._child = Child(self._command, self._streams.for_command(), leads_session=own_session)
        self._forked.append(child.pid)
        # After the command where it can be, so that whatever this witness gets, a command beside it gets too.
        outer = Side(self._outer_group, outer_witness or self._new_witness(), self._stand_in)
        if witness:
            leader, other = (child.pid, witness.pid) if self._leads else (witness.pid, child.pid)
            for pid in (leader, other):
                os.setpgid(pid, leader)
            inner = Side(leader, witness)
        elif own_session:
            inner = Side(child.pid, None)
        if pty and inner and outer.witness:
            from .pty import PtyForeground  # loaded only where there is a terminal

            self._foreground = PtyForeground(pty, outer.witness, inner.group, leads=self._leads)
            pty.connect(self._foreground, outer.witness)
        elif witness and inner:
            os.setpgid(0, 0)  # a group stops only while it has a parent in its session
            if real is not None:
                neighbours = self._streams.in_pipeline
                self._foreground = RealForeground(os.dup(real), outer.group, inner.group, has_neighbours=neighbours)
        else:
            os.setsid()  # and for the same reason, the caller's group must gain none
        if real is not None:
            os.close(real)
        self._groups = Groups(child.pid, self._stand_in, outer, inner, self._foreground)

    def _new_witness(self) -> Witness:
        witness = Witness()
        self._forked.append(witness.pid)
        return witness

    def _give_up(self, error: Exception) -> None:
        # A retry that has not passed its gate could make an item twice.
        is_refused = isinstance(error, HeadwayError) and not isinstance(error, StoreError)
        is_final = self._request.retry_of or is_refused or self._options.answer_fd is not None
        self._answer(error)
        # Said first, since the relay lets go of stderr soon after the command's end.
        if is_final:
            self._stderr.say(str(error))
        else:
            self._stderr.unwatched(error)
        for pid in self._forked:
            os.kill(pid, signal.SIGKILL)
            os.waitpid(pid, 0)
        if is_final:
            self._stand_in.tell("exit", 2 if isinstance(error, UsageError) else 1, "reap")

    def _answer(self, outcome: str | Exception) -> None:
        if self._options.answer_fd is not None:
            from .detach import answer

            answer(self._options.answer_fd, outcome)

    def _step(self, seconds: float | None) -> None:
        try:
            self._groups.step(seconds)
        except (OSError, MemoryError):
            time.sleep(STEP_SECONDS)  # the relay's exit would cut the command's output off
            signal.raise_signal(signal.SIGCHLD)

    def _finish(self, status: int) -> None:
        """Pass the last output on, have the end recorded, and then let the stand-in exit."""
        interrupted, pumps = self._groups.was_interrupted(), self._streams.pumps
        self._exited.set()
        self._foreground.end()
        self._groups.dismiss_inner_witness()
        for pump in pumps:
            if not self._groups.has_members():
                pump.let_end()
            pump.command_exited()
        for pump in pumps:
            if not pump.drained.wait(STEP_SECONDS):
                with suppress(OSError):  # it has just ended
                    pump.make_room()
        for pump in pumps:
            # The command would have waited for a slow reader too, and a signal would have ended that wait.
            if number := self._wait(pump.drained, float("inf")):
                self._release(-number)
                pump.drained.wait()
        self._recorder.end(status, interrupted=interrupted)
        self._wait(self._recorder.done, RECORDING_SECONDS)
        self._release(self._recorder.status_for_caller())

    def _wait(self, event: Event, seconds: float) -> int | None:
        """Returns a signal that came first, and that asks `run` to end."""
        deadline = time.monotonic() + seconds
        while not event.wait(STEP_SECONDS) and time.monotonic() < deadline:
            self._step(0)
            if self._stand_in.is_open and (numbers := ENDING.intersection(self._groups.late_signals)):
                return min(numbers)
        return None

    def _release(self, status: int) -> None:
        self._step(0)
        self._groups.follow_kill()
        self._stand_in.tell("exit", status, "leave" if self._has_more_to_do() else "reap")

    def _linger(self) -> None:
        """Stay for background children's output and signals, and as the parent of what `stop` has left alive."""
        streams = self._streams
        let_go(*{1, 2} - {pump.destination for pump in streams.pumps if not pump.ended})
        while self._has_more_to_do():
            if not self._groups.has_members():
                for pump in streams.pumps:
                    pump.let_end()
            self._step(LINGER_SECONDS if self._recorder.done.is_set() else STEP_SECONDS)
        for witness in self._groups.witnesses:
            witness.dismiss()

    def _has_more_to_do(self) -> bool:
        if not self._recorder.done.is_set() or not all(pump.ended for pump in self._streams.pumps):
            return True
        return self._groups.has_members() or self._recorder.has_survivors()

    def _let_go_of_stderr(self) -> None:
        """Its reader is due its end. But a command often closes it just before it exits, and a notice may follow."""
        if self._exited.wait(self._recorder.stderr_seconds(exiting=may_be_exiting(self._child.pid))):
            self._recorder.done.wait(RECORDING_SECONDS)
        let_go(2)


def _start_thread(work: Callable[[], None]) -> None:
    """Unlike `threading.Thread.start`, this gives up on a thread that dies for want of memory as it starts."""
    running = Event()

    def run() -> None:
        running.set()
        work()

    _thread.start_new_thread(run, ())
    if not running.wait(THREAD_SECONDS):
        raise RuntimeError("cannot start a thread")


def _open_controlling_terminal() -> int | None:
    try:
        return os.open("/dev/tty", os.O_RDWR | os.O_NONBLOCK)
    except OSError:
        return None
