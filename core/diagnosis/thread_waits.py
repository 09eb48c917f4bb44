"""From what each thread of a process is blocked in to one finding for the process."""

from __future__ import annotations

from dataclasses import replace
from functools import partial

from ..processes.tree import Member, Tree
from ..system.values import Blind, Wait
from .descriptor_waits import DescriptorWaits
from .findings import Rank, WaitFinding, finding_about
from .peers import Peers

ON_DESCRIPTORS = ("pipe_read", "pipe_write", "stream", "poll", "epoll")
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
            return self._finding(Rank.STOPPED, "stopped", "is stopped by a signal")
        try:
            waits = self._tree.system.waits(self._member.pid)
            self._note_runs(waits)
            descriptors = DescriptorWaits(self._tree, self._peers, self._member, self._prompt, self._has_children)
            # A thousand pool threads in the same wait are explained once.
            distinct = {wait._replace(thread=0, name="", runs=0): wait for wait in reversed(waits)}.values()
            found = [one for wait in distinct if (one := self._thread(wait, descriptors))]
        except Blind as blind:
            if facts.state == "disk":
                return self._finding(Rank.DISK, "disk", "waits for the disk")
            reason = str(blind).removeprefix(f"{facts.name}: ")
            rank = Rank.CHILD if self._has_children else Rank.UNREADABLE
            return self._finding(rank, "unknown", f"waits for something that cannot be seen ({reason})")
        if locked := self._among_threads(waits):
            found.append(locked)
        unknown = self._finding(Rank.UNKNOWN, "unknown", "waits for something that the kernel does not name")
        return min(found, key=lambda finding: finding.rank, default=unknown)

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
            found = self._finding(Rank.LOCK, "lock", f"waits for a lock on {name or 'a file'}, {held}", holder)
            is_stopped = holder and (facts := self._tree.system.stat(holder)) and facts.state == "stopped"
            return replace(found, next_step="Resume the holder: kill -CONT {holder}") if is_stopped else found
        if wait.kind == "fifo":
            return self._finding(Rank.FULL_PIPE, "pipe", "waits for someone to open the other end of a named pipe")
        if wait.kind == "sleep":
            return self._asleep([wait])
        if wait.kind in ("child", "signal", "poll", "epoll") and self._has_children:
            return self._finding(Rank.CHILD, "idle", "waits for its children")
        if wait.kind in ("poll", "epoll") and (wait.timed or self._wakes_often([wait])):
            return self._asleep([wait])
        if wait.kind in ("signal", "poll", "epoll"):
            return self._finding(Rank.IDLE, "idle", "waits for an event, with nothing to do")
        return None

    def _among_threads(self, waits: list[Wait]) -> WaitFinding | None:
        """Futex waits, which only mean something taken together."""
        # Runtimes give their housekeeping threads names of their own; those say nothing about the program.
        own = [wait for wait in waits if wait.kind == "futex" and wait.name == self._member.stat.name]
        if not own or waits[0].kind != "futex":
            return None
        if self._has_children:
            return self._finding(Rank.CHILD, "idle", "waits for its children")
        if any(wait.timed for wait in own) or self._wakes_often(own):
            return self._asleep(own)
        stuck = [wait for wait in waits if wait.kind == "futex" and not wait.timed]
        busy_with_events = any(wait.kind in ("epoll", "poll") for wait in waits)
        others = [wait for wait in waits if wait.kind != "futex"]
        if busy_with_events or (others and len(stuck) < 2):
            return None  # it joins a thread, whose own wait is the reason
        alone = len(self._tree.living()) == 1 or len(stuck) > 1
        several = f"has {len(stuck)} threads that wait for each other"
        count = several if len(stuck) > 1 else "waits for a lock or condition"
        return self._finding(
            Rank.DEADLOCK if alone else Rank.INNER_LOCK, "threads", f"{count}, with no timeout in sight"
        )

    def _note_runs(self, waits: list[Wait]) -> None:
        member, before = self._member, self._member.threads
        member.threads = {}
        for wait in waits:
            runs, woke = before.get(wait.thread, (wait.runs, None))
            member.threads[wait.thread] = (wait.runs, woke if runs == wait.runs else member.age)

    def _asleep(self, waits: list[Wait]) -> WaitFinding:
        if self._wakes_often(waits):
            return self._finding(Rank.POLLING, "polling", "wakes, finds nothing to do and sleeps again")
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
