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

from ..base.lru import remember
from . import procfs
from .identity import HIDDEN, read_small, runs_hidden
from .interface import System
from .netlink import read_closings, read_sockets
from .own_process import descriptor_link
from .values import OTHER, Blind, Closing, Descriptor, Family, Io, Lock, OpenFile, Socket, Stat, Wait

MOST_DESCRIPTORS = 1024
MOST_THREADS = 512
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
        # Each read that Yama refuses is logged by the kernel as an attempt to attach, so it is not even tried.
        scope = _read("/proc/sys/kernel/yama/ptrace_scope").strip()
        self.reads_syscalls = scope in (b"", b"0") or (scope != b"3" and os.geteuid() == 0)

    def cpu(self, pid: int) -> float | None:
        try:
            return time.clock_gettime((~pid << 3) | 2)  # the process's CPU clock, at a fortieth of the cost of `stat`
        except OSError:
            return None

    def stat(self, pid: int) -> Stat | None:
        return procfs.parse_stat(_read(f"/proc/{pid}/stat")) or (_HIDDEN_STAT if runs_hidden(pid) else None)

    def children(self, pid: int, threads: int) -> list[int]:
        if not self._lists_children:
            return super().children(pid, threads)
        tasks = [pid] if threads == 1 else _numbers(f"/proc/{pid}/task")
        return [int(child) for task in tasks for child in _read_all(f"/proc/{pid}/task/{task}/children").split()]

    def pids(self) -> list[int]:
        return _numbers("/proc")

    def command(self, pid: int) -> list[str]:
        return _read(f"/proc/{pid}/cmdline")[:4096].decode(errors="replace").split("\0")[:-1]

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
        for task in _numbers(f"/proc/{pid}/task")[:MOST_THREADS]:
            status = _read(f"/proc/{pid}/task/{task}/status")
            if b"\nState:\tR" in status and (sleeps := re.search(rb"\nvoluntary_ctxt_switches:\s*(\d+)", status)):
                found[task] = int(sleeps[1])
        return found

    def is_asleep(self, pid: int) -> bool:
        return b"nanosleep" in _read(f"/proc/{pid}/wchan")

    def is_raw_terminal(self, device: int) -> bool:
        if os.major(device) != _PTS_MAJOR:
            return False
        with suppress(OSError, termios.error):
            fd = os.open(f"/dev/pts/{os.minor(device)}", os.O_RDONLY | os.O_NOCTTY | os.O_NONBLOCK | os.O_CLOEXEC)
            try:
                return ~termios.tcgetattr(fd)[3] & (termios.ICANON | termios.ECHO) != 0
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
        own = (procfs.parse_io(_read(f"/proc/{pid}/task/{task}/io")) for task in _numbers(f"/proc/{pid}/task"))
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
        return procfs.parse_fdinfo(_read(f"/proc/{pid}/fdinfo/{fd}"))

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
        found = []
        for task in sorted(_numbers(f"/proc/{pid}/task"), key=lambda task: task != pid)[:MOST_THREADS]:
            folder = f"/proc/{pid}/task/{task}"
            if stat := procfs.parse_stat(_read(f"{folder}/stat")):
                wchan = _read(f"{folder}/wchan")
                wait = procfs.parse_wait(task, stat, wchan, self._syscall(folder), os.uname().machine)
                if wait.kind in ("pipe_write", "pipe_read", "stream") or stat.threads > 1:
                    wait = wait._replace(runs=int(_read(f"{folder}/schedstat").rpartition(b" ")[2] or 0))
                found.append(wait)
        return found

    def locks(self) -> list[Lock]:
        return self.table("locks", lambda: procfs.parse_locks(_read_all("/proc/locks")))

    def _syscall(self, folder: str) -> bytes:
        if not self.reads_syscalls:
            return b""
        try:
            return read_small(f"{folder}/syscall")
        except OSError as error:
            if error.errno == errno.EPERM and os.path.exists("/proc/sys/kernel/yama") and os.geteuid() == 0:
                self.reads_syscalls = False  # root without CAP_SYS_PTRACE, as in a container
            return b""

    def _holders_of_all(self) -> dict[Descriptor, list[tuple[int, int]]]:
        holders = defaultdict(list)
        for pid in self.pids():
            with suppress(Blind):
                for fd, target in self.descriptors(pid).items():
                    holders[target].append((pid, fd))
        holders.pop(OTHER, None)  # these have nothing in common
        return holders


def _read(path: str) -> bytes:
    try:
        return read_small(path)
    except OSError as error:
        if error.errno in (errno.EMFILE, errno.ENFILE, errno.ENOMEM):
            raise  # it is this process that is short of something, and not the other that is gone
        return b""


def _read_all(path: str) -> bytes:
    """For files that the kernel hands out a page at a time."""
    try:
        with open(path, "rb", buffering=0) as file:
            return file.readall()
    except OSError:
        return b""


def _numbers(folder: str) -> list[int]:
    try:
        return [int(name) for name in os.listdir(folder) if name.isdecimal()]
    except OSError:
        return []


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
