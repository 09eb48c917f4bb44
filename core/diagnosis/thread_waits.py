"""From what each thread of a process is blocked in to one finding for the process."""

from __future__ import annotations

import os
import signal
import time
from functools import partial

from ..processes.tree import Member, Tree
from ..system.identity import LINUX
from ..system.values import Blind, Wait
from . import futex_waits
from .descriptor_waits import DescriptorWaits
from .findings import Rank, WaitFinding, finding_about
from .peers import Peers

ON_DESCRIPTORS = ("pipe_read", "pipe_write", "stream", "poll", "epoll")
ENDING_SIGNALS = (signal.SIGALRM, signal.SIGTERM, signal.SIGHUP, signal.SIGUSR1, signal.SIGUSR2)
POLLING_WAKES = 2
RECENT_SAMPLES = 8


class ThreadWaits:
    def __init__(self, tree: Tree, peers: Peers, member: Member, prompt: str | None, has_children: bool) -> None:
        self._tree, self._peers, self._member = tree, peers, member
        self._prompt, self._has_children = prompt, has_children
        self._finding = partial(finding_about, member)

    def explain(self) -> WaitFinding:
        facts = self._member.stat
        if facts.state == "stopped":
            return self._stopped()
        try:
            waits = self._tree.system.waits(self._member.pid)
            self._note_runs(waits)
            descriptors = DescriptorWaits(self._tree, self._peers, self._member, self._prompt, self._has_children)
            # A thousand pool threads in the same wait are explained once.
            distinct = {wait._replace(thread=0, name="", runs=0): wait for wait in reversed(waits)}.values()
            found = [one.but(thread=wait.thread) for wait in distinct if (one := self._thread(wait, descriptors))]
        except Blind as blind:
            if facts.state == "disk":
                return self._finding(Rank.DISK, "disk", "waits for the disk")
            reason = str(blind).removeprefix(f"{facts.name}: ")
            rank = Rank.CHILD if self._has_children else Rank.UNREADABLE
            step = f"Ask as root: sudo headway why {self._member.pid}" if LINUX and os.geteuid() else None
            return self._finding(rank, "unknown", f"waits for something that cannot be seen ({reason})", next_step=step)
        found += filter(None, (futex_waits.mutex_wait(self._member, waits), self._among_threads(waits)))
        if any(one.cause == "network" for one in found):
            # A client keeps a thread that forwards whatever is typed.
            found = [one for one in found if one.cause != "input" or one.thread == self._member.pid]
        unknown = self._finding(Rank.UNKNOWN, "unknown", "waits for something that the kernel does not name")
        best = min(found, key=lambda finding: finding.rank, default=unknown)
        if best.rank == Rank.POLLING:
            best = descriptors.unanswered() or best
        if best.rank in (Rank.POLLING, Rank.SLEEPING) and (waits[0].kind, waits[0].timed) == ("futex", False):
            best = best.but(wakers=tuple(wait.thread for wait in waits if wait.timed or wait.kind != "futex"))
        for_workers = self._has_children and waits[:1] and waits[0].kind == "futex" and not waits[0].timed
        # A handler can end a wait: an alarm's ends any, and a program that waits only for itself may wait for a signal.
        is_own = best.holder == self._member.pid or (best.cause == "threads" and best.rank != Rank.LOCK)
        may_end = facts.catches(*(ENDING_SIGNALS if is_own else [signal.SIGALRM]))
        is_sure, is_endless = best.is_sure and len(waits) == 1 and not may_end, best.is_endless and not may_end
        return best.but(is_sure=is_sure, is_endless=is_endless, for_workers=bool(for_workers))

    def _stopped(self) -> WaitFinding:
        facts, finding = self._member.stat, partial(self._finding, Rank.STOPPED, "stopped")
        if facts.is_traced:
            return finding("is held by a debugger", next_step="Continue it in the debugger, or detach that.")
        # Whoever stops a whole job, as with Ctrl-Z, knows of it.
        finding = partial(finding, is_endless=any(one.stat.state != "stopped" for one in self._tree.living()))
        if facts.code in (signal.SIGTTIN, signal.SIGTTOU):
            what = f"was stopped by {signal.Signals(facts.code).name} for using its terminal from the background"
            step = "Continued, it would stop again. Run it in the foreground, as timeout --foreground does."
            return finding(what, next_step=step)
        if facts.terminal and not facts.foreground:
            step = f"Continue it with fg or, if it leaves the terminal alone: kill -CONT {self._member.pid}"
            return finding("is stopped by a signal, in the background of its terminal", next_step=step)
        return finding("is stopped by a signal")

    def _thread(self, wait: Wait, descriptors: DescriptorWaits) -> WaitFinding | None:
        if wait.kind in ON_DESCRIPTORS and (finding := descriptors.explain(wait)):
            return finding
        if wait.kind == "running":
            return self._finding(Rank.RUNNING, "working", "is running")
        if wait.kind == "disk":
            return self._finding(Rank.DISK, "disk", "waits for a disk or a network mount")
        if wait.kind == "lock":
            name, holder = self._peers.lock(self._member, wait.fd)
            held = f"held by {self._peers.describe(holder)}" if holder else "whose holder cannot be seen"
            step = "It holds the lock itself: take it only once." if holder == self._member.pid else None
            what = f"waits for a lock on {name or 'a file'}, {held}"
            return self._finding(Rank.LOCK, "lock", what, holder, next_step=step, is_sure=True)
        if wait.kind == "fifo":
            what, step = "waits for someone to open the other end of a named pipe", "Start what should open that end."
            return self._finding(Rank.FULL_PIPE, "pipe", what, next_step=step)
        if wait.kind == "sleep":
            return self._asleep([wait])
        if wait.kind in ("child", "signal", "poll", "epoll") and self._has_children:
            return self._finding(Rank.CHILD, "idle", "waits for its children", is_sure=wait.kind == "child")
        if wait.kind in ("poll", "epoll") and (wait.timed or self._wakes_often([wait])):
            return self._asleep([wait])
        if wait.kind in ("signal", "poll", "epoll"):
            what = "waits for an event, with no timer and no connection that could bring one"
            return self._finding(Rank.IDLE, "idle", what if wait.timed is False else "waits for an event")
        return None

    def _among_threads(self, waits: list[Wait]) -> WaitFinding | None:
        if not waits or waits[0].kind != "futex":
            return None
        threads = futex_waits.own_threads(self._tree.system, self._member, waits)
        if not (own := [wait for wait in threads if wait.kind == "futex"]):
            return None
        if self._has_children:
            return self._finding(Rank.CHILD, "idle", "waits for its children")
        timed = [wait for wait in own if wait.timed]
        if timed and self._retries_a_monitor():
            what = "has threads that are blocked on monitors, as in a deadlock"
            return self._finding(Rank.DEADLOCK, "threads", what)
        if timed or self._wakes_often(own):
            return self._asleep(own).but(thread=(timed or own)[0].thread)
        return futex_waits.stuck_threads(self._member, waits, own, is_alone=len(self._tree.living()) == 1)

    def _retries_a_monitor(self) -> bool:
        """In a JVM, a thread that is blocked on a monitor wakes every second to try it, and so looks like a poll."""
        member = self._member
        if member.stat.threads < 8 or (count := self._tree.system.futile_wakes(member.pid)) is None:
            return False
        known, rose_at = member.futile_wakes or (count, 0.0)
        member.futile_wakes = (count, time.monotonic() if count > known else rose_at)
        return time.monotonic() - member.futile_wakes[1] < 2.5

    def _note_runs(self, waits: list[Wait]) -> None:
        member, before = self._member, self._member.threads
        member.threads = {}
        for wait in waits:
            runs, woke = before.get(wait.thread, (wait.runs, None))
            member.threads[wait.thread] = (wait.runs, woke if runs == wait.runs else member.age)

    def _asleep(self, waits: list[Wait]) -> WaitFinding:
        if self._wakes_often(waits):
            return self._finding(Rank.POLLING, "polling", "wakes, finds nothing to do and sleeps again")
        if all(wait.kind == "epoll" for wait in waits):
            step = "Check what should wake it, or whether so long a timer is meant."
            return self._finding(
                Rank.SLEEPING, "sleeping", "sleeps until an event comes or a timer ends", next_step=step
            )
        return self._finding(Rank.SLEEPING, "sleeping", "sleeps")

    def _wakes_often(self, waits: list[Wait]) -> bool:
        """Lately and steadily; a process that worked and then went to sleep for good does not poll."""
        member, history = self._member, self._member.run_history()
        woke = [member.threads[wait.thread][1] for wait in waits]
        if member.stat.threads > 1 and not any(age is not None and member.age - age < RECENT_SAMPLES for age in woke):
            return False  # it is only other threads that wake, such as a runtime's housekeeping
        if history.endswith("111"):
            return True
        bursts, active = ("0" + history).count("01"), len(history.rstrip("0"))
        quiet = len(history) - active
        # The pause since the last burst is no longer than about two of its usual rounds.
        return bursts >= POLLING_WAKES and quiet <= 2 * active / bursts + 1
