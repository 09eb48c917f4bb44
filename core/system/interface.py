"""What Headway asks of an operating system. What a back end (`linux`, `portable`) does not override is blind."""

from __future__ import annotations

import os
import threading
import time
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from typing import Any, NoReturn, TypeVar

from .values import Blind, Closing, Descriptor, Family, Io, Limits, Lock, OpenFile, Runtime, Socket, Stat, Wait

T = TypeVar("T")
ORPHANS_SECONDS = 1.0


class System:
    """Tables of the whole machine are read at most once between calls of `new_pass`."""

    is_kept_out = False  # Yama lets it read no process's memory or system calls by itself
    exact_cpu = False  # whether `cpu` moves whenever a process runs at all, and not only in whole ticks
    counts_reaped_cpu = True  # whether `Stat.children_cpu` is known

    def __init__(self) -> None:
        self._tables: dict[str, Any] = {}
        self._orphans: dict[int, list[int]] = {}
        self._orphans_at, self._orphans_lock = float("-inf"), threading.Lock()

    def new_pass(self) -> None:
        self._tables = {}

    def table(self, name: str, read: Callable[[], T]) -> T:
        tables = self._tables
        if name not in tables:
            tables[name] = read()
        return tables[name]

    def cpu(self, pid: int) -> float | None:
        """The seconds that the process's own threads have run; None once it is gone."""
        raise NotImplementedError

    def stat(self, pid: int) -> Stat | None:
        raise NotImplementedError

    def children(self, pid: int, threads: int) -> list[int]:
        return self.table("children", self._children_of_all).get(pid, [])

    def orphans_of(self, leader: int) -> list[int]:
        """Those in a process's group or session whose parent is not, as of a moment ago.

        Finding them means reading every process, so jobs that expire one after another share one reading.
        """
        with self._orphans_lock:
            if time.monotonic() - self._orphans_at > ORPHANS_SECONDS:
                everyone = {pid: stat for pid in self.pids() if (stat := self.stat(pid))}
                self._orphans = defaultdict(list)
                for pid, stat in everyone.items():
                    # A shell's pipeline shares a group too, but its commands are no orphans.
                    if stat.parent not in everyone or everyone[stat.parent].session != stat.session:
                        for each in {stat.group, stat.session}:
                            self._orphans[each].append(pid)
                self._orphans_at = time.monotonic()
            return self._orphans.get(leader, [])

    def ancestors(self, pid: int) -> set[int]:
        found: set[int] = set()
        while (parent := self._parent(pid)) and parent not in found:
            found.add(pid := parent)
        return found

    def pids(self) -> list[int]:
        raise NotImplementedError

    def command(self, pid: int) -> list[str]:
        raise NotImplementedError

    def signal(self, pid: int, started: int, number: int) -> None:
        """Signal that very process, if it still exists. Raises PermissionError."""
        if (stat := self.stat(pid)) and stat.started == started:
            with suppress(ProcessLookupError):
                os.kill(pid, number)

    def writer_of(self, path: str) -> int | None:
        """A process that has the file open for writing."""
        raise NotImplementedError

    def descriptor(self, pid: int, fd: int) -> Descriptor | None:
        """None if it is closed, or cannot be read."""
        _linux_only()

    def runnable(self, pid: int) -> dict[int, int]:
        """For each thread that wants the CPU, how often it has gone to sleep."""
        return {}

    def is_asleep(self, pid: int) -> bool:
        """Whether the process is in a plain timed sleep."""
        return False

    def is_raw_terminal(self, device: int) -> bool:
        return False

    def reads_single_keys(self, device: int) -> bool:
        """Unlike `is_raw_terminal`, not at a prompt that only hides what is typed."""
        return False

    def io(self, pid: int, *, own: bool = False) -> Io:
        """With `own`, the main thread's alone; otherwise that of all threads and of the children that it reaped."""
        _linux_only()

    def written_by_reaped(self, pid: int) -> int:
        """The bytes written by the children that the process has reaped, and by its threads that have ended."""
        _linux_only()

    def descriptors(self, pid: int) -> dict[int, Descriptor]:
        _linux_only()

    def open_file(self, pid: int, fd: int) -> OpenFile | None:
        _linux_only()

    def path_of(self, pid: int, fd: int | None) -> str:
        """A path by which to reach that open file, even if deleted; without `fd`, the working folder."""
        _linux_only()

    def holders(self, target: Descriptor) -> list[tuple[int, int]]:
        """The (pid, fd) pairs, on the whole machine, that refer to `target`."""
        _linux_only()

    def sockets(self, family: Family) -> dict[int, Socket]:
        """By inode."""
        _linux_only()

    def socket(self, target: Descriptor) -> Socket | None:
        for family in ("tcp", "unix", "udp") if target.kind == "socket" else ():
            with suppress(Blind):
                if found := self.sockets(family).get(target.inode):
                    return found
        return None

    def closings(self) -> list[Closing]:
        """Of the last half minute. Raises OSError."""
        return []

    def is_tcp(self, pid: int, fd: int) -> bool:
        """Much quicker than `socket`."""
        return False

    def shares_network(self, pid: int) -> bool:
        return True

    def waits(self, pid: int) -> list[Wait]:
        """Main thread first."""
        _linux_only()

    def stacks(self, pids: list[int]) -> dict[int, list[dict[str, Any]]]:
        """Of Python processes; see `py_spy.ThreadDump`. It is slow."""
        _linux_only()

    def runtime(self, pid: int) -> Runtime | None:
        return None

    def names_threads(self, pid: int) -> bool:
        """Whether its runtime gives the program's own threads their names, as CPython does from 3.14."""
        return False

    def futile_wakes(self, pid: int) -> int | None:
        """How often a JVM's threads have woken to find a monitor still taken."""
        return None

    def variable(self, pid: int, name: str) -> str | None:
        """Of the environment that it started with."""
        return None

    def inner_pid(self, pid: int) -> int:
        """As its own PID namespace knows it."""
        return pid

    def limits(self, pid: int) -> Limits:
        return Limits()

    def cgroup_members(self, name: str) -> list[int]:
        _linux_only()

    def own_cgroup(self, pid: int) -> str | None:
        """One that its parent is not in."""
        return None

    def named(self, name: str) -> list[int]:
        """The machine's processes of that name."""
        names = self.table("names", lambda: {pid: stat.name for pid in self.pids() if (stat := self.stat(pid))})
        return [pid for pid, its in names.items() if its == name]

    def locks(self) -> list[Lock]:
        _linux_only()

    def _children_of_all(self) -> dict[int, list[int]]:
        children = defaultdict(list)
        for pid in self.pids():
            if (parent := self._parent(pid)) is not None and parent != pid:
                children[parent].append(pid)
        return children

    def _parent(self, pid: int) -> int | None:
        return stat.parent if (stat := self.stat(pid)) else None


def _linux_only() -> NoReturn:
    raise Blind("this needs Linux's /proc")
