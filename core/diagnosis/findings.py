"""One reason why one process waits, and which of several reasons explains the job."""

from __future__ import annotations

from dataclasses import dataclass, replace
from enum import IntEnum, auto
from typing import Any, NamedTuple

from ..model import Diagnosis
from ..processes.tree import Member


class Rank(IntEnum):
    """The lowest wins: a wait that explains others comes before the waits that it causes."""

    STOPPED = auto()
    LOCK = auto()
    INPUT = auto()
    DISK = auto()
    NETWORK = auto()
    FULL_PIPE = auto()
    DEADLOCK = auto()
    LISTENING = auto()
    FOREIGN_PIPE = auto()  # fed from outside the job, or by something that the job left behind
    RUNNING = auto()
    UNREADABLE = auto()
    POLLING = auto()
    SLEEPING = auto()
    OPEN_INPUT = auto()  # an event loop listens to it, among other things
    INNER_PIPE = auto()  # fed by a member, whose own wait says more
    INNER_LOCK = auto()
    IDLE = auto()
    SPARE_SOCKET = auto()  # a parent's, on which no answer is due
    UNKNOWN = auto()
    CHILD = auto()


NEXT_STEPS = {
    "input": "Answer it in its terminal, or run it so that it does not ask.",
    "lock": "Let the holder finish, or end it: kill {holder}",
    "network": "Check the other end and the connection to it, and give the request a timeout.",
    "pipe": "Have pid {holder} use or close its end of the pipe.",
    "threads": "Find what should have woken it: a lock's release, an event, or a thread's result.",
    "stopped": "Continue it with fg, or: kill -CONT {pid}",
    "sleeping": "Check whether so long a sleep is meant.",
    "polling": "Check that what it polls for can still happen.",
    "listening": "If it should exit, close the server that it has left open; if it should serve, disarm the job.",
    "disk": "Check the disk or network mount that it uses.",
    "working": "If it should have a result by now, see where it loops; otherwise send a heartbeat.",
    "idle": "Check what should wake it.",
    "unknown": "Look at its output, and at what is listed as blind.",
}


class Flow(NamedTuple):
    """Signs that data moves through a pipe or a Unix socket, whose bytes the kernel does not count."""

    thread: int
    runs: int
    read: int = 0


@dataclass(frozen=True)
class WaitFinding:
    rank: Rank
    cause: str
    pid: int
    who: str
    what: str  # completes a sentence that begins with `who`
    holder: int | None = None
    next_step: str | None = None  # where the cause's usual one is not the best; empty for none
    thread: int | None = None
    notes: tuple[str, ...] = ()  # further sentences
    flow: Flow | None = None
    is_sure: bool = False  # nothing but the holder, or its children's exit, can end the wait
    is_endless: bool = False
    for_workers: bool = False  # its main thread waits on a lock or condition, while it has children
    wakers: tuple[int, ...] = ()  # the threads that sleep or poll, while its main thread waits with no timeout
    polled_file: str | None = None
    chain: tuple[int, ...] = ()  # the processes that it waits for in turn

    def but(self, **changes: Any) -> WaitFinding:
        return replace(self, **changes)

    def noting(self, sentence: str, **changes: Any) -> WaitFinding:
        return replace(self, notes=(*self.notes, sentence), **changes)

    @property
    def step(self) -> str:
        if self.next_step is not None:
            return self.next_step
        if self.holder is None and "{holder}" in NEXT_STEPS[self.cause]:
            return "Find the process at the other end; it may be another user's, or in another container."
        return NEXT_STEPS[self.cause].format(pid=self.pid, holder=self.holder)

    def diagnosis(self) -> Diagnosis:
        return Diagnosis(
            cause=self.cause,
            summary=" ".join((f"{self.who} {self.what}.", *self.notes)),
            pid=self.pid,
            holder_pid=self.holder,
            next_step=self.step or None,
            thread=self.thread,
        )


def finding_about(
    member: Member, rank: Rank, cause: str, what: str, holder: int | None = None, **more: Any
) -> WaitFinding:
    return WaitFinding(rank, cause, member.pid, str(member), what, holder, **more)
