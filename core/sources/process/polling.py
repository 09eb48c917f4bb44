"""The commands that a job starts: new ones are work, and the same one again between sleeps is polling."""

from __future__ import annotations

import os
import threading
import time
from collections import deque

from ...base.lru import remember
from ...processes.tree import Member, Tree
from ...text.tokens import gist
from ..base import Sampling

REMEMBERED_COMMANDS = 512
# A loop may well run one program in two fixed ways, and sampling may catch the second one late.
VARIED_AT = 3
SLEEPING_SHARE = 0.2
SPOTTING_SECONDS = 4.0
SPOTTING_STEP = 0.003
_spotters = threading.BoundedSemaphore(4)


def program_name(command: list[str]) -> str:
    """All that is quoted of a command line. A process that sets its title has its arguments in the first word too."""
    return os.path.basename(command[0].partition(" ")[0])


class Loop:
    def __init__(self, tree: Tree) -> None:
        self._tree = tree
        self._commands: dict[str, None] = {}
        self._variants: dict[str, int] = {}
        self._met: dict[int, None] = {}
        self._asleep: deque[bool] = deque(maxlen=24)
        self._spotted: deque[tuple[int, list[str]]] = deque(maxlen=256)
        self._spot_after = 0.0
        self._turned_at: deque[float] = deque(maxlen=2)
        self._repeated_at: float | None = None
        self.repeats: set[int] = set()  # members that are a command run again, or the loop that runs it
        self.repeated: str | None = None  # the program last run again
        self.driver: Member | None = None
        self.new_command: list[str] | None = None  # in this sample

    def update(self, sampling: Sampling) -> None:
        tree, mono = self._tree, sampling.now.mono
        self.new_command = None
        fresh = [member for member in tree.moved if member.age == 0][:64]
        if tree.interval and (fresh or tree.reaped):
            self._turned_at.append(mono)
        elif not self._turned_at and not fresh:
            return
        sleepers = [member for member in tree.living()[-16:] if tree.system.is_asleep(member.pid)]
        self._asleep.append(bool(sleepers) and all(m.stat.state != "running" for m in tree.living()))
        self.repeats.intersection_update(tree.members)
        for member in sleepers:
            # Either a `sleep` that a shell starts anew each time, or a program that sleeps between its commands.
            driver = tree.members.get(member.stat.parent) if member in fresh else member if tree.reaped else None
            if driver and tree.interval:
                self.driver = driver
        started = [
            (m.pid, m.command) for m in fresh if m not in sleepers and not self._is_fork(m.command, m.stat.parent)
        ]
        while self._spotted:
            started.append(self._spotted.popleft())
        for pid, command in started:
            self._note(pid, command, sampling)
        if self._turned_at and mono - self._turned_at[-1] > sampling.job.timeout_seconds:
            self._turned_at.clear()

    def is_polling(self, sampling: Sampling) -> bool:
        """Whether commands keep coming and going, with sleeps between them."""
        lately = sampling.now.mono - sampling.job.timeout_seconds
        turning = len(self._turned_at) == 2 and self._turned_at[-1] >= lately
        alive = self.driver is not None and self.driver.pid in self._tree.members
        return turning and alive and sum(self._asleep) >= SLEEPING_SHARE * len(self._asleep)

    def is_repeating(self, sampling: Sampling) -> bool:
        lately = sampling.now.mono - 2 * sampling.job.timeout_seconds
        return self._repeated_at is not None and (self._repeated_at >= lately or sampling.job.state == "stalled")

    def look_closely(self, sampling: Sampling) -> None:
        """Commands between sleeps live for milliseconds, so for a moment they are looked for much more often."""
        if self.driver and sampling.now.mono >= self._spot_after and _spotters.acquire(blocking=False):
            self._spot_after = sampling.now.mono + max(SPOTTING_SECONDS, sampling.job.timeout_seconds / 2)
            threading.Thread(target=self._spot, args=(self.driver,), daemon=True).start()

    def _spot(self, driver: Member) -> None:
        system, until = self._tree.system, time.monotonic() + SPOTTING_SECONDS
        pending: dict[int, list[str]] = {}
        done = {pid for pid, member in self._tree.members.items() if member.age}
        try:
            while time.monotonic() < until and driver.pid in self._tree.members:
                present = system.children(driver.pid, 1)[-8:]
                for pid in set(present) - done:
                    if system.is_asleep(pid):
                        done.add(pid)
                        pending.pop(pid, None)
                    elif (command := system.command(pid)) and command != driver.command:
                        pending[pid] = command
                # Handed over once it has gone, by when it is clear that it was not the sleep itself.
                for pid in set(pending) - set(present):
                    self._spotted.append((pid, pending.pop(pid)))
                time.sleep(SPOTTING_STEP)
        finally:
            _spotters.release()

    def _is_fork(self, command: list[str], parent: int) -> bool:
        return not command or (parent in self._tree.members and self._tree.members[parent].command == command)

    def _note(self, pid: int, command: list[str], sampling: Sampling) -> None:
        if pid in self._met:
            return
        remember(self._met, pid, None, REMEMBERED_COMMANDS)
        program, arguments = program_name(command), " ".join([command[0].partition(" ")[2], *command[1:]])[-1000:]
        # Bare numbers are a script's arithmetic or the length of a sleep.
        key = f"{program} {gist(arguments, sampling.now.wall) if any(map(str.isalpha, arguments)) else ''}"
        if key in self._commands:
            self.repeats.add(pid)
            self.repeated, self._repeated_at = program, sampling.now.mono
        else:
            remember(self._variants, program, self._variants.get(program, 0) + 1, REMEMBERED_COMMANDS)
            if self._variants[program] >= VARIED_AT and self._tree.interval:
                self.new_command = command
        remember(self._commands, key, None, REMEMBERED_COMMANDS)
