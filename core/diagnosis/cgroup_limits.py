"""What a cgroup does to a process. Frozen looks like asleep, throttled like running, and squeezed like a disk."""

from __future__ import annotations

from ..system.interface import System
from ..system.values import Limits
from .findings import Rank, WaitFinding

RECENT_SECONDS = 10.0


class CgroupLimits:
    def __init__(self, system: System) -> None:
        self._system = system
        self._kills_at_first: int | None = None
        self._last: tuple[int, Limits] | None = None
        self._throttled_at = self._squeezed_at = float("-inf")

    def begin(self, pid: int) -> None:
        if self._kills_at_first is None:
            self._kills_at_first = self._system.limits(pid).killed

    def amend(self, found: WaitFinding, root: int, mono: float) -> WaitFinding:
        """A short-lived process's group is read through `root`, as two readings tell whether a count rises."""
        now = self._system.limits(root)
        if self._last and self._last[0] == root:
            self._throttled_at = mono if now.throttled > self._last[1].throttled else self._throttled_at
            self._squeezed_at = mono if now.squeezed > self._last[1].squeezed else self._squeezed_at
        self._last = (root, now)
        if now.frozen or (found.pid != root and self._system.limits(found.pid).frozen):
            step = "Thaw it, as with docker unpause or systemctl thaw; a signal does not."
            return WaitFinding(Rank.STOPPED, "stopped", found.pid, found.who, "is frozen by its cgroup", None, step)
        if mono - self._squeezed_at < RECENT_SECONDS and found.cause in ("working", "disk", "unknown"):
            what = "is short of memory, and its cgroup slows it down"
            return found.but(cause="working", what=what, next_step="Raise its limit, memory.high, or have it use less.")
        if mono - self._throttled_at < RECENT_SECONDS and found.cause == "working":
            return found.noting("Its cgroup's CPU quota keeps it throttled.", next_step="Raise that quota, or wait.")
        if now.killed > (self._kills_at_first or 0) and self._kills_at_first is not None and found.cause != "working":
            note = "A process in its cgroup was killed for want of memory."
            return found.noting(note, next_step="Give it more memory, or fewer workers, and start it again.")
        return found
