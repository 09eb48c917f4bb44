"""NOTIFY_SOCKET: receives the job's sd_notify messages, spools them for the watcher, and sends them on to a manager.

A manager tells its main process's messages from others' by the sender's PID. So those of the command itself are sent on
by the stand-in, and those of its descendants by the relay.
"""

from __future__ import annotations

import os
import socket
import sys
import threading

from ...core.store.spool import Spool
from ...core.system.current import this_system
from ...core.system.identity import LINUX
from .link import Link

MESSAGE_BYTES, MOST_DESCRIPTORS, ANCILLARY_BYTES = 16 << 10, 253, 2048


class NotifySocket:
    """Made before the stand-in forks the relay. `manager` is the socket that was already set, if any."""

    def __init__(self, manager: str | None, *, is_evidence: bool) -> None:
        # The stand-in and the relay both leave the working folder.
        self._manager = manager and (manager if manager.startswith("@") else os.path.abspath(manager))
        self._is_evidence = is_evidence
        self._socket = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
        # A path in the home could be too long for a socket, and unreachable for a job that drops its privileges.
        self.address = f"{'@' if LINUX else '/tmp/'}headway-notify-{os.urandom(8).hex()}"
        self._socket.bind(_bindable(self.address))
        if LINUX:
            self._socket.setsockopt(socket.SOL_SOCKET, socket.SO_PASSCRED, 1)
        else:
            os.chmod(self.address, 0o600)
        self._to_stand_in, self._from_relay = socket.socketpair(socket.AF_UNIX, socket.SOCK_DGRAM)
        self._sender = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
        self.fds = (self._from_relay.fileno(), self._sender.fileno())  # what the stand-in keeps
        self.spool: Spool | None = None
        self._root = 0
        self._stand_in: Link | None = None
        self._lock = threading.Lock()

    def listen(self, root: int, stand_in: Link) -> None:
        self._root, self._stand_in = root, stand_in
        while True:
            self._socket.recv(1, socket.MSG_PEEK)
            self._receive()

    def close(self) -> None:
        while self._receive():
            pass
        if not LINUX and os.path.exists(self.address):
            os.unlink(self.address)

    def forward_as_main(self) -> None:
        """In the stand-in: send on the message that the relay has passed to it."""
        message, fds, *_ = socket.recv_fds(self._from_relay, MESSAGE_BYTES, MOST_DESCRIPTORS)
        self._forward(message, fds)
        for fd in fds:
            os.close(fd)

    def _receive(self) -> bool:
        with self._lock:
            try:
                message, ancillary, *_ = self._socket.recvmsg(MESSAGE_BYTES, ANCILLARY_BYTES, socket.MSG_DONTWAIT)
            except OSError:
                return False
            numbers = {kind: memoryview(data).cast("I").tolist() for _, kind, data in ancillary}
            fds = numbers.get(socket.SCM_RIGHTS, [])
            pid, uid = numbers[socket.SCM_CREDENTIALS][:2] if LINUX else (0, 0)
            # Anyone can write to an abstract socket, so the sender must be this user or a descendant.
            if uid in (0, os.geteuid()) or os.getpid() in this_system().ancestors(pid):
                self._take(message, fds, from_root=pid == self._root)
            # A sender of BARRIER=1 waits until its descriptor is closed.
            for fd in fds:
                os.close(fd)
        return True

    def _take(self, message: bytes, fds: list[int], *, from_root: bool) -> None:
        if self._is_evidence and (spool := self.spool):
            # Every systemd tool sends ERRNO= when it fails, also where the script around it handles that.
            lines = [line for line in message.splitlines() if from_root or not line.startswith(b"ERRNO=")]
            spool.write(b"".join(line + b"\n" for line in lines))
        if not (from_root and self._manager and self._stand_in):
            self._forward(message, fds)
        elif _send(self._to_stand_in, message, fds):
            self._stand_in.tell("notify")
            self._stand_in.has_answered(1)  # which keeps the messages in order

    def _forward(self, message: bytes, fds: list[int]) -> None:
        if self._manager:
            _send(self._sender, message, fds, _bindable(self._manager))


def _send(sender: socket.socket, message: bytes, fds: list[int], *address: str) -> bool:
    rights = b"".join(fd.to_bytes(4, sys.byteorder) for fd in fds)
    try:
        sender.sendmsg(
            [message], [(socket.SOL_SOCKET, socket.SCM_RIGHTS, rights)] if fds else [], socket.MSG_DONTWAIT, *address
        )
    except OSError:
        return False
    return True


def _bindable(address: str) -> str:
    return "\0" + address[1:] if address.startswith("@") else address
