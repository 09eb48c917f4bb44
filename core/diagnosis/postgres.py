"""What a local PostgreSQL does for a client, from its backends' titles, which any user can read.

A title reads `postgres: [CLUSTER: ]USER DATABASE HOST(PORT) ACTIVITY`, with the client's own port, or `[local]`.
"""

from __future__ import annotations

import re
from typing import NamedTuple

from ..processes.tree import Member
from ..system.interface import System
from ..system.values import Socket, Stat
from .findings import Rank, WaitFinding, finding_about

NAME = "postgres"
IN_TRANSACTION = "idle in transaction"
_TITLE = re.compile(r"postgres: .* (\S+) (?:\S+\((\d+)\)|\[local\]) ?(.*)")


class Backend(NamedTuple):
    pid: int
    stat: Stat
    database: str
    port: str | None
    activity: str  # a command's tag, never its text


def backend_of(system: System, pid: int) -> Backend | None:
    title = _TITLE.fullmatch(" ".join(system.command(pid)).strip())
    return Backend(pid, stat, *title.groups()) if title and (stat := system.stat(pid)) else None


def explain(system: System, client: Member, socket: Socket, place: str, peer: int | None) -> WaitFinding | None:
    if socket.peer is None or (peer and not backend_of(system, peer)):
        return None
    backends = [backend for pid in system.named(NAME) if (backend := backend_of(system, pid))]
    if len(own := [one for one in backends if _serves(one, client, socket, place, peer)]) != 1:
        return None
    [backend] = own
    if backend.activity.startswith("idle") or not backend.activity:
        return None  # nothing was asked of it, so the client waits for something else
    if not backend.activity.endswith(" waiting"):
        what = f"waits for PostgreSQL at {place}, whose backend {backend.pid} runs its {backend.activity}"
        step = f"See the query: SELECT * FROM pg_stat_activity WHERE pid = {system.inner_pid(backend.pid)}"
        return finding_about(client, Rank.NETWORK, "network", what, backend.pid, next_step=step)
    what = f"waits for PostgreSQL: {backend.activity.removesuffix(' waiting')} is waiting for a lock"
    holders = f"pg_blocking_pids({system.inner_pid(backend.pid)})"
    if not (suspects := _suspects(backend, backends)):
        return finding_about(client, Rank.LOCK, "lock", what, next_step=f"Find the holder: SELECT {holders}")
    first = suspects[0]
    doing = "is idle in a transaction" if first.activity.startswith(IN_TRANSACTION) else f"runs {first.activity}"
    what += f", and backend {first.pid} {doing}" + f", as one of {len(suspects)} that may hold it" * (len(suspects) > 1)
    step = f"Let the session that shows '{first.activity}' finish. This ends whichever does hold the lock: "
    step += f"SELECT pg_terminate_backend(unnest({holders}))"
    return finding_about(client, Rank.LOCK, "lock", what, first.pid, next_step=step)


def _serves(backend: Backend, client: Member, socket: Socket, place: str, peer: int | None) -> bool:
    if peer:
        return backend.pid == peer
    if socket.family == "tcp":
        return backend.port == socket.local.rpartition(":")[2]
    is_busy = not backend.activity.startswith("idle")
    return ".s.PGSQL." in place and backend.port is None and is_busy and backend.stat.started >= client.stat.started


def _suspects(waiter: Backend, backends: list[Backend]) -> list[Backend]:
    """No title shows who holds a lock. Of that database's open transactions, an idle, old one is likeliest."""
    same = [one for one in backends if (one.stat.parent, one.database) == (waiter.stat.parent, waiter.database)]
    active = [one for one in same if one.activity not in ("", "idle") and not one.activity.endswith(" waiting")]
    return sorted(active, key=lambda one: (not one.activity.startswith(IN_TRANSACTION), int(one.stat.started)))
