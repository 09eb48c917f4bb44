"""A client's process: whether it lives, and what it has started. Nothing here signals or locks anything."""

from __future__ import annotations

import os
import time
from contextlib import suppress

from ..base.record import Record
from ..system import identity
from ..system.whereabouts import age as age_of

# Hooks are children of the client too, but they are gone by then.
_SETTLED_SECONDS = 2.0


class ClientProcess(Record):
    pid: int
    started: int | None = None
    boot: str | None = None
    namespace: str | None = None

    def alive(self) -> bool | None:
        """None where that cannot be seen."""
        if self.boot and self.boot != identity.boot_id():
            return False
        if self.pid <= 0 or (self.namespace and self.namespace != identity.namespace()):
            return None
        started = identity.start_time(self.pid)
        return started is not None and self.started in (None, started)


class ClientChild(Record):
    began: float
    pid: int
    stands_alone: bool  # in a session of its own and with no input, as the clients' commands are


def commands_of(client: int, wall: float) -> list[ClientChild]:
    """The client's children, oldest first, without the servers that it speaks to over their stdin."""
    from ..system.current import this_system  # `headway hook` loads this module

    system, found = this_system(), []
    parent = system.stat(client)
    for pid in system.children(client, parent.threads) if parent else ():
        if not (stat := system.stat(pid)) or stat.state == "exited" or pid == os.getpid():
            continue
        keys = system.descriptor(pid, 0)
        is_spoken_to = bool(keys and keys.kind in ("pipe", "socket") and keys != system.descriptor(client, 0))
        if (stat.session == pid or not is_spoken_to) and (age := _age(pid, stat.started)) is not None:
            found.append(ClientChild(began=wall - age, pid=pid, stands_alone=stat.session == pid and not is_spoken_to))
    return sorted(found, key=lambda child: child.began)


def process_in(folder: str, name: str, began_before: float, wall: float) -> ClientProcess | None:
    """For a client whose files name no pid: the only process of that name in the session's folder."""
    import psutil

    found = []
    for process in psutil.process_iter(["name", "cwd"]):
        if (process.info["name"], process.info["cwd"]) == (name, folder):
            started = identity.start_time(process.pid)
            if started and wall - (_age(process.pid, started) or 0.0) <= began_before:
                found.append(ClientProcess(pid=process.pid, started=started))
    return found[0] if len(found) == 1 else None


def _age(pid: int, started: int) -> float | None:
    if identity.LINUX:
        return age_of(started)  # psutil's `create_time` rests there on a boot time in whole seconds
    import psutil

    with suppress(psutil.Error):
        return time.time() - psutil.Process(pid).create_time()
    return None


def approved_at(client: int, asked_at: float, wall: float) -> float | None:
    """The start of the first command begun since approval was asked. No file says that it was given."""
    begun = (child.began for child in commands_of(client, wall) if child.began >= asked_at)
    return next((began for began in begun if wall - began >= _SETTLED_SECONDS), None)
