"""What a process of Headway can set or ask about itself on Linux. Elsewhere each of these does nothing."""

from __future__ import annotations

import os
from functools import cache
from typing import Any

from .identity import LINUX, read_small, split_stat

# Neither holds "headway", so that `pkill headway` reaches a job through `run`, once.
RELAY_NAME, WITNESS_NAME = "hw-relay", "hw-witness"
_PR_SET_CHILD_SUBREAPER = 36


@cache
def libc() -> Any:
    """For the calls that `os` lacks; None if this Python cannot make them."""
    try:
        import ctypes

        return ctypes.CDLL(None) if LINUX else None
    except (ImportError, OSError):
        return None


def adopt_orphans(adopt: bool) -> None:
    """Have descendants whose parent exits reparented to this process."""
    if library := libc():
        library.prctl(_PR_SET_CHILD_SUBREAPER, int(adopt), 0, 0, 0)


def forks_into_another_namespace() -> bool:
    own, childrens = "/proc/self/ns/pid", "/proc/self/ns/pid_for_children"
    # The second leads nowhere until that namespace has a process.
    return os.path.lexists(childrens) and not (os.path.exists(childrens) and os.path.samefile(own, childrens))


def rename(name: str) -> None:
    """Replace the name and the command line that `ps` and `pkill` see."""
    try:
        start, end = map(int, split_stat(read_small("/proc/self/stat"))[1][45:47])
        _write_at("/proc/self/mem", name.encode()[: end - start - 1].ljust(end - start, b"\0"), start)
        _write_at("/proc/self/comm", name.encode(), 0)
    except (OSError, ValueError):
        pass


def first_environment() -> dict[bytes, bytes] | None:
    """The environment as this process was given it."""
    try:
        with open("/proc/self/environ", "rb") as file:
            entries = [entry.partition(b"=") for entry in file.read().split(b"\0")]
    except OSError:
        return None
    return {name: value for name, _, value in reversed(entries)}


def _write_at(path: str, data: bytes, offset: int) -> None:
    fd = os.open(path, os.O_WRONLY)
    try:
        os.lseek(fd, offset, os.SEEK_SET)
        os.write(fd, data)
    finally:
        os.close(fd)
