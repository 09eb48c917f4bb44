"""A helper of the relay that runs py-spy on processes whose memory the relay has opened for it.

Yama would refuse py-spy's process_vm_readv(2), as py-spy is no ancestor of the job. So a seccomp filter, which holds
for this helper and its children alone, hands each such call to a thread that reads from the lent descriptor.
"""

from __future__ import annotations

import ctypes
import errno
import fcntl
import json
import os
import socket
import struct
import threading
from contextlib import suppress

from . import python_stacks
from .detach import HANDED_FD
from .values import MOST_DUMPED

LARGEST_READ = 256 << 20
# See seccomp(2) and seccomp_unotify(2).
_CALLS = {"x86_64": (317, 310), "aarch64": (277, 270)}  # seccomp, process_vm_readv
_PR_SET_NO_NEW_PRIVS, _SET_MODE_FILTER, _NEW_LISTENER = 38, 1, 8
_LOAD, _JUMP_IF_EQUAL, _RETURN = 0x20, 0x15, 0x06
_NOTIFY, _ALLOW = 0x7FC00000, 0x7FFF0000
_RECEIVE, _SEND = 0xC0502100, 0xC0182101
_NOTICE, _RESPONSE, _VECTOR = struct.Struct("=QI4x16x6Q"), struct.Struct("=Qqi4x"), struct.Struct("=QQ")


def main() -> None:
    pids, (asker, *fds), _, _ = socket.recv_fds(socket.socket(fileno=HANDED_FD), 4096, MOST_DUMPED + 1)
    for fd in (asker, *fds):
        os.set_inheritable(fd, False)
    memories = dict(zip(json.loads(pids), fds, strict=True))
    threading.Thread(target=_serve_reads, args=(_trap_reads(), memories), daemon=True).start()
    dumps = [*python_stacks.dump(memories).items()]
    socket.socket(fileno=asker).sendall(json.dumps(dumps).encode())


def _trap_reads() -> int:
    """Returns the descriptor on which the calls arrive."""
    seccomp, reading = _CALLS[os.uname().machine]
    steps = ((_LOAD, 0, 0, 0), (_JUMP_IF_EQUAL, 0, 1, reading), (_RETURN, 0, 0, _NOTIFY), (_RETURN, 0, 0, _ALLOW))
    code = ctypes.create_string_buffer(b"".join(struct.pack("=HBBI", *step) for step in steps))
    libc, long = ctypes.CDLL(None, use_errno=True), ctypes.c_long
    libc.prctl(_PR_SET_NO_NEW_PRIVS, long(1), long(0), long(0), long(0))
    program = struct.pack("HP", len(steps), ctypes.addressof(code))
    if (listener := libc.syscall(long(seccomp), long(_SET_MODE_FILTER), long(_NEW_LISTENER), program)) < 0:
        raise OSError(number := ctypes.get_errno(), os.strerror(number))
    return listener


def _serve_reads(listener: int, memories: dict[int, int]) -> None:
    while True:
        with suppress(FileNotFoundError, InterruptedError):  # the caller has gone
            call, caller, pid, local, _, remote, _, _ = _NOTICE.unpack(
                fcntl.ioctl(listener, _RECEIVE, bytes(_NOTICE.size))
            )
            try:
                response = (_copy(memories[pid], caller, local, remote), 0)
            except (OSError, OverflowError, KeyError):
                response = (0, -errno.EFAULT)
            fcntl.ioctl(listener, _SEND, _RESPONSE.pack(call, *response))


def _copy(memory: int, caller: int, local: int, remote: int) -> int:
    """py-spy reads one piece at a time."""
    own = os.open(f"/proc/{caller}/mem", os.O_RDWR | os.O_CLOEXEC)
    try:
        (target, room), (source, size) = (_VECTOR.unpack(os.pread(own, _VECTOR.size, at)) for at in (local, remote))
        return os.pwrite(own, os.pread(memory, min(room, size, LARGEST_READ), source), target)
    finally:
        os.close(own)


if __name__ == "__main__":
    main()
