"""Any system, through psutil: process trees and CPU. All else is blind. `linux` overrides each of these."""

from __future__ import annotations

import os
import sys
import threading
import time
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from typing import Any, NoReturn, TypeVar

from .identity import steady_create_time
from .values import Blind, Io, Lock, OpenFile, Socket, Stat, Wait

T = TypeVar("T")
ORPHANS_SECONDS = 1.0
_STATES = {
    "running": "running",
    "stopped": "stopped",
    "tracing-stop": "stopped",
    "disk-sleep": "disk",
    "zombie": "exited",
    "dead": "exited",
}


class System:
    """Tables of the whole machine are read at most once between calls of `new_pass`."""

    exact_cpu = False  # whether `cpu` moves whenever a process runs at all, and not only in whole ticks
    counts_reaped_cpu = sys.platform != "darwin"  # whether `Stat.children_cpu` is known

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
        return _ask(pid, lambda process: sum(process.cpu_times()[:2]), denied=0.0)

    def stat(self, pid: int) -> Stat | None:
        def read(process: Any) -> Stat:
            facts = process.as_dict(["ppid", "name", "status", "num_threads", "cpu_times", "memory_info"])
            exited = _STATES.get(facts["status"]) == "exited"
            return Stat(
                parent=facts["ppid"] or 0,
                name=facts["name"] or "?",
                state=_STATES.get(facts["status"], "sleeping"),
                started=round((_ask(pid, lambda _: steady_create_time(pid)) or 0) * 100),
                threads=facts["num_threads"] or 1,
                children_cpu=sum(facts["cpu_times"][2:4]) if facts["cpu_times"] else 0.0,
                memory_bytes=facts["memory_info"].rss if facts["memory_info"] else 0,
                group=_id_of(os.getpgid, pid),
                session=_id_of(os.getsid, pid),
                blind=None if facts["cpu_times"] or exited else "its CPU time cannot be read; it is another user's",
            )

        return _ask(pid, read)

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
        import psutil

        return psutil.pids()

    def command(self, pid: int) -> list[str]:
        return _ask(pid, lambda process: process.cmdline()) or []

    def signal(self, pid: int, started: int, number: int) -> None:
        """Signal that very process, if it still exists. Raises PermissionError."""
        if (stat := self.stat(pid)) and stat.started == started:
            with suppress(ProcessLookupError):
                os.kill(pid, number)

    def writer_of(self, path: str) -> int | None:
        """A process that has the file open for writing."""
        for pid in self.pids():
            files = _ask(pid, lambda process: process.open_files()) or ()
            modes = {getattr(file, "mode", None) for file in files if file.path == path}
            if modes - {"r", None} or (None in modes and _lsof_shows_writing(pid, path)):
                return pid
        return None

    def still_refers(self, pid: int, fd: int, target: str) -> bool:
        try:
            return os.readlink(self.path_of(pid, fd)) == target
        except OSError:
            return False

    def runnable(self, pid: int) -> dict[int, int]:
        """For each thread that wants the CPU, how often it has gone to sleep."""
        return {}

    def is_asleep(self, pid: int) -> bool:
        """Whether the process is in a plain timed sleep."""
        return False

    def is_raw_terminal(self, device: int) -> bool:
        return False

    def io(self, pid: int, *, own: bool = False) -> Io:
        """With `own`, the main thread's alone; otherwise that of all threads and of the children that it reaped."""
        _linux_only()

    def written_by_reaped(self, pid: int) -> int:
        """The bytes written by the children that the process has reaped, and by its threads that have ended."""
        _linux_only()

    def descriptors(self, pid: int) -> dict[int, str]:
        """What each descriptor refers to: a path, "pipe:[N]", "socket:[N]" or "anon_inode:..."."""
        _linux_only()

    def open_file(self, pid: int, fd: int) -> OpenFile | None:
        _linux_only()

    def path_of(self, pid: int, fd: int | None) -> str:
        """A path by which to reach that open file, even if deleted; without `fd`, the working folder."""
        _linux_only()

    def holders(self, target: str) -> list[tuple[int, int]]:
        """The (pid, fd) pairs, on the whole machine, that refer to `target`."""
        _linux_only()

    def sockets(self, family: str) -> dict[int, Socket]:
        """By inode."""
        _linux_only()

    def shares_network(self, pid: int) -> bool:
        return True

    def waits(self, pid: int) -> list[Wait]:
        """Main thread first."""
        _linux_only()

    def locks(self) -> list[Lock]:
        _linux_only()

    def _children_of_all(self) -> dict[int, list[int]]:
        children = defaultdict(list)
        for pid in self.pids():
            if (parent := self._parent(pid)) is not None and parent != pid:
                children[parent].append(pid)
        return children

    def _parent(self, pid: int) -> int | None:
        return _ask(pid, lambda process: process.ppid())


def _ask(pid: int, question: Callable[[Any], T], denied: T | None = None) -> T | None:
    import psutil

    try:
        return question(psutil.Process(pid))
    except psutil.AccessDenied:
        return denied
    except psutil.Error:
        return None


def _id_of(ask: Callable[[int], int], pid: int) -> int:
    try:
        return ask(pid)
    except OSError:
        return 0


def _lsof_shows_writing(pid: int, path: str) -> bool:
    """Off Linux, psutil does not say how a file was opened. Without lsof, an item's being stable has to do."""
    import shutil
    import subprocess

    command = [shutil.which("lsof") or "/usr/sbin/lsof", "-w", "-Fa", "-a", "-p", str(pid), "--", path]
    try:
        listed = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, timeout=2, check=False)
    except (OSError, subprocess.TimeoutExpired):
        return False
    return not {b"aw", b"au"}.isdisjoint(listed.stdout.split())


def _linux_only() -> NoReturn:
    raise Blind("this needs Linux's /proc")


def this_system() -> System:
    if sys.platform != "linux":
        return System()
    from .linux import Linux

    return Linux()
