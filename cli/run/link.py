"""The pipes between the relay and a process that reports its signals to it: the stand-in, or a witness.

A report is one byte, the signal's number. An order is one line, and gets one line as its answer. A process handles its
pending signals before it answers, so an answer proves that every signal sent before the order has been reported.
"""

from __future__ import annotations

# `signal` only wraps this, and its making an enum of each of 60 numbers costs milliseconds.
import _signal  # pyright: ignore[reportMissingImports]
import os
import signal
from _thread import allocate_lock
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress

from .fd_operations import readable

PATIENCE_SECONDS = 1.0
CATCHABLE: set[int] = _signal.valid_signals() - {signal.SIGKILL, signal.SIGSTOP}
_FIRST_QUEUED = getattr(signal, "SIGRTMIN", signal.NSIG)


def new_link() -> tuple[Link, FarEnd]:
    orders, answers, reports = os.pipe(), os.pipe(), os.pipe()
    # The far end keeps a reader of its reports. With none, each would raise SIGPIPE, which would be reported in turn.
    return Link(orders[1], answers[0], reports[0]), FarEnd(orders[0], answers[1], reports[1], os.dup(reports[0]))


def report_signals(fd: int, handler: Callable[..., None] = lambda *_: None, but: Iterable[int] = ()) -> None:
    """Have the number of each signal that can be caught written to `fd`. Those in `but` stay blocked."""
    os.set_blocking(fd, False)
    signal.set_wakeup_fd(fd, warn_on_full_buffer=False)
    for number in CATCHABLE:
        _signal.signal(number, handler)
    _signal.pthread_sigmask(signal.SIG_SETMASK, but)


def block_signals() -> set[int]:
    """Returns those that were blocked before."""
    return _signal.pthread_sigmask(signal.SIG_BLOCK, CATCHABLE)


def read_reports(fd: int) -> list[int]:
    return list(os.read(fd, 65536)) if readable(fd) else []


def without(numbers: list[int], others: list[int]) -> list[int]:
    """Real-time signals are counted off one by one. Copies of another merge, as they do in the kernel."""
    left = [number for number in numbers if number >= _FIRST_QUEUED or number not in others]
    for number in others:
        if number in left:
            left.remove(number)
    return left


def merging(numbers: list[int]) -> list[int]:
    return [number for number in numbers if number < _FIRST_QUEUED]


class Link:
    """The relay's end. Any thread may ask; one alone takes the signals."""

    def __init__(self, orders: int, answers: int, reports: int) -> None:
        self._orders, self._answers, self.reports = orders, answers, reports
        self._lock = allocate_lock()
        self._unanswered = 0
        self._answer = b""
        self._expected: list[int] = []
        self.is_open = True  # until the process has gone

    def close(self) -> None:
        for fd in (self._orders, self._answers, self.reports):
            os.close(fd)

    def tell(self, *words: object) -> None:
        with self._lock:
            self._send(words)

    def ask(self, *words: object) -> str | None:
        """None if the process is stopped, gone or too slow."""
        with self._lock:
            if self._catch_up(0):
                self._send(words)
                if self._catch_up(PATIENCE_SECONDS):
                    return self._answer.decode()
        return None

    def has_answered(self, seconds: float) -> bool:
        with self._lock:
            return self._catch_up(seconds)

    def is_gone(self) -> bool:
        """Unlike `is_open`, this waits for a process that has only just been killed."""
        self.tell("sync")
        self.has_answered(PATIENCE_SECONDS)
        return not self.is_open

    def expect(self, *numbers: int) -> None:
        """Leave these out of the next signals taken, as they are accounted for."""
        self._expected += numbers

    def take_signals(self) -> list[int]:
        complete = self.ask("sync") is not None
        reported = read_reports(self.reports)
        numbers = without(reported, self._expected)
        self._expected = [] if complete else without(self._expected, reported)
        return numbers

    def _send(self, words: Iterable[object]) -> None:
        self._unanswered += 1
        try:
            os.write(self._orders, " ".join(map(str, words)).encode() + b"\n")
        except BrokenPipeError:
            self.is_open = False

    def _catch_up(self, seconds: float) -> bool:
        while self.is_open and self._unanswered and readable(self._answers, seconds=seconds):
            if lines := os.read(self._answers, 4096).splitlines():
                self._unanswered, self._answer = self._unanswered - len(lines), lines[-1]
            else:
                self.is_open = False
        return self.is_open and not self._unanswered


class FarEnd:
    def __init__(self, orders: int, answers: int, reports: int, spare: int) -> None:
        self._orders, self._answers, self.reports, _ = self.fds = orders, answers, reports, spare

    def close(self) -> None:
        for fd in self.fds:
            os.close(fd)

    def orders(self) -> Iterator[list[str]]:
        """Each order's words, until the relay has gone."""
        rest = b""
        while data := os.read(self._orders, 4096):
            *lines, rest = (rest + data).split(b"\n")
            yield from (line.decode().split() for line in lines)

    def answer(self, text: object = "") -> None:
        with suppress(BrokenPipeError):
            os.write(self._answers, f"{text}\n".encode())
