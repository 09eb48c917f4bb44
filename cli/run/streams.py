"""How each of the command's two output streams reaches its destination.

A terminal gets a pty, and a pipe, a stream socket or /dev/null gets a pipe. All else is handed over as it is, since the
command could tell a relay from it; a regular file is then read where it lies.
"""

from __future__ import annotations

import fcntl
import os
import select
import stat
from contextlib import suppress
from typing import TYPE_CHECKING

from ...core.base.files import stat_or_none
from ...core.model import OutputFile
from ...core.store.spool import DATA, OUTPUT, STDOUT
from ...core.system import identity
from ...core.system.detach import inheritable_descriptors
from ...core.system.own_process import descriptor_link, siblings
from .fd_operations import let_go
from .foreground import front_group
from .pump import PipePump, Pump

if TYPE_CHECKING:
    from .pty import Terminal

_CONTROLLING = "the controlling terminal"
MOST_SIBLINGS = 200


class Streams:
    def __init__(self, stand_in: int, *, keep_output: bool) -> None:
        self.pumps: list[Pump] = []
        self.files: dict[int, OutputFile] = {}  # by the descriptor through which it was found
        self.terminal: Terminal | None = None  # the pty for the controlling terminal, if output goes there
        inherited = [fd for fd in (0, 1, 2) if os.get_inheritable(fd)] + inheritable_descriptors()
        targets = {fd: _target(fd) for fd in inherited}
        self.in_pipeline = any(stat.S_ISFIFO(os.fstat(fd).st_mode) for fd in (0, 1, 2))
        for fd in (2, 1):
            if fd not in targets or not _is_writable(fd) or (fd == 1 and targets.get(2) == targets[1]):
                continue
            # Every descriptor for one destination takes the same way, which keeps the order of their writes.
            same = [other for other in inherited if targets[other] == targets[fd]]
            stream = (
                OUTPUT if fd == 2 else STDOUT if keep_output or os.isatty(fd) or _is_read_by_codex(stand_in) else DATA
            )
            self._open(fd, same, stream, targets[fd] == _CONTROLLING, stand_in)

    def for_command(self) -> dict[int, int]:
        """Each of the command's descriptors that is replaced, with its replacement."""
        return {fd: pump.entrance for pump in self.pumps for fd in pump.replaces}

    def let_go(self) -> None:
        """Close what the relay has no use for, so that the command's closing it has its effect."""
        let_go(0, *inheritable_descriptors())
        used = {2, *self.files, *(pump.destination for pump in self.pumps)}
        if 1 not in used:
            let_go(1)
        os.chdir("/")

    def _open(self, fd: int, same: list[int], stream: str, controlling: bool, stand_in: int) -> None:
        facts, written = os.fstat(fd), [other for other in same if other and _is_writable(other)]
        if os.isatty(fd):
            from .pty import Terminal

            terminal = Terminal(fd, same if controlling else written, stream, controlling=controlling)
            self.pumps.append(terminal)
            self.terminal = terminal if controlling else self.terminal
        elif stat.S_ISREG(facts.st_mode):
            if path := _path(fd, facts):
                shared = facts.st_size > 0 or _appends(fd) or _has_a_neighbour(facts, stand_in)
                self.files[fd] = OutputFile(path=path, start=facts.st_size, is_data=stream == DATA, is_shared=shared)
        elif _can_be_relayed(fd, facts):
            self.pumps.append(PipePump(fd, written, stream))


def _is_read_by_codex(stand_in: int) -> bool:
    """Codex shows stdout beside stderr, as a terminal would, but takes it through a pipe, from a session of its own."""
    with suppress(OSError):
        leader, own = os.getsid(stand_in), os.fstat(1)
        if stat.S_ISFIFO(own.st_mode) and (found := identity.parent_and_command(leader)):
            is_its_command = identity.name(found[0] or leader) == "codex"  # in its sandbox, it is the first process
            return is_its_command and os.path.samestat(own, os.stat(descriptor_link(leader, 1)))
    return False


def _target(fd: int) -> object:
    if os.isatty(fd) and front_group(fd) is not None:
        return _CONTROLLING  # also where it was opened as /dev/tty
    facts = os.fstat(fd)
    return facts.st_dev, facts.st_ino


def _is_writable(fd: int) -> bool:
    return fcntl.fcntl(fd, fcntl.F_GETFL) & os.O_ACCMODE != os.O_RDONLY


def _appends(fd: int) -> bool:
    return bool(fcntl.fcntl(fd, fcntl.F_GETFL) & os.O_APPEND)


def _can_be_relayed(fd: int, facts: os.stat_result) -> bool:
    if stat.S_ISCHR(facts.st_mode):
        return facts.st_rdev == os.stat(os.devnull).st_rdev
    if not stat.S_ISFIFO(facts.st_mode) and not (stat.S_ISSOCK(facts.st_mode) and _is_stream_socket(fd)):
        return False
    poller = select.poll()
    poller.register(fd, 0)
    return not poller.poll(0)  # if its reader has gone already, the very first write must fail


def _is_stream_socket(fd: int) -> bool:
    import _socket

    one = _socket.socket(fileno=fd)
    try:
        return one.type == _socket.SOCK_STREAM
    finally:
        one.detach()


def _path(fd: int, facts: os.stat_result) -> str | None:
    """By which the watcher can read the file: its name, or else the relay's descriptor."""
    link = descriptor_link(os.getpid(), fd)
    try:
        if get_path := getattr(fcntl, "F_GETPATH", None):
            return os.fsdecode(fcntl.fcntl(fd, get_path, bytes(1024)).rstrip(b"\0"))
        path = os.readlink(link)
    except OSError:
        return None
    return path if os.path.exists(path) and os.path.samestat(facts, os.stat(path)) else link


def _has_a_neighbour(file: os.stat_result, stand_in: int) -> bool:
    """As in `{ headway run -- a & b; } > log`, or under `xargs -P` with a shell in between.

    That the parent has it says nothing, since dash makes a command's redirections in itself.
    """
    above = (parent := identity.parent_and_command(stand_in)) and identity.parent_and_command(parent[0])
    others = [*siblings(stand_in)[-MOST_SIBLINGS:], *(above[:1] if above else ())]
    outputs = (stat_or_none(descriptor_link(pid, fd)) for pid in others for fd in (1, 2))
    return any(found and os.path.samestat(file, found) for found in outputs)
