"""NOTIFY_SOCKET: receives the job's sd_notify messages and spools them for the watcher."""

from __future__ import annotations

# The `socket` module only adds enums and conveniences to this one, at a tenth of a short run's time.
import _socket
import os
import threading

from ...core.system.identity import LINUX

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ...core.sources.spool import Spool

ADDRESS_MARK = "headway-notify-"
MESSAGE_BYTES, ANCILLARY_BYTES = 16 << 10, 2048


class NotifySocket:
    """Messages also go on to `outer`, the socket of a service manager or of another `run` around this one."""

    def __init__(self, spool: Spool, outer: str | None) -> None:
        self._spool, self._outer = spool, outer
        self._socket = _socket.socket(_socket.AF_UNIX, _socket.SOCK_DGRAM)
        # A path in the home could be too long for a socket, and unreachable for a job that drops its privileges.
        self.address = f"{'@' if LINUX else '/tmp/'}{ADDRESS_MARK}{os.urandom(8).hex()}"
        self._socket.bind(_bindable(self.address))
        if LINUX:
            self._socket.setsockopt(_socket.SOL_SOCKET, _socket.SO_PASSCRED, 1)
        else:
            os.chmod(self.address, 0o600)
        self._lock = threading.Lock()
        self.used = False

    def start(self) -> None:
        threading.Thread(target=self._listen, daemon=True).start()

    def close(self) -> None:
        while self._receive():
            pass
        if not LINUX:
            os.unlink(self.address)

    def _listen(self) -> None:
        while True:
            self._socket.recv(1, _socket.MSG_PEEK)
            self._receive()

    def _receive(self) -> bool:
        with self._lock:
            try:
                message, ancillary, *_ = self._socket.recvmsg(MESSAGE_BYTES, ANCILLARY_BYTES, _socket.MSG_DONTWAIT)
            except OSError:
                return False
            numbers = {kind: memoryview(data).cast("I").tolist() for _, kind, data in ancillary}
            passed = [entry for entry in ancillary if entry[1] == _socket.SCM_RIGHTS]
            if not LINUX or _is_ours(*numbers[_socket.SCM_CREDENTIALS][:2]):
                self.used = True
                self._spool.write(message.rstrip(b"\n") + b"\n")
                self._forward(message, passed)
            # A sender of BARRIER=1 waits until its descriptor is closed.
            for fd in numbers.get(_socket.SCM_RIGHTS, ()):
                os.close(fd)
        return True

    def _forward(self, message: bytes, passed: list[tuple[int, int, bytes]]) -> None:
        try:
            if self._outer:
                self._socket.sendmsg([message], passed, _socket.MSG_DONTWAIT, _bindable(self._outer))
        except OSError:
            pass


def _bindable(address: str) -> str:
    return "\0" + address[1:] if address.startswith("@") else address


def _is_ours(pid: int, uid: int) -> bool:
    """Anyone can write to an abstract socket, so the sender must be this user or a descendant."""
    if uid in (0, os.geteuid()):
        return True
    from ...core.system.portable import this_system

    return os.getpid() in this_system().ancestors(pid)
