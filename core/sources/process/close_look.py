"""Looks between samples for commands and connections that last only milliseconds.

It is kept for a job that wakes but shows nothing. A thread reads the CPU clocks of the processes that woke, and looks
at one only when its clock has moved. The number of looks in a threshold is fixed, so a long threshold costs no more.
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
from .polling import started

LOOKS_A_THRESHOLD = 6000
SHORTEST_STEP = 0.0007
ANSWER_SECONDS = 0.0003  # a connection that is refused is over sooner
MOST_MEMBERS = 6
_threads = threading.BoundedSemaphore(64)


class CloseLook:
    def __init__(self, tree: Tree) -> None:
        self._tree = tree
        self._found: deque[Measurement] = deque(maxlen=64)
        self._members: list[Member] = []
        self._until = self._step = 0.0
        self._thread: threading.Thread | None = None

    def keep_up(self, sampling: Sampling, driver: Member | None) -> None:
        """Go on, or begin, until shortly after the next sample is due."""
        woke = [member for member in self._tree.members.values() if member.wakes and member.age]
        self._members = sorted(woke, key=lambda one: (one is not driver, not one.used))[:MOST_MEMBERS]
        self._step = max(SHORTEST_STEP, sampling.job.window_seconds / LOOKS_A_THRESHOLD)
        self._until = time.monotonic() + 1.5 * min(sampling.step, sampling.job.window_seconds)
        if self._members and not (self._thread and self._thread.is_alive()):
            self._thread = threading.Thread(target=self._look, daemon=True)
            self._thread.start()

    def stop(self) -> None:
        self._until = 0.0

    def take(self) -> list[Measurement]:
        return [self._found.popleft() for _ in range(len(self._found))] if self._found else []

    def _look(self) -> None:
        system, clocks = self._tree.system, {}
        children: dict[int, Member | None] = {}  # with its parent, until it has become a command
        sockets: dict[int, set[int]] = {}
        if not _threads.acquire(blocking=False):
            return
        try:
            while time.monotonic() < self._until:
                for member in self._members:
                    if clocks.get(member.pid) != (cpu := system.cpu(member.pid)):
                        clocks[member.pid] = cpu
                        new = [pid for pid in system.children(member.pid, 1)[-8:] if pid not in children]
                        children |= dict.fromkeys(new, member)
                        with suppress(Blind, OSError):
                            self._note_sockets(member, sockets)
                self._note_commands(children)
                time.sleep(self._step)
        finally:
            _threads.release()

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
        now = {one.inode: fd for fd, one in system.descriptors(member.pid).items() if one.kind == "socket"}
        known[member.pid] = set(now)
        for inode in now.keys() - before if before is not None else ():
            if system.is_tcp(member.pid, now[inode]):
                time.sleep(ANSWER_SECONDS)
                if (target := system.descriptor(member.pid, now[inode])) and target.inode == inode:
                    self._found.append(BriefConnection(who=str(member), connection=inode))
                    return
