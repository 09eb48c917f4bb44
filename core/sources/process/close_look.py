"""Looks between samples for commands and connections that last only milliseconds.

It is kept for a job that wakes but shows nothing. A thread reads the CPU clocks of the processes that woke, and looks
at one only when its clock has moved. Its looks and its CPU time in a threshold are fixed, so a long one costs no more.
"""

from __future__ import annotations

import threading
import time
from collections import deque
from contextlib import suppress

from ...judge.measurements import BriefConnection, Measurement
from ...processes.tree import Member, Tree
from ...system.values import Blind
from ..base import Sampling
from .brief_connections import TICK_SECONDS, Span, servers_met
from .polling import started

LOOKS_A_THRESHOLD = 6000
CPU_SECONDS_A_THRESHOLD = 0.4
MOST_SHARE = 0.1  # of a core
MOST_DESCRIPTORS = 64  # of a process whose new sockets are looked for
SHORTEST_STEP = 0.0007
ANSWER_SECONDS = 0.0003  # a connection that is refused is over sooner
MOST_MEMBERS = 6
REMEMBERED_WAKES = 6
_threads = threading.BoundedSemaphore(64)


class CloseLook:
    def __init__(self, tree: Tree) -> None:
        self._tree = tree
        self._found: deque[Measurement] = deque(maxlen=64)
        self._members: list[Member] = []
        self._until = self._step = self._share = 0.0
        self._thread: threading.Thread | None = None
        self._awake: dict[int, deque[Span]] = {}  # by process
        self._last_closing = 0.0
        self.server: str | None = None  # the last that it made brief connections to

    def keep_up(self, sampling: Sampling, driver: Member | None) -> None:
        """Go on, or begin, for long enough to see a job that wakes only a few times in a threshold."""
        woke = [member for member in self._tree.members.values() if member.wakes and member.age]
        self._members = sorted(woke, key=lambda one: (one is not driver, not one.used))[:MOST_MEMBERS]
        self._step = max(SHORTEST_STEP, sampling.job.window_seconds / LOOKS_A_THRESHOLD)
        self._share = min(MOST_SHARE, CPU_SECONDS_A_THRESHOLD / sampling.job.window_seconds)
        self._until = time.monotonic() + sampling.job.window_seconds / 2
        if self._members and not (self._thread and self._thread.is_alive()):
            self._thread = threading.Thread(target=self._look, daemon=True)
            self._thread.start()

    @property
    def is_on(self) -> bool:
        return time.monotonic() < self._until

    def stop(self) -> None:
        self._until = 0.0

    def take(self) -> list[Measurement]:
        return [self._found.popleft() for _ in range(len(self._found))] if self._found else []

    def ended_connections(self) -> list[Measurement]:
        for member in self._members if self.is_on else ():
            awake = list(self._awake.get(member.pid, ()))
            if not awake or awake[-1][1] <= self._last_closing or not self._tree.system.shares_network(member.pid):
                continue
            with suppress(OSError):
                for server, at in servers_met(self._tree.system.closings(), awake).items():
                    if at > self._last_closing + TICK_SECONDS:
                        self._last_closing, self.server = at, server
                        return [BriefConnection(who=str(member), connection=0)]
        return []

    def _look(self) -> None:
        system, clocks = self._tree.system, {}
        children: dict[int, Member | None] = {}  # with its parent, until it has become a command
        sockets: dict[int, set[int]] = {}
        if not _threads.acquire(blocking=False):
            return
        try:
            self._awake, began = {}, (looked_at := time.monotonic())
            while (now := time.monotonic()) < self._until:
                for member in self._members:
                    if clocks.get(member.pid) != (cpu := system.cpu(member.pid)):
                        if member.pid in clocks:
                            self._note_wake(member.pid, looked_at)
                        clocks[member.pid] = cpu
                        new = [pid for pid in system.children(member.pid, 1)[-8:] if pid not in children]
                        children |= dict.fromkeys(new, member)
                        with suppress(Blind, OSError):
                            self._note_sockets(member, sockets)
                self._note_commands(children)
                looked_at = now
                overspent = (time.thread_time() - CPU_SECONDS_A_THRESHOLD / 20) / self._share - (now - began)
                time.sleep(max(self._step, overspent))
        finally:
            _threads.release()

    def _note_wake(self, pid: int, since: float) -> None:
        spans = self._awake.setdefault(pid, deque(maxlen=REMEMBERED_WAKES))
        if spans and since <= spans[-1][1] + 2 * TICK_SECONDS:
            spans[-1] = (spans[-1][0], time.monotonic())
        else:
            spans.append((since, time.monotonic()))

    def _note_commands(self, children: dict[int, Member | None]) -> None:
        for pid, parent in list(children.items()):
            if parent is None or pid in self._tree.members:
                continue
            if (command := self._tree.system.command(pid)) and command != parent.command:
                self._found.append(started(pid, command))
                children[pid] = None
            elif self._tree.system.cpu(pid) is None:
                del children[pid]
        for pid in list(children)[:-64]:
            del children[pid]

    def _note_sockets(self, member: Member, known: dict[int, set[int]]) -> None:
        system, before = self._tree.system, known.get(member.pid)
        if len(member.descriptors(system)) > MOST_DESCRIPTORS:
            return
        now = {one.inode: fd for fd, one in system.descriptors(member.pid).items() if one.kind == "socket"}
        known[member.pid] = set(now)
        for inode in now.keys() - before if before is not None else ():
            if system.is_tcp(member.pid, now[inode]):
                time.sleep(ANSWER_SECONDS)
                if (target := system.descriptor(member.pid, now[inode])) and target.inode == inode:
                    self._found.append(BriefConnection(who=str(member), connection=inode))
                    return
