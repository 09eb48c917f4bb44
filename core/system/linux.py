"""Linux, through /proc and netlink. It only reads what the kernel shows, and never attaches to a process."""

from __future__ import annotations

import errno
import os
import re
import signal
import termios
import time
from collections import defaultdict
from contextlib import suppress
from itertools import starmap
from typing import Any, cast

from ..base.lru import remember
from . import cgroups, jvm_counters, procfs, threads, yama
from .identity import HIDDEN, read_small, runs_hidden
from .interface import System
from .netlink import read_closings, read_sockets
from .own_process import RELAY_NAME, descriptor_link, first_environment
from .procfs import numbers_in, read_all, read_or_empty
from .threads import MOST_THREADS
from .values import (
    OTHER,
    Blind,
    Closing,
    Descriptor,
    Family,
    Io,
    Limits,
    Lock,
    OpenFile,
    Runtime,
    Socket,
    Stat,
    Wait,
)

MOST_DESCRIPTORS = 1024
RELAY_SECONDS = 1.0
_PTS_MAJOR = 136
_DENIED = "permission denied; it is another user's process, or not dumpable"
_HIDDEN = "/proc hides it (hidepid); it is another user's process, or not dumpable"
_HIDDEN_STAT = Stat(
    parent=0, name="?", state="sleeping", started=HIDDEN, threads=1, children_cpu=0.0, memory_bytes=0, blind=_HIDDEN
)


class Linux(System):
    exact_cpu = counts_reaped_cpu = True

    def __init__(self) -> None:
        super().__init__()
        self._writers: dict[str, tuple[int, int]] = {}
        self._lists_children = os.path.exists(f"/proc/self/task/{os.getpid()}/children")
        self.is_kept_out = yama.keeps_out()

    def cpu(self, pid: int) -> float | None:
        try:
            return time.clock_gettime((~pid << 3) | 2)  # the process's CPU clock, at a fortieth of the cost of `stat`
        except OSError:
            return None

    def stat(self, pid: int) -> Stat | None:
        return procfs.parse_stat(read_or_empty(f"/proc/{pid}/stat")) or (_HIDDEN_STAT if runs_hidden(pid) else None)

    def children(self, pid: int, threads: int) -> list[int]:
        if not self._lists_children:
            return super().children(pid, threads)
        tasks = [pid] if threads == 1 else numbers_in(f"/proc/{pid}/task")
        return [int(child) for task in tasks for child in read_all(f"/proc/{pid}/task/{task}/children").split()]

    def pids(self) -> list[int]:
        return numbers_in("/proc")

    def command(self, pid: int) -> list[str]:
        return read_or_empty(f"/proc/{pid}/cmdline")[:4096].decode(errors="replace").split("\0")[:-1]

    def signal(self, pid: int, started: int, number: int) -> None:
        if self.stat(pid) is _HIDDEN_STAT:
            raise PermissionError(errno.EPERM, _HIDDEN)  # its PID may be another process's by now
        try:
            handle = os.pidfd_open(pid)
        except ProcessLookupError:
            return
        except (OSError, AttributeError):  # a kernel before 5.3, or a sandbox
            super().signal(pid, started, number)
            return
        try:
            # Checked after the handle is taken, so that the PID cannot be reused in between.
            if (stat := self.stat(pid)) and stat.started == started:
                with suppress(ProcessLookupError):
                    signal.pidfd_send_signal(handle, number)
        finally:
            os.close(handle)

    def writer_of(self, path: str) -> int | None:
        # The search reads every process's descriptors, so its answer is kept for as long as it holds.
        known, target = self._writers.pop(path, None), procfs.parse_descriptor(path)
        for pid, fd in [known] if known and self.descriptor(*known) == target else self.holders(target):
            if (file := self.open_file(pid, fd)) and file.writable:
                remember(self._writers, path, (pid, fd), 256)
                return pid
        return None

    def runnable(self, pid: int) -> dict[int, int]:
        found = {}
        for task in numbers_in(f"/proc/{pid}/task")[:MOST_THREADS]:
            status = read_or_empty(f"/proc/{pid}/task/{task}/status")
            if b"\nState:\tR" in status and (sleeps := re.search(rb"\nvoluntary_ctxt_switches:\s*(\d+)", status)):
                found[task] = int(sleeps[1])
        return found

    def is_asleep(self, pid: int) -> bool:
        return b"nanosleep" in read_or_empty(f"/proc/{pid}/wchan")

    def is_raw_terminal(self, device: int) -> bool:
        return self._lacks_mode(device, termios.ICANON | termios.ECHO)

    def reads_single_keys(self, device: int) -> bool:
        return self._lacks_mode(device, termios.ICANON)

    def _lacks_mode(self, device: int, modes: int) -> bool:
        if os.major(device) != _PTS_MAJOR:
            return False
        with suppress(OSError, termios.error):
            fd = os.open(f"/dev/pts/{os.minor(device)}", os.O_RDONLY | os.O_NOCTTY | os.O_NONBLOCK | os.O_CLOEXEC)
            try:
                return ~termios.tcgetattr(fd)[3] & modes != 0
            finally:
                os.close(fd)
        return False

    def io(self, pid: int, *, own: bool = False) -> Io:
        try:
            return procfs.parse_io(read_small(f"/proc/{pid}/task/{pid}/io" if own else f"/proc/{pid}/io")) or Io()
        except PermissionError:
            raise Blind(_DENIED) from None
        except OSError:
            return Io()

    def written_by_reaped(self, pid: int) -> int:
        total = self.io(pid).written  # first, so that what a thread writes meanwhile is not taken for a child's
        own = (
            procfs.parse_io(read_or_empty(f"/proc/{pid}/task/{task}/io")) for task in numbers_in(f"/proc/{pid}/task")
        )
        return max(0, total - sum(io.written for io in own if io))

    def descriptors(self, pid: int) -> dict[int, Descriptor]:
        try:
            names = os.listdir(f"/proc/{pid}/fd")
        except PermissionError:
            raise Blind(_DENIED) from None
        except OSError:
            if self.stat(pid) is _HIDDEN_STAT:
                raise Blind(_HIDDEN) from None
            return {}
        if len(names) > MOST_DESCRIPTORS:
            names = names[: MOST_DESCRIPTORS // 2] + names[-MOST_DESCRIPTORS // 2 :]
        found = {}
        for name in names:
            try:
                found[int(name)] = procfs.parse_descriptor(os.readlink(f"/proc/{pid}/fd/{name}"))
            except PermissionError:
                raise Blind(_DENIED) from None
            except OSError:
                continue
        return found

    def descriptor(self, pid: int, fd: int) -> Descriptor | None:
        try:
            return procfs.parse_descriptor(os.readlink(self.path_of(pid, fd)))
        except OSError:
            return None

    def open_file(self, pid: int, fd: int) -> OpenFile | None:
        return procfs.parse_fdinfo(read_or_empty(f"/proc/{pid}/fdinfo/{fd}"))

    def path_of(self, pid: int, fd: int | None) -> str:
        return f"/proc/{pid}/cwd" if fd is None else descriptor_link(pid, fd)

    def holders(self, target: Descriptor) -> list[tuple[int, int]]:
        return self.table("holders", self._holders_of_all).get(target, [])

    def sockets(self, family: Family) -> dict[int, Socket]:
        return self.table(family, lambda: read_sockets(family))

    def closings(self) -> list[Closing]:
        return self.table("closings", read_closings)

    def is_tcp(self, pid: int, fd: int) -> bool:
        return os.getxattr(self.path_of(pid, fd), "system.sockprotoname").startswith(b"TCP")

    def shares_network(self, pid: int) -> bool:
        with suppress(OSError):
            return os.readlink(f"/proc/{pid}/ns/net") == os.readlink("/proc/self/ns/net")
        return True

    def waits(self, pid: int) -> list[Wait]:
        if self.is_kept_out and (answer := self._ask_relay("waits", [pid], RELAY_SECONDS)):
            return [wait._replace(fds=wait.fds and tuple(wait.fds)) for wait in starmap(Wait, answer)]
        return threads.read_waits(pid, with_calls=not self.is_kept_out)

    def stacks(self, pids: list[int]) -> dict[int, list[dict[str, Any]]]:
        from . import py_spy, python_stacks  # they load subprocess, which a short command cannot afford

        if not self.is_kept_out:
            return python_stacks.dump(dict.fromkeys(pids))
        if not py_spy.program():
            raise Blind(py_spy.MISSING)
        relay = self._relay_above(pids[0])
        own = [pid for pid in pids if self._relay_above(pid) == relay]
        if (answer := self._ask_relay("stacks", own, py_spy.TRIES * py_spy.SECONDS)) is None:
            raise Blind(yama.why_hidden())
        return dict(answer)

    def runtime(self, pid: int) -> Runtime | None:
        with suppress(OSError):
            program = os.path.basename(os.readlink(f"/proc/{pid}/exe"))
            if found := re.match(r"python|java$|node(?=(js)?$)", program):
                return cast(Runtime, found[0])
            if b"Go\0\0" in read_small(f"/proc/{pid}/exe")[:4096]:  # the note that holds its build id
                return "go"
            if found := re.search(rb"/lib(python|jvm)[\d.]*\w?\.so", read_all(f"/proc/{pid}/maps")):
                return "python" if found[1] == b"python" else "java"
        return None

    def names_threads(self, pid: int) -> bool:
        from .coroutines import minor_version

        return (minor_version(pid) or 0) >= 14

    def futile_wakes(self, pid: int) -> int | None:
        return jvm_counters.read_counter(pid, "sun.rt._sync_FutileWakeups")

    def variable(self, pid: int, name: str) -> str | None:
        value = (first_environment(pid) or {}).get(name.encode())
        return None if value is None else os.fsdecode(value)

    def inner_pid(self, pid: int) -> int:
        return threads.inner_id(pid)

    def limits(self, pid: int) -> Limits:
        return cgroups.limits(pid)

    def cgroup_members(self, name: str) -> list[int]:
        return cgroups.members(cgroups.locate(name))

    def own_cgroup(self, pid: int) -> str | None:
        above = (stat := self.stat(pid)) and cgroups.folders_of(stat.parent).values()
        return next((one for one in cgroups.folders_of(pid).values() if above and one not in above), None)

    def locks(self) -> list[Lock]:
        return self.table("locks", lambda: procfs.parse_locks(read_all("/proc/locks")))

    def _relay_above(self, pid: int) -> int | None:
        while (stat := self.stat(pid)) and stat.name != RELAY_NAME:
            pid = stat.parent
        return pid if stat else None

    def _ask_relay(self, question: str, pids: list[int], seconds: float) -> Any:
        """None if there is none, or it does not answer. One that is stopped costs one wait in a pass."""
        from . import ancestor

        silent = self.table("silent relays", set)
        if (relay := self._relay_above(pids[0])) and relay not in silent:
            try:
                return ancestor.ask(relay, question, pids, seconds)
            except (OSError, ValueError):
                silent.add(relay)
        return None

    def _holders_of_all(self) -> dict[Descriptor, list[tuple[int, int]]]:
        holders = defaultdict(list)
        for pid in self.pids():
            with suppress(Blind):
                for fd, target in self.descriptors(pid).items():
                    holders[target].append((pid, fd))
        holders.pop(OTHER, None)  # these have nothing in common
        return holders


def lock_holder(path: str) -> int | None:
    """The pid that holds a lock on the file; 0 if it is there and nobody does; None if that cannot be told."""
    try:
        found = os.stat(path)
        with open("/proc/locks", "rb") as table:
            locks = procfs.parse_locks(table.read())
    except OSError:
        return None
    if not (held := [lock for lock in locks if not lock.waiting and lock.file.endswith(f":{found.st_ino}")]):
        return 0
    # On btrfs and overlays, the device in that table is not the one that stat gives.
    device = f"{os.major(found.st_dev):02x}:{os.minor(found.st_dev):02x}:"
    pid = max(held, key=lambda lock: lock.file.startswith(device)).pid
    return pid if pid > 0 else None
