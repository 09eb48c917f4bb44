"""Asking the relay of `headway run` to read its own descendants, where Yama lets no other process do so.

The relay answers its own user on an abstract socket, with waits and stacks. Access to the job's memory never leaves
Headway's own processes: for stacks, it goes to a helper that the relay starts, which then answers in its place.
"""

from __future__ import annotations

import json
import os
import socket
import struct
from contextlib import ExitStack, nullcontext, suppress
from typing import Any

from . import turns
from .detach import start_detached
from .identity import start_time
from .own_process import not_adopting
from .threads import open_memory, read_waits
from .values import MOST_DUMPED

REQUEST_SECONDS = 1.0


def listen() -> socket.socket:
    server = socket.socket(socket.AF_UNIX)
    server.bind(_address(os.getpid()))
    server.listen()
    return server


def serve(server: socket.socket) -> None:
    """For a thread of the relay. It ends quietly once no connection can be taken."""
    with server, suppress(OSError):
        while True:
            with server.accept()[0] as link, suppress(Exception):
                link.settimeout(REQUEST_SECONDS)
                if _is_neighbour(*_peer(link)):
                    _answer(link, *json.loads(link.recv(4096)))


def ask(relay: int, question: str, pids: list[int], seconds: float) -> Any:
    """Raises OSError or ValueError if it does not answer."""
    turn = turns.STACKS.take() if question == "stacks" else nullcontext()
    with turn, socket.socket(socket.AF_UNIX) as link:
        link.settimeout(seconds)
        link.connect(_address(relay))
        if _peer(link)[0] != relay:
            raise ConnectionRefusedError("another process has its address")
        link.sendall(json.dumps([question, pids[:MOST_DUMPED]]).encode())
        with link.makefile("rb") as answer:
            return json.load(answer)


def _answer(link: socket.socket, question: str, pids: list[int]) -> None:
    if question == "waits":
        link.sendall(json.dumps(read_waits(int(pids[0]), with_calls=True)).encode())
        return
    with ExitStack() as stack:
        ours, theirs = (stack.enter_context(end) for end in socket.socketpair())
        memories = {}
        for pid in map(int, pids[:MOST_DUMPED]):
            with suppress(OSError):
                memories[pid] = open_memory(pid)
                stack.callback(os.close, memories[pid])
        link.settimeout(None)
        socket.send_fds(ours, [json.dumps([*memories]).encode()], [link.fileno(), *memories.values()])
        with not_adopting():
            start_detached("system.lent_memory", [], theirs.fileno())


def _address(relay: int) -> str:
    return f"\0headway-relay-{relay}-{start_time(relay)}"


def _is_neighbour(pid: int, user: int) -> bool:
    """An abstract socket can be reached from a sandbox that hides the job's files, and with them its home."""
    return user == os.geteuid() and os.readlink(f"/proc/{pid}/ns/mnt") == os.readlink("/proc/self/ns/mnt")


def _peer(link: socket.socket) -> tuple[int, int]:
    """Its PID and user."""
    return struct.unpack("=iI4x", link.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12))
