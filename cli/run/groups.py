"""Signals, stops and continues, carried between the caller's process group and the command.

The command stays in the caller's group if it can. It gets another if it would have led the group, or if it runs on a
pty. The two groups then act as one: each has a witness, and what is sent to either is sent on to the other. A signal
that the stand-in got and the witness beside it did not was sent to the PID alone, and goes to the command alone.
"""

from __future__ import annotations

import os
import signal
import time
from contextlib import suppress

from ...core.model import CLEAN_UP_SECONDS
from .fd_operations import readable
from .foreground import Foreground
from .link import Link, merging, read_reports, report_signals, without
from .witness import Witness

COULD_NOT_STOP = 0  # reported by the stand-in as if it were a signal
# timeout(1) signals its child and then the group, and systemd each process in turn. Within this time, those are one.
SAME_SIGNAL_SECONDS = 0.01
REPEAT_SECONDS = 0.001  # between copies that gathered in that time, which the kernel would otherwise merge
WANTS_TERMINAL = (signal.SIGTTIN, signal.SIGTTOU)
JOB_CONTROL = (*WANTS_TERMINAL, signal.SIGTSTP, signal.SIGCONT)


class Side:
    """A process group, and the links on which a signal sent to it is reported."""

    def __init__(self, group: int, witness: Witness | None, *links: Link) -> None:
        self.group, self.witness = group, witness
        self.links = [*links, *([witness.link] if witness else [])]

    def take_signals(self) -> list[int]:
        return self.witness.link.take_signals() if self.witness else []

    def send(self, number: int) -> None:
        for link in self.links:
            link.expect(number)
        if self.witness and number == signal.SIGSTOP:
            self.witness.stopped = True
        _send(-self.group, number)


class Groups:
    """Used by the relay's main thread. `inner` is None where the command is in the caller's group."""

    def __init__(self, command: int, stand_in: Link, outer: Side, inner: Side | None, foreground: Foreground) -> None:
        self._command, self._stand_in, self._stand_in_pid = command, stand_in, os.getppid()
        self._outer, self._inner, self._foreground = outer, inner, foreground
        self._sides = [side for side in (outer, inner) if side]
        self._own, self._own_entrance = os.pipe()
        self._unsettled: list[int] = []  # the stand-in got them, and the witness has not been asked since
        self._stopped_by: int | None = None  # the command
        self._stop_followed = self._was_group_killed = False
        self._interrupted_at = float("-inf")
        self.status: int | None = None  # negative for a signal
        self.late_signals: list[int] = []  # those for the stand-in that came after the command's end

    @property
    def witnesses(self) -> list[Witness]:
        return [side.witness for side in self._sides if side.witness]

    def listen(self) -> None:
        # With these two blocked, the relay may use a terminal from the background.
        report_signals(self._own_entrance, but=WANTS_TERMINAL)
        self._take_own()  # these came while the relay was still in the caller's group

    def step(self, seconds: float | None) -> None:
        """Wait that long for something to happen, and act on it."""
        reports = [link.reports for side in self._sides for link in side.links if link.is_open]
        if not self._unsettled and not readable(self._own, *reports, seconds=seconds):
            return
        own = [number for number in read_reports(self._own) if number not in self._foreground.own_signals]
        self._reap()
        # Busy jobs leave many orphans to reap, and that alone is no reason to wake the others.
        if own or self._unsettled or self._stopped_by or readable(*reports) or self.status is not None:
            self._pass_on(own)
        if self._stopped_by and not self._stop_followed:
            self._follow_stop()

    def was_interrupted(self) -> bool:
        """Whether Ctrl-C came shortly before now."""
        return time.monotonic() - self._interrupted_at < CLEAN_UP_SECONDS

    def dismiss_inner_witness(self) -> None:
        """After the command's exit, so that its group holds only what it has left behind."""
        if witness := self._inner and self._inner.witness:
            if self.status == -signal.SIGKILL:
                self._was_group_killed = witness.link.is_gone()
            witness.dismiss()

    def has_members(self) -> bool:
        """Whether any process depends on the relay for the signals that are sent to the caller's group."""
        try:
            if self._inner:
                os.killpg(self._inner.group, 0)
        except OSError as error:
            return isinstance(error, PermissionError)
        return self._inner is not None

    def follow_kill(self) -> None:
        """Call it last, since SIGKILL to the command's whole group also ends the stand-in."""
        if self._was_group_killed:
            self._outer.send(signal.SIGKILL)

    def _reap(self) -> None:
        """Take in what happened to the command, the witnesses and adopted orphans."""
        with suppress(ChildProcessError):
            while (found := os.waitpid(-1, os.WNOHANG | os.WUNTRACED | os.WCONTINUED))[0]:
                pid, status = found
                if pid == self._command and self.status is None:
                    self._note_command(status)
                for side in self._sides:
                    if side.witness and side.witness.pid == pid:
                        self._note_witness(side, side.witness, status)

    def _note_command(self, status: int) -> None:
        self._stopped_by = os.WSTOPSIG(status) if os.WIFSTOPPED(status) else None
        if os.WIFEXITED(status) or os.WIFSIGNALED(status):
            self._pass_on([])  # whatever has come so far was the command's to answer
            self.status = os.waitstatus_to_exitcode(status)
        if self._stop_followed:  # also if it has stopped anew, as waitpid(2) then leaves the continue out
            self._stop_followed = False
            self._wake_stand_in()
            self._foreground.follow()

    def _note_witness(self, side: Side, witness: Witness, status: int) -> None:
        """The two signals that cannot be caught."""
        was_stopped = witness.stopped
        witness.note(status)
        if self._inner is None:
            return
        if witness.stopped and not was_stopped:
            self._foreground.before_stop()
            (self._inner if side is self._outer else self._outer).send(signal.SIGSTOP)
        elif witness.killed and side is self._outer and self._stand_in.is_gone():
            self._inner.send(signal.SIGKILL)

    def _pass_on(self, own: list[int]) -> None:
        if own:
            time.sleep(SAME_SIGNAL_SECONDS)
        to_group, to_pid = ([], []) if self._unsettled else self._take_from_caller()
        if self._unsettled:
            time.sleep(SAME_SIGNAL_SECONDS)
            more, to_pid = self._take_from_caller()
            to_group += more
            own += self._take_own()
            self._unsettled = without(self._unsettled, without(own, to_pid))
        from_command = self._inner.take_signals() if self._inner else []
        if signal.SIGINT in (*to_group, *to_pid, *from_command):
            self._interrupted_at = time.monotonic()
        if self.status is not None:
            self.late_signals += to_group + to_pid
        # What reached the relay too was sent to every process, the command included.
        lists = ((self._pass_inwards, to_group), (self._pass_to_command, to_pid), (self._pass_outwards, from_command))
        deliveries = [(deliver, number) for deliver, numbers in lists for number in without(numbers, own)]
        # Reports lose the order of signals that came together. One that followed SIGCONT could meet a new stop.
        deliveries.sort(key=lambda delivery: delivery[1] in JOB_CONTROL)
        for index, (deliver, number) in enumerate(deliveries):
            if (deliver, number) in deliveries[:index]:
                time.sleep(REPEAT_SECONDS)
            deliver(number)

    def _take_from_caller(self) -> tuple[list[int], list[int]]:
        """The signals for the caller's group, and those for the stand-in alone.

        One sent to the group between the two questions looks like the second kind, so it waits for the next call.
        """
        to_group, earlier = self._outer.take_signals(), self._unsettled
        self._stand_in.expect(*without(to_group, earlier))
        self._unsettled = without(self._stand_in.take_signals(), merging(to_group))
        return to_group, without(earlier, to_group)

    def _take_own(self) -> list[int]:
        numbers = read_reports(self._own)
        if signal.SIGCHLD in numbers:
            signal.raise_signal(signal.SIGCHLD)  # for the next step
        return [number for number in numbers if number not in self._foreground.own_signals]

    def _pass_inwards(self, number: int) -> None:
        if self._inner is None:
            return
        if number in WANTS_TERMINAL and self._foreground.give_to_caller():
            self._outer.send(signal.SIGCONT)
        elif not self._foreground.deliver(number):
            self._inner.send(number)

    def _pass_outwards(self, number: int) -> None:
        assert self._inner
        if number in WANTS_TERMINAL and self._foreground.give_to_command():
            self._inner.send(signal.SIGCONT)
        elif number != signal.SIGWINCH and self.status is None:
            if number == signal.SIGTSTP:
                self._foreground.before_stop()
            self._outer.send(number)

    def _pass_to_command(self, number: int) -> None:
        if number == COULD_NOT_STOP:
            if self._stopped_by in WANTS_TERMINAL:
                self._foreground.force()  # or it would stop again at once, for ever
            if self._inner:
                self._inner.send(signal.SIGCONT)
        elif self.status is None:
            if number == signal.SIGCONT:
                self._foreground.follow()
            _send(self._command, number)

    def _follow_stop(self) -> None:
        """Have the stand-in stop too, so that the caller sees it."""
        time.sleep(SAME_SIGNAL_SECONDS)
        self._pass_on([])
        self._reap()
        if not self._stopped_by:
            return
        self._stop_followed = True
        self._foreground.before_stop()
        # After SIGSTOP to the caller's group, the stand-in is stopped already.
        if not (self._outer.witness and self._outer.witness.stopped):
            self._stand_in.tell("stop", self._stopped_by)

    def _wake_stand_in(self) -> None:
        """Again and again, since it may not have read its order to stop yet."""
        while self._stand_in.ask("sync") is None and self._stand_in.is_open:
            if not self._stand_in.has_answered(SAME_SIGNAL_SECONDS):
                self._stand_in.expect(signal.SIGCONT)
                _send(self._stand_in_pid, signal.SIGCONT)


def _send(target: int, number: int) -> None:
    with suppress(OSError):  # it has just exited, or now runs as another user
        os.kill(target, number)
