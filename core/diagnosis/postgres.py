"""What a local PostgreSQL does for a client, from its backends' titles, which any user can read.

A title reads `postgres: [CLUSTER: ]USER DATABASE HOST(PORT) ACTIVITY`, with the client's own port, or `[local]`.
A parallel worker's reads `postgres: [CLUSTER: ]parallel worker for PID N`, and it is no child of that backend.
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
BACKENDS_NAMED = 20
_BUSY = ("running", "disk")
_TITLE = re.compile(r"postgres: .* (\S+) (?:\S+\((\d+)\)|\[local\]) ?(.*)")
_WORKER_TITLE = re.compile(r"postgres: .*parallel worker for PID (\d+)")


class Backend(NamedTuple):
    pid: int
    stat: Stat
    database: str
    port: str | None
    activity: str  # a command's tag, never its text

    @property
    def is_waiting(self) -> bool:
        return self.activity.endswith(" waiting")


def backend_of(system: System, pid: int) -> Backend | None:
    title = _TITLE.fullmatch(_title(system, pid))
    return Backend(pid, stat, *title.groups()) if title and (stat := system.stat(pid)) else None


def explain(system: System, client: Member, socket: Socket, place: str, peer: int | None) -> WaitFinding | None:
    if socket.peer is None or (peer and not backend_of(system, peer)):
        return None
    # A pool has a socket for each backend, so the titles are read once for all of them.
    backends = system.table("backends", lambda: [one for pid in system.named(NAME) if (one := backend_of(system, pid))])
    if not (own := [one for one in backends if _serves(one, client, socket, place, peer)]):
        return None
    if len(own) > 1:
        return system.table(
            f"backends of {client.pid} at {place}", lambda: _one_of(system, client, place, own, backends)
        )
    [backend] = own
    if backend.activity.startswith("idle") or not backend.activity:
        return None  # nothing was asked of it, so the client waits for something else
    if not backend.is_waiting:
        what = f"waits for PostgreSQL at {place}, whose backend {backend.pid} runs its {backend.activity}"
        step = f"See the query: SELECT * FROM pg_stat_activity WHERE pid = {system.inner_pid(backend.pid)}"
        holder = _at_work(system, [backend]) or backend.pid
        return finding_about(client, Rank.NETWORK, "network", what, holder, next_step=step)
    what = f"waits for PostgreSQL: {backend.activity.removesuffix(' waiting')} is waiting for a lock"
    holders = f"pg_blocking_pids({system.inner_pid(backend.pid)})"
    if not (suspects := _suspects(backend, backends)):
        return finding_about(client, Rank.LOCK, "lock", what, next_step=f"Find the holder: SELECT {holders}")
    first = suspects[0]
    doing = "is idle in a transaction" if first.activity.startswith(IN_TRANSACTION) else f"runs {first.activity}"
    what += f", and backend {first.pid} {doing}" + f", as one of {len(suspects)} that may hold it" * (len(suspects) > 1)
    step = f"Let the session that shows '{first.activity}' finish. This ends whichever does hold the lock: "
    step += f"SELECT pg_terminate_backend(unnest({holders}))"
    return finding_about(client, Rank.LOCK, "lock", what, _at_work(system, [first]) or first.pid, next_step=step)


def _title(system: System, pid: int) -> str:
    return " ".join(system.command(pid)).strip()


def _one_of(system: System, client: Member, place: str, own: list[Backend], backends: list[Backend]) -> WaitFinding:
    """Another user's Unix socket does not show its process, so any of these backends may be the client's."""
    own = sorted(own, key=lambda one: (int(one.stat.started), one.pid))
    pids = ", ".join(str(system.inner_pid(one.pid)) for one in own[:BACKENDS_NAMED])
    step = (
        f"Find its own, and what blocks it: SELECT pg_blocking_pids(pid), * FROM pg_stat_activity WHERE pid IN ({pids})"
    )
    what = f"waits for PostgreSQL at {place}, in one of {len(own)} backends"
    if not (running := [one for one in own if not one.is_waiting]):
        holder = next((one.pid for one in _suspects(own[0], backends)), None)
        what += " that all wait for a lock" + f", which backend {holder} may hold" * bool(holder)
        return finding_about(client, Rank.LOCK, "lock", what, holder, next_step=step)
    if waiting := len(own) - len(running):
        what += f", with {waiting} of them waiting for a lock"
    holder = _at_work(system, running) or running[0].pid
    return finding_about(client, Rank.NETWORK, "network", what, holder, next_step=step)


def _at_work(system: System, backends: list[Backend]) -> int | None:
    """The first of them that is on a CPU or a disk, or else the first of their parallel workers that is."""
    if busy := [one.pid for one in backends if one.stat.state in _BUSY]:
        return busy[0]
    if not (workers := system.table("busy parallel workers", lambda: _busy_workers(system))):
        return None
    leaders = {(one.stat.parent, system.inner_pid(one.pid)) for one in backends}
    return next((pid for pid, leader in workers.items() if leader in leaders), None)


def _busy_workers(system: System) -> dict[int, tuple[int, int]]:
    """For each one's PID, its server's PID and its backend's, the latter as that server knows it."""
    return {
        pid: (stat.parent, int(title[1]))
        for pid in sorted(system.named(NAME))
        if (title := _WORKER_TITLE.fullmatch(_title(system, pid)))
        and (stat := system.stat(pid))
        and stat.state in _BUSY
    }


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
    active = [one for one in same if one.activity not in ("", "idle") and not one.is_waiting]
    return sorted(active, key=lambda one: (not one.activity.startswith(IN_TRANSACTION), int(one.stat.started)))
