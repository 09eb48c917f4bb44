"""What the operating system can tell about processes, in forms that do not depend on which one it is."""

from typing import Literal, NamedTuple

State = Literal["running", "sleeping", "stopped", "disk", "exited"]
Family = Literal["tcp", "udp", "unix"]
SocketState = Literal["listening", "connecting", "connected", "closed"]
WaitKind = Literal[
    "running", "stopped", "disk", "pipe_read", "pipe_write", "fifo", "stream",
    "lock", "child", "sleep", "futex", "poll", "epoll", "signal", "unknown",
]  # fmt: skip
Runtime = Literal["python", "java", "node", "go"]
Frame = tuple[str, str, int]  # function, file and line
TASK = "asyncio task"  # the name of a stack that is no thread's
MOST_DUMPED = 64  # processes of one job whose stacks are taken
KERNEL_FOLDERS = ("/proc/", "/sys/", "/dev/pts/")


class Blind(Exception):
    """Something cannot be read. The message says why; this is never the same as seeing nothing."""


class Stat(NamedTuple):
    parent: int
    name: str
    state: State
    started: int
    threads: int
    children_cpu: float  # seconds used by the children that it has reaped
    memory_bytes: int
    group: int = 0
    session: int = 0
    terminal: int = 0  # the device number of its controlling terminal
    foreground: bool = False
    has_reaped: bool = False  # a child
    code: int = 0  # its wait status once it has exited; while it is stopped, the signal, until its parent has asked
    is_traced: bool = False
    caught: int = 0  # a bit for each signal that it has a handler for
    blind: str | None = None  # why some of these, or its CPU time, cannot be read

    def catches(self, *numbers: int) -> bool:
        return any(self.caught >> (number - 1) & 1 for number in numbers)


class Io(NamedTuple):
    read: int = 0  # through read(2), from anything
    written: int = 0
    disk_read: int = 0
    disk_written: int = 0
    writes: int = 0


class Descriptor(NamedTuple):
    """What a file descriptor refers to. Those for one pipe, socket or path are equal, in whichever process."""

    kind: Literal["file", "terminal", "pipe", "socket", "epoll", "other"]  # a named pipe is a file
    inode: int = 0  # of a pipe or socket
    path: str = ""  # of a file or terminal


OTHER = Descriptor("other")


class OpenFile(NamedTuple):
    offset: int
    readable: bool
    writable: bool
    polled: tuple[int, ...] = ()  # for an epoll descriptor, those that it watches
    locks: tuple[str, ...] = ()  # the files that it holds a lock on, as in `Lock.file`


class Socket(NamedTuple):
    family: Family
    state: SocketState
    local: str
    remote: str
    peer: int | None = None  # the inode of the other end, where that is on this machine
    received: int = 0
    sent: int = 0
    segments_in: int = 0
    segments_out: int = 0
    unsent: int = 0
    unread: int = 0  # of a listener, the connections that it has not accepted
    unanswered: int = 0  # the times in a row that the other machine has not acknowledged a packet
    sent_ago: float = 0.0  # seconds since it last sent data, received data, and had any acknowledgement
    received_ago: float = 0.0
    acknowledged_ago: float = 0.0

    @property
    def spoke_last(self) -> bool:
        return self.sent > 1 and (not self.received or self.sent_ago < self.received_ago)


class Closing(NamedTuple):
    """A TCP connection that has ended. The kernel no longer knows whose it was."""

    ends: tuple[str, str]
    mono: float


class Wait(NamedTuple):
    """What one thread is blocked in. A field is None where the kernel does not show it."""

    thread: int
    name: str
    kind: WaitKind  # "stream" is a terminal or a socket
    fd: int | None = None
    writing: bool | None = None
    timed: bool | None = None
    below: int | None = None  # select(2) watches descriptors below this
    runs: int = 0  # how often it has been given the CPU
    fds: tuple[int, ...] | None = None  # that poll(2) or select(2) watches
    is_private: bool = False  # a futex that no other process can wake
    owner: int | None = None  # the thread that holds the pthread mutex


class Lock(NamedTuple):
    file: str  # "major:minor:inode"
    pid: int  # -1 where the lock belongs to an open file and not to a process
    waiting: bool
    is_shared: bool = False


class Limits(NamedTuple):
    """What a process's control groups do to it. The numbers count events."""

    frozen: bool = False
    throttled: int = 0  # it has used up its CPU quota
    squeezed: int = 0  # it is slowed for going over memory.high
    killed: int = 0  # for want of memory
