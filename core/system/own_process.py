"""What a process of Headway can set or ask about itself and its surroundings. Off Linux these do and find nothing."""

from __future__ import annotations

import _thread
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from typing import Any

from .identity import LINUX, read_small, split_stat

# Neither holds "headway", so that `pkill headway` reaches a job through `run`, once.
RELAY_NAME, WITNESS_NAME = "hw-relay", "hw-witness"
_PR_SET_CHILD_SUBREAPER = 36
_PF_EXITING = 4
_adoption = _thread.allocate_lock()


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


@contextmanager
def not_adopting() -> Iterator[None]:
    """For the relay, while it starts a process that must not become one of the job's orphans."""
    with _adoption:
        adopt_orphans(False)
        try:
            yield
        finally:
            adopt_orphans(True)


def forks_into_another_namespace() -> bool:
    own, childrens = "/proc/self/ns/pid", "/proc/self/ns/pid_for_children"
    # The second leads nowhere until that namespace has a process.
    return os.path.lexists(childrens) and not (os.path.exists(childrens) and os.path.samefile(own, childrens))


def rename(name: str) -> None:
    """Replace the name and the command line that `ps` and `pkill` see."""
    with suppress(OSError, ValueError):
        start, end = map(int, split_stat(read_small("/proc/self/stat"))[1][45:47])
        _write_at("/proc/self/mem", name.encode()[: end - start - 1].ljust(end - start, b"\0"), start)
        _write_at("/proc/self/comm", name.encode(), 0)


def first_environment(pid: int | str = "self") -> dict[bytes, bytes] | None:
    """The environment as the process was given it."""
    try:
        with open(f"/proc/{pid}/environ", "rb") as file:
            entries = [entry.partition(b"=") for entry in file.read().split(b"\0")]
    except OSError:
        return None
    return {name: value for name, _, value in reversed(entries)}


def variables_of(pid: int) -> dict[str, str]:
    return {os.fsdecode(name): os.fsdecode(value) for name, value in (first_environment(pid) or {}).items()}


def namespace_name(kind: str) -> str:
    try:
        return os.readlink(f"/proc/self/ns/{kind}")
    except OSError:
        return ""


def privileges() -> list[bytes]:
    """The kernel's lines on what Landlock and seccomp sandboxes set, and on root's rights."""
    wanted = (b"NoNewPrivs", b"CapEff") if os.geteuid() == 0 else (b"NoNewPrivs",)
    try:
        return [line for line in read_small("/proc/self/status").split(b"\n") if line.startswith(wanted)]
    except OSError:
        return []


def mount_types() -> dict[str, str]:
    """The type of the file system at each mount point."""
    from .mounts import read_mounts

    return {mount.place: mount.kind for mount in read_mounts()}


def inotify_quota(what: str) -> int:
    """The lower of the machine's limit and the user namespace's; very large where there is no inotify."""
    limits = [1 << 30]
    for path in (f"/proc/sys/fs/inotify/max_user_{what}", f"/proc/sys/user/max_inotify_{what}"):
        try:
            limits.append(int(read_small(path)))
        except (OSError, ValueError):
            continue
    return min(limits)


def has_thread(native_id: int) -> bool:
    return os.access(f"/proc/self/task/{native_id}", os.F_OK)  # `os.path.exists` would swallow a handler's TimeoutError


def process_folder(pid: int) -> str:
    """A path that exists for as long as the process does."""
    return f"/proc/{pid}"


def descriptor_link(pid: int, fd: int) -> str:
    """A path by which to reach a process's open file, even if deleted."""
    return f"/proc/{pid}/fd/{fd}"


def siblings(pid: int) -> list[int]:
    try:
        parent = int(split_stat(read_small(f"/proc/{pid}/stat"))[1][1])
        return [one for one in map(int, read_small(f"/proc/{parent}/task/{parent}/children").split()) if one != pid]
    except OSError:
        return []


def may_be_exiting(pid: int) -> bool:
    """The kernel sets the flag before it closes the process's descriptors."""
    try:
        return bool(int(split_stat(read_small(f"/proc/{pid}/stat"))[1][6]) & _PF_EXITING)
    except OSError:
        return True


def _write_at(path: str, data: bytes, offset: int) -> None:
    fd = os.open(path, os.O_WRONLY)
    try:
        os.lseek(fd, offset, os.SEEK_SET)
        os.write(fd, data)
    finally:
        os.close(fd)
