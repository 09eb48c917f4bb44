"""Reading the files in /proc. Each parser returns None, or leaves a line out, where the text is not as documented."""

from __future__ import annotations

import errno
import os
import re
from functools import lru_cache

from .identity import has_exited, read_small, split_stat, start_of
from .values import OTHER, Descriptor, Io, Lock, OpenFile, Stat, State, Wait, WaitKind

_TICKS = os.sysconf("SC_CLK_TCK")
_PAGE = os.sysconf("SC_PAGE_SIZE")
_STATES: dict[bytes, State] = {b"R": "running", b"T": "stopped", b"t": "stopped", b"D": "disk"}
_LOCK = re.compile(rb"(->)? *(?:FLOCK|POSIX|OFDLCK) +\w+ +(\w+) +(-?\d{1,10}) ([\da-f]+:[\da-f]+:\d+)")
_IO = re.compile(  # older gVisor writes "char" for "rchar"
    rb"r?char: (N)\nwchar: (N)\n(?:syscr: N\n)?syscw: (N)\nread_bytes: (N)\nwrite_bytes: (N)".replace(
        b"N", rb"\d{1,20}"
    )
)

# Kernel function names vary between versions, so they are matched loosely, in this order.
_WCHANS: tuple[tuple[tuple[str, ...], WaitKind], ...] = (
    (("pipe_write", "pipe_wait_writable", "wait_for_space"), "pipe_write"),
    (("pipe",), "pipe_read"),
    (("wait_for_partner", "fifo_open"), "fifo"),
    (("futex", "semtimedop"), "futex"),
    (("nanosleep", "pause"), "sleep"),
    (("ep_poll", "epoll"), "epoll"),
    (("poll", "select"), "poll"),
    (("locks_", "setlk", "flock", "posix_lock"), "lock"),
    (("do_wait", "kernel_wait", "kernel_clone", "vfork"), "child"),
    (("sigsuspend", "sigtimedwait", "inotify", "eventfd", "signalfd"), "signal"),
    (("wait_woken", "tty", "sk_", "skb_", "sock", "unix_", "inet_", "tcp_", "accept"), "stream"),
)

# name: (x86-64, AArch64). The first argument of the first four is a descriptor.
_CALLS = {
    "read": ((0, 17, 19, 42, 43, 45, 47, 288, 299), (63, 65, 67, 202, 203, 207, 212, 242, 243)),
    "write": ((1, 18, 20, 40, 44, 46, 307), (64, 66, 68, 71, 206, 211, 269)),
    "lock": ((72, 73), (25, 32)),
    "epoll": ((232, 281), (22,)),
    "poll": ((7,), ()),
    "ppoll": ((271,), (73,)),
    "select": ((23, 270), (72,)),
    "futex": ((202,), (98,)),
    "sleep": ((34, 35, 230), (101, 115)),
    "child": ((61, 247), (95, 260)),
}
_KIND_OF_CALL: dict[str | None, WaitKind] = {"read": "stream", "write": "stream", "ppoll": "poll", "select": "poll"}
_KIND_OF_CALL |= {kind: kind for kind in ("lock", "epoll", "poll", "futex", "sleep", "child")}
_NO_TIMEOUT = 0xFFFFFFFF
_FUTEX_PRIVATE = 128


def read_or_empty(path: str) -> bytes:
    try:
        return read_small(path)
    except OSError as error:
        if error.errno in (errno.EMFILE, errno.ENFILE, errno.ENOMEM):
            raise  # it is this process that is short of something, and not the other that is gone
        return b""


def read_all(path: str) -> bytes:
    """For files that the kernel hands out a page at a time."""
    try:
        fd = os.open(path, os.O_RDONLY | os.O_CLOEXEC)  # `open` makes three more system calls
        try:
            return b"".join(iter(lambda: os.read(fd, 65536), b""))
        finally:
            os.close(fd)
    except OSError:
        return b""


def numbers_in(folder: str) -> list[int]:
    try:
        return [int(name) for name in os.listdir(folder) if name.isdecimal()]
    except OSError:
        return []


def parse_stat(raw: bytes) -> Stat | None:
    name, fields = split_stat(raw)
    try:
        return Stat(
            parent=int(fields[1]),
            name=name,
            state="exited" if has_exited(fields) else _STATES.get(fields[0], "sleeping"),
            started=start_of(fields),
            threads=int(fields[17]),
            children_cpu=(int(fields[13]) + int(fields[14])) / _TICKS,
            memory_bytes=int(fields[21]) * _PAGE,
            group=int(fields[2]),
            session=int(fields[3]),
            terminal=int(fields[4]),
            foreground=fields[2] == fields[5],
            has_reaped=int(fields[8]) > 0,
            code=int(fields[49]) if len(fields) > 49 else 0,
            caught=int(fields[31]) if len(fields) > 31 else 0,
            is_traced=fields[0] == b"t",
        )
    except (IndexError, ValueError, OverflowError):
        return None


def parse_io(raw: bytes) -> Io | None:
    if not (found := _IO.match(raw)):
        return None
    read, written, writes, disk_read, disk_written = map(int, found.groups())
    return Io(read, written, disk_read, disk_written, writes)


@lru_cache(maxsize=4096)
def parse_descriptor(link: str) -> Descriptor:
    """From the target of a link in /proc/PID/fd."""
    if link.startswith("/"):
        return Descriptor("terminal" if link.startswith(("/dev/pts/", "/dev/tty")) else "file", path=link)
    if found := re.fullmatch(r"(pipe|socket):\[(\d+)\]", link):
        return Descriptor("pipe" if found[1] == "pipe" else "socket", int(found[2]))
    return Descriptor("epoll") if "eventpoll" in link else OTHER


_O_PATH = getattr(os, "O_PATH", 0)


def parse_fdinfo(raw: bytes) -> OpenFile | None:
    # Older gVisor gives no position. A file's growth still shows.
    if not (head := re.match(rb"(?:pos:\s*(-?\d{1,20})\s+)?flags:\s*([0-7]{1,20})", raw)):
        return None
    if int(head[2], 8) & _O_PATH:
        return None  # it only names the file, which its process may have no right to read
    mode = int(head[2], 8) & os.O_ACCMODE
    polled = tuple(map(int, re.findall(rb"tfd:\s*(\d{1,10})", raw))) if b"tfd:" in raw else ()
    locks = tuple(lock.file for lock in parse_locks(raw)) if b"lock:" in raw else ()
    return OpenFile(int(head[1] or 0), mode != os.O_WRONLY, mode != os.O_RDONLY, polled, locks)


def parse_locks(raw: bytes) -> list[Lock]:
    return [
        Lock(file.decode(), int(pid), bool(arrow), mode == b"READ") for arrow, mode, pid, file in _LOCK.findall(raw)
    ]


def parse_wait(thread: int, stat: Stat, wchan: bytes, syscall: bytes, machine: str) -> Wait:
    """`wchan` names the kind of wait. `syscall`, which Yama may withhold, adds the descriptor and the timeout."""
    function = wchan.decode(errors="replace")
    call, arguments = parse_syscall(syscall, machine)
    kind: WaitKind | None = next((kind for names, kind in _WCHANS if any(name in function for name in names)), None)
    if stat.state != "sleeping" and not (stat.state == "disk" and kind == "child"):
        return Wait(thread, stat.name, "unknown" if stat.state == "exited" else stat.state)
    # Older kernels have one function for both ends of a pipe, and NFS waits for a lock in a general one.
    if (kind, call) == ("pipe_read", "write"):
        kind = "pipe_write"
    elif (kind, call) == ("stream", "lock"):
        kind = "lock"
    wait = Wait(thread, stat.name, kind or _KIND_OF_CALL.get(call, "unknown"))
    if call in ("read", "write", "lock"):
        return wait._replace(fd=arguments[0], writing=call == "write")
    if call == "epoll":
        return wait._replace(fd=arguments[0], timed=arguments[3] & _NO_TIMEOUT != _NO_TIMEOUT)
    if call == "futex":
        return wait._replace(timed=arguments[3] != 0, is_private=bool(arguments[1] & _FUTEX_PRIVATE))
    if call == "select":
        return wait._replace(kind="poll" if arguments[0] else "sleep", timed=arguments[4] != 0, below=arguments[0])
    if call in ("poll", "ppoll"):
        timed = arguments[2] != 0 if call == "ppoll" else arguments[2] & _NO_TIMEOUT != _NO_TIMEOUT
        return wait._replace(kind="poll" if arguments[1] else "sleep", timed=timed)
    return wait


def parse_syscall(raw: bytes, machine: str) -> tuple[str | None, list[int]]:
    column = {"x86_64": 0, "aarch64": 1}.get(machine)
    found = re.match(rb"(\d{1,6})((?: 0x[\da-f]{1,16}){6})( 0x[\da-f]{1,8} 0x[\da-f]{1,8}\b)?", raw)
    # A 32-bit process, told by its stack pointer and program counter, numbers its calls differently.
    if column is None or not found or found[3]:
        return None, []
    call = next((name for name, numbers in _CALLS.items() if int(found[1]) in numbers[column]), None)
    return call, [int(word, 16) for word in found[2].split()]
