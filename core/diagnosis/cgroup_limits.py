"""What a cgroup does to a process. Frozen looks like asleep, throttled like running, and squeezed like a disk."""

from __future__ import annotations

from ..system.interface import System
from .findings import Rank, WaitFinding

RECENT_SECONDS = 10.0


class CgroupLimits:
    def __init__(self, system: System, root: int) -> None:
        self._system, self._root = system, root
        self._first = self._last = system.limits(root)
        self._throttled_at = self._squeezed_at = float("-inf")

    def amend(self, found: WaitFinding, mono: float) -> WaitFinding:
        """The counts are read through the root, as it takes two readings to tell whether one rises."""
        root, now = self._root, self._system.limits(self._root)
        self._throttled_at = mono if now.throttled > self._last.throttled else self._throttled_at
        self._squeezed_at = mono if now.squeezed > self._last.squeezed else self._squeezed_at
        self._last = now
        if now.frozen or (found.pid != root and self._system.limits(found.pid).frozen):
            step = "Thaw it, as with docker unpause or systemctl thaw; a signal does not."
            return WaitFinding(Rank.STOPPED, "stopped", found.pid, found.who, "is frozen by its cgroup", None, step)
        if mono - self._squeezed_at < RECENT_SECONDS and found.cause in ("working", "disk", "unknown"):
            what = "is short of memory, and its cgroup slows it down"
            return found.but(cause="working", what=what, next_step="Raise its limit, memory.high, or have it use less.")
        if mono - self._throttled_at < RECENT_SECONDS and found.cause == "working":
            return found.noting("Its cgroup's CPU quota keeps it throttled.", next_step="Raise that quota, or wait.")
        if now.killed > self._first.killed and found.cause in ("threads", "idle", "pipe", "polling"):
            note = "A process in its cgroup was killed for want of memory."
            return found.noting(note, next_step="Give it more memory, or fewer workers, and start it again.")
        return found
