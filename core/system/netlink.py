"""Sockets and their byte counts, from the kernel's sock_diag interface (see sock_diag(7) and linux/tcp.h)."""

from __future__ import annotations

import os
import socket
import struct
import time
from collections.abc import Iterator

from .values import Blind, Closing, Family, Socket, SocketState

_NETLINK_SOCK_DIAG, _SOCK_DIAG_BY_FAMILY, _DUMP = 4, 20, 0x301
_ERROR, _DONE = 2, 3
_ESTABLISHED, _SYN_SENT, _TIME_WAIT, _CLOSE_WAIT, _LISTEN = 1, 2, 6, 8, 10
_FIN_WAIT_1, _FIN_WAIT_2 = 4, 5  # this end has finished sending, and may still receive
_STATES: dict[int, SocketState] = {_SYN_SENT: "connecting", _LISTEN: "listening"}
_STATES |= {_ESTABLISHED: "connected", _FIN_WAIT_1: "connected", _FIN_WAIT_2: "connected"}
_WANTED_STATES = 0xFFF & ~(1 << _TIME_WAIT)
_TIME_WAIT_SECONDS, RECENT_SECONDS = 60, 30
_INET_DIAG_INFO = 2
_UNIX_NAME, _UNIX_PEER, _SHOW_NAME_AND_PEER = 0, 2, 0x5
_HEADER = struct.Struct("=IHHII")
_INET = struct.Struct("=BBxx2s2s16s16s12xIII4xI")
_UNIX = struct.Struct("=xxBxI8x")
_TCP_INFO = struct.Struct("=2xBB40xI4xII60xQQ16xII")


def read_sockets(family: Family) -> dict[int, Socket]:
    try:
        if family == "unix":
            request = struct.pack("=BBxxIII8x", socket.AF_UNIX, 0, _WANTED_STATES, 0, _SHOW_NAME_AND_PEER)
            return dict(filter(None, map(parse_unix, _dump(request))))
        protocol = socket.IPPROTO_TCP if family == "tcp" else socket.IPPROTO_UDP
        found: dict[int, Socket] = {}
        for version in (socket.AF_INET, socket.AF_INET6):
            request = struct.pack("=BBBxI48x", version, protocol, 1 << (_INET_DIAG_INFO - 1), _WANTED_STATES)
            found.update(filter(None, (parse_inet(message, family) for message in _dump(request))))
    except OSError as error:
        raise Blind(f"the kernel does not list {family} sockets ({error.strerror or error})") from None
    ends = {(one.local, one.remote): inode for inode, one in found.items()}
    return {inode: one._replace(peer=ends.get((one.remote, one.local))) for inode, one in found.items()}


def read_closings() -> list[Closing]:
    """A connection stays in TIME-WAIT, at the end that closed first, and its timer tells since when."""
    found = []
    for version in (socket.AF_INET, socket.AF_INET6):
        for message in _dump(struct.pack("=BBxxI48x", version, socket.IPPROTO_TCP, 1 << _TIME_WAIT)):
            _, _, local_port, remote_port, local, remote, left, _, _, _ = _INET.unpack_from(message)
            if (age := _TIME_WAIT_SECONDS - left / 1000) < RECENT_SECONDS:
                ends = _address(version, local, local_port), _address(version, remote, remote_port)
                found.append(Closing(ends, time.monotonic() - age))
    return found


def parse_inet(message: bytes, family: Family) -> tuple[int, Socket] | None:
    if len(message) < _INET.size:
        return None
    version, state, local_port, remote_port, local, remote, _, unread, unsent, inode = _INET.unpack_from(message)
    info = dict(_attributes(message[_INET.size :])).get(_INET_DIAG_INFO, b"")
    resent, probes, *ago, sent, received, segments_in, segments_out = _TCP_INFO.unpack_from(
        info.ljust(_TCP_INFO.size, b"\0")
    )
    name = _STATES.get(state, "listening" if family == "udp" else "closed")
    if state == _CLOSE_WAIT and unsent:
        name = "connected"  # the other end has finished sending, but this one has not
    ends = _address(version, local, local_port), _address(version, remote, remote_port)
    counts = received, sent, segments_in, segments_out, unsent, unread, max(resent, probes)
    times = ago[0] / 1000, ago[1] / 1000, ago[2] / 1000
    return (inode, Socket(family, name, *ends, None, *counts, *times)) if inode else None


def parse_unix(message: bytes) -> tuple[int, Socket] | None:
    if len(message) < _UNIX.size:
        return None
    state, inode = _UNIX.unpack_from(message)
    attributes = dict(_attributes(message[_UNIX.size :]))
    name = os.fsdecode(attributes.get(_UNIX_NAME, b"").rstrip(b"\0").replace(b"\0", b"@"))
    peer = struct.unpack_from("=I", attributes.get(_UNIX_PEER, b"").ljust(4, b"\0"))[0] or None
    return inode, Socket("unix", _STATES.get(state, "listening" if name else "closed"), name, "", peer)


def split_messages(data: bytes) -> Iterator[tuple[int, bytes]]:
    offset = 0
    while offset + _HEADER.size <= len(data):
        length, kind, *_ = _HEADER.unpack_from(data, offset)
        if length < _HEADER.size:
            return
        yield kind, data[offset + _HEADER.size : offset + length]
        offset += (length + 3) & ~3


def _dump(request: bytes) -> Iterator[bytes]:
    with socket.socket(socket.AF_NETLINK, socket.SOCK_RAW, _NETLINK_SOCK_DIAG) as link:
        link.settimeout(1)
        link.send(_HEADER.pack(_HEADER.size + len(request), _SOCK_DIAG_BY_FAMILY, _DUMP, 1, 0) + request)
        while True:
            for kind, body in split_messages(link.recv(1 << 16)):
                if kind in (_DONE, _ERROR):
                    # A machine without IPv6 has nothing to list, which is no failure.
                    if (code := -struct.unpack_from("=i", body.ljust(4, b"\0"))[0]) and request[0] != socket.AF_INET6:
                        raise OSError(code, os.strerror(code))
                    return
                yield body


def _attributes(data: bytes) -> Iterator[tuple[int, bytes]]:
    offset = 0
    while offset + 4 <= len(data):
        length, kind = struct.unpack_from("=HH", data, offset)
        if length < 4:
            return
        yield kind, data[offset + 4 : offset + length]
        offset += (length + 3) & ~3


def _address(version: int, packed: bytes, port: bytes) -> str:
    if version == socket.AF_INET6 and not packed.startswith(b"\0" * 10 + b"\xff\xff"):
        host = f"[{socket.inet_ntop(socket.AF_INET6, packed)}]"
    else:
        host = socket.inet_ntoa(packed[12:] if version == socket.AF_INET6 else packed[:4])
    return f"{host}:{int.from_bytes(port)}"
