"""What the operating system can tell about processes, in forms that do not depend on which one it is."""

from __future__ import annotations

from typing import NamedTuple


class Blind(Exception):
    """Something cannot be read. The message says why; this is never the same as seeing nothing."""


class Stat(NamedTuple):
    parent: int
    name: str
    state: str  # "running", "sleeping", "stopped", "disk" or "exited"
    started: int
    threads: int
    children_cpu: float  # seconds used by the children that it has reaped
    memory_bytes: int
    group: int = 0
    session: int = 0
    terminal: int = 0  # the device number of its controlling terminal
    foreground: bool = False
    blind: str | None = None  # why some of these, or its CPU time, cannot be read


class Io(NamedTuple):
    read: int = 0  # through read(2), from anything
    written: int = 0
    disk_read: int = 0
    disk_written: int = 0
    writes: int = 0


class OpenFile(NamedTuple):
    offset: int
    readable: bool
    writable: bool
    polled: tuple[int, ...] = ()  # for an epoll descriptor, those that it watches
    locks: tuple[str, ...] = ()  # the files that it holds a lock on, as in `Lock.file`


class Socket(NamedTuple):
    family: str  # "tcp", "udp" or "unix"
    state: str  # "listening", "connecting", "connected" or "closed"
    local: str
    remote: str
    peer: int | None = None  # the inode of the other end, where that is on this machine
    received: int = 0
    sent: int = 0
    segments_in: int = 0
    segments_out: int = 0
    unsent: int = 0


class Wait(NamedTuple):
    """What one thread is blocked in.

    `kind` is one of running, stopped, disk, pipe_read, pipe_write, fifo, stream (a terminal or socket), lock, child,
    sleep, futex, poll, epoll, signal and unknown. The other fields are None where the kernel does not show them.
    """

    thread: int
    name: str
    kind: str
    fd: int | None = None
    writing: bool | None = None
    timed: bool | None = None
    below: int | None = None  # select(2) watches descriptors below this
    runs: int = 0  # how often it has been given the CPU


class Lock(NamedTuple):
    file: str  # "major:minor:inode"
    pid: int  # -1 where the lock belongs to an open file and not to a process
    waiting: bool
