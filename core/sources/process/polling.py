"""The commands that a job starts, and whether it sleeps between them."""

from __future__ import annotations

import os
from collections import deque
from collections.abc import Iterable, Iterator

from ...base.lru import remember
from ...judge.effort import INCIDENTAL
from ...judge.measurements import Measurement, Started
from ...processes.tree import Member, Tree
from ..base import Sampling

REMEMBERED_COMMANDS = 512
SLEEPING_SHARE = 0.2


def started(pid: int, command: list[str]) -> Started:
    """Only the program is ever quoted. A process that sets its title has its arguments in the first word too."""
    first, _, rest = command[0].partition(" ")
    return Started(pid=pid, program=os.path.basename(first), arguments=" ".join([rest, *command[1:]])[-1000:])


class Loop:
    def __init__(self, tree: Tree) -> None:
        self._tree = tree
        self._met: dict[int | str, None] = {}  # PIDs and programs
        self._asleep: deque[bool] = deque(maxlen=24)
        self._turned_at: deque[float] = deque(maxlen=2)
        self.repeated: str | None = None  # the program last run again
        self.arguments = ""  # of that run; never quoted
        self.driver: Member | None = None

    def update(self, sampling: Sampling, spotted: Iterable[Measurement]) -> Iterator[Measurement]:
        """What `spotted` holds and the commands that are new in the tree, with each command once."""
        fresh = [member for member in self._tree.moved if member.age == 0][:64]
        sleepers = self._note_turn(sampling, fresh)
        commands = (one for one in fresh if one not in sleepers and not self._is_fork(one))
        for one in (*spotted, *(started(member.pid, member.command) for member in commands)):
            if isinstance(one, Started):
                if one.pid in self._met:
                    continue
                if one.program in self._met and one.program not in INCIDENTAL:
                    self.repeated, self.arguments = one.program, one.arguments
                for key in (one.pid, one.program):
                    remember(self._met, key, None, REMEMBERED_COMMANDS)
            yield one

    def is_polling(self, sampling: Sampling) -> bool:
        """Whether commands keep coming and going, with sleeps between them."""
        lately = sampling.now.mono - sampling.job.timeout_seconds
        turning = len(self._turned_at) == 2 and self._turned_at[-1] >= lately
        alive = self.driver is not None and self.driver.pid in self._tree.members
        return turning and alive and sum(self._asleep) >= SLEEPING_SHARE * len(self._asleep)

    def _note_turn(self, sampling: Sampling, fresh: list[Member]) -> list[Member]:
        """Returns the members that are in a timed sleep."""
        tree, mono = self._tree, sampling.now.mono
        if tree.interval and (fresh or tree.reaped):
            self._turned_at.append(mono)
        elif not self._turned_at and not fresh:
            return []
        sleepers = [member for member in tree.living()[-16:] if member.is_asleep(tree.system)]
        self._asleep.append(bool(sleepers) and all(m.stat.state != "running" for m in tree.living()))
        for member in sleepers:
            # Either a `sleep` that a shell starts anew each time, or a program that sleeps between its commands.
            driver = tree.members.get(member.stat.parent) if member in fresh else member if tree.reaped else None
            if driver and tree.interval:
                self.driver = driver
        if self._turned_at and mono - self._turned_at[-1] > sampling.job.timeout_seconds:
            self._turned_at.clear()
        return sleepers

    def _is_fork(self, member: Member) -> bool:
        parent = self._tree.members.get(member.stat.parent)
        return not member.command or (parent is not None and parent.command == member.command)
