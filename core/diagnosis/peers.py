"""Who is at the other end: of a pipe, a socket or a lock."""

from __future__ import annotations

from contextlib import suppress

from ..base.files import stat_or_none
from ..base.lru import remember
from ..processes.tree import Member, is_headways_own
from ..system.interface import System
from ..system.values import Blind, Descriptor, Lock, Socket

_STATE_WORDS = {"stopped": ", stopped", "disk": ", waiting for the disk"}


class Peers:
    """Finding a holder means reading every process's descriptors, so an answer is kept for as long as it holds."""

    def __init__(self, system: System) -> None:
        self._system = system
        self._holders: dict[Descriptor, list[tuple[int, int]]] = {}

    def describe(self, pid: int) -> str:
        stat = self._system.stat(pid)
        return f"{stat.name} (pid {pid}{_STATE_WORDS.get(stat.state, '')})" if stat else f"pid {pid}"

    def pipe_ends(self, target: Descriptor, *, writing: bool) -> list[int]:
        """The processes that hold the writing, or else the reading, end."""
        ends = [(pid, self._system.open_file(pid, fd)) for pid, fd in self._holding(target)]
        pids = [pid for pid, file in ends if file and (file.writable if writing else file.readable)]
        return [pid for pid in dict.fromkeys(pids) if not is_headways_own(self._system.command(pid))]

    def socket_peer(self, one: Socket) -> int | None:
        """The local process that answers this socket; the newest, as a server's worker is younger than the server."""
        return self.holder_of_socket(one.peer) if one.peer else None

    def holder_of_socket(self, inode: int) -> int | None:
        return max((pid for pid, _ in self._holding(Descriptor("socket", inode))), default=None)

    def lock(self, member: Member, fd: int | None) -> tuple[str | None, int | None]:
        """The file whose lock the member waits for, and who holds it."""
        system = self._system
        waited = {lock.file for lock in system.locks() if lock.waiting and lock.pid in (member.pid, -1)}
        inodes = {int(file.rpartition(":")[2]) for file in waited}
        for candidate, target in member.descriptors(system).items():
            if candidate == fd or (fd is None and target.path and self._inode(member.pid, candidate) in inodes):
                return target.path, self._lock_holder(
                    target, self._inode(member.pid, candidate), (member.pid, candidate)
                )
        return None, None

    def holder_of_lock(self, path: str) -> int | None:
        """Of an exclusive one; every idle reader of a database keeps a shared one."""
        with suppress(Blind):
            if not (found := stat_or_none(path)):
                return None
            held = [lock for lock in self._held(found.st_ino) if not lock.is_shared]
            taker = next((lock.pid for lock in held if lock.pid > 0 and self._system.stat(lock.pid)), None)
            return taker or (self._lock_holder(Descriptor("file", path=path), found.st_ino, None) if held else None)
        return None

    def _held(self, inode: int | None) -> list[Lock]:
        return [lock for lock in self._system.locks() if not lock.waiting and lock.file.endswith(f":{inode}")]

    def _lock_holder(self, target: Descriptor, inode: int | None, own: tuple[int, int] | None) -> int | None:
        # The table of locks names whoever took the lock, who may be gone; an open file's own record names who keeps it.
        system = self._system
        ends = [end for end in system.holders(target) if end != own]
        keepers = [pid for pid, fd in ends if (file := system.open_file(pid, fd)) and file.locks]
        taken = [lock for lock in self._held(inode) if lock.pid > 0]
        takers = [lock.pid for lock in taken if system.stat(lock.pid) and (lock.pid in keepers or not keepers)]
        # Of a family that shares the lock, one that is stopped is the reason that it is not let go.
        stopped = [pid for pid in keepers if (stat := system.stat(pid)) and stat.state == "stopped"]
        return next(iter(stopped + takers + keepers), None)

    def _inode(self, pid: int, fd: int) -> int | None:
        return found.st_ino if (found := stat_or_none(self._system.path_of(pid, fd))) else None

    def _holding(self, target: Descriptor) -> list[tuple[int, int]]:
        known = self._holders.get(target)
        if known is None or not all(self._system.descriptor(pid, fd) == target for pid, fd in known):
            known = self._system.holders(target)
            remember(self._holders, target, known, 64)
        return known
