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


def commands_since(client: int, since: float, folder: str, wall: float) -> list[tuple[float, int]]:
    """(start, pid) of the client's children begun since then, oldest first.

    One client process can serve several sessions, so those that work in the session's folder are preferred.
    """
    import psutil  # `headway hook` loads this module

    inside, outside = [], []
    with suppress(psutil.Error):
        for child in psutil.Process(client).children():
            with suppress(psutil.Error):
                # On Linux, psutil's `create_time` rests on a boot time in whole seconds.
                started = identity.start_time(child.pid) or 0
                if (age := age_of(started) if identity.LINUX else time.time() - child.create_time()) is None:
                    continue
                began = wall - age
                if began >= since and child.status() != psutil.STATUS_ZOMBIE and child.pid != os.getpid():
                    (inside if f"{child.cwd()}/".startswith(f"{folder}/") else outside).append((began, child.pid))
    return sorted(inside or outside)


def approved_at(client: int, asked_at: float, folder: str, wall: float) -> float | None:
    """The start of the first command begun since approval was asked. No file says that it was given."""
    begun = (began for began, _ in commands_since(client, asked_at, folder, wall))
    return next((began for began in begun if wall - began >= _SETTLED_SECONDS), None)
