"""One reason why one process waits, and which of several reasons explains the job."""

from __future__ import annotations

from dataclasses import dataclass
from enum import IntEnum, auto
from typing import NamedTuple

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
    INNER_PIPE = auto()  # fed by a member, whose own wait says more
    INNER_LOCK = auto()
    IDLE = auto()
    UNKNOWN = auto()
    CHILD = auto()


NEXT_STEPS = {
    "input": "Answer it in its terminal, or run it so that it does not ask.",
    "lock": "Look at the holder: headway why {holder}",
    "network": "Check the other end and the connection to it.",
    "pipe": "Look at the other end of the pipe: headway why {holder}",
    "threads": "Take a dump of its threads; a deadlock does not end by itself.",
    "stopped": "Continue it with fg, or: kill -CONT {pid}",
    "sleeping": "Check whether so long a sleep is meant.",
    "polling": "Check that what it polls for can still happen.",
    "listening": "A server does not exit by itself; if it is up, disarm the job.",
    "disk": "Check the disk or network mount that it uses.",
    "working": "Give it time, unless it has been like this for too long.",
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
    summary: str
    holder: int | None = None
    next_step: str | None = None  # where the cause's usual one is not the best
    flow: Flow | None = None

    def diagnosis(self) -> Diagnosis:
        step = self.next_step or NEXT_STEPS[self.cause]
        if self.holder is None and "{holder}" in step:
            step = "Find the process at the other end; it may be another user's, or in another container."
        return Diagnosis(
            cause=self.cause,
            summary=self.summary,
            pid=self.pid,
            holder_pid=self.holder,
            next_step=step.format(pid=self.pid, holder=self.holder),
        )


def finding_about(member: Member, rank: Rank, cause: str, what: str, holder: int | None = None) -> WaitFinding:
    """`what` completes a sentence that begins with the process."""
    return WaitFinding(rank, cause, member.pid, f"{member} {what}.", holder)
