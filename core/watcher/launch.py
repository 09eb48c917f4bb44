"""Starting the watcher, and telling whether one runs.

The watcher holds an exclusive flock on its lock file, which says "VERSION PID" and whose mtime is its last pass. The
starter takes that lock and hands it down, so any number of racing commands start one watcher.
"""

from __future__ import annotations

import fcntl
import os
import time

from .. import VERSION
from ..detach import is_detached, start_detached
from ..errors import HeadwayError
from ..home import open_private
from ..record import Record
from ..system import identity

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ..home import Home

UNRESPONSIVE_SECONDS = 10.0


class WatcherState(Record):
    running: bool = False
    pid: int | None = None
    version: str | None = None
    looked_at: float | None = None  # when anyone last sampled this home's jobs

    def responsive(self, wall: float) -> bool:
        return self.running and self.looked_at is not None and wall - self.looked_at < UNRESPONSIVE_SECONDS


def watcher_state(home: Home, namespace: str | None = None) -> WatcherState:
    try:
        fd = os.open(home.watcher_lock(namespace or identity.namespace()), os.O_RDONLY | os.O_CLOEXEC)
    except OSError:
        return WatcherState()
    try:
        looked_at = os.fstat(fd).st_mtime
        if _try_lock(fd, fcntl.LOCK_SH):
            return WatcherState(looked_at=looked_at)
        version, _, pid = os.read(fd, 100).decode(errors="replace").partition(" ")
        number = int(pid) if pid.strip().isdecimal() else None
        return WatcherState(running=True, pid=number, version=version, looked_at=looked_at)
    finally:
        os.close(fd)


def claim(home: Home) -> int | None:
    """The locked descriptor, or None if a watcher holds the lock. The claimant's PID is still to be written."""
    fd = open_private(home.watcher_lock(identity.namespace()), os.O_RDWR | os.O_CREAT)
    try:
        while not _try_lock(fd, fcntl.LOCK_EX):
            if not _try_lock(fd, fcntl.LOCK_SH):
                os.close(fd)
                return None
            # It was only another command's probe.
            fcntl.flock(fd, fcntl.LOCK_UN)
            time.sleep(0.001)
        # Written over, not truncated first, so that it also works on a full disk.
        os.ftruncate(fd, os.write(fd, f"{VERSION} ".encode()))
    except OSError:
        os.close(fd)
        raise
    return fd


def ensure_watcher(home: Home) -> bool:
    """Start a watcher unless one of this or a later release runs. False if none could be started."""
    try:
        state = watcher_state(home)
        if state.running and not (_release(state.version or "") < _release(VERSION) and _retire(home, state)):
            return True
        if (lock := claim(home)) is not None:
            try:
                start_detached("watcher", [home.path, home.settings_folder], lock, log=home.watcher_log, sign=True)
            finally:
                os.close(lock)
    except OSError:
        return False
    return True


def take_over(home: Home) -> int:
    """The lock, for a watcher in this very process."""
    for _ in range(5):
        if (lock := claim(home)) is not None:
            os.write(lock, f"{os.getpid()}\n".encode())
            return lock
        if not _retire(home, watcher_state(home)):
            time.sleep(0.05)
    raise HeadwayError(f"a watcher (pid {watcher_state(home).pid}) already runs for {home.path}")


def _retire(home: Home, state: WatcherState) -> bool:
    """End a detached watcher; one that a service manager runs is left to it. True once it is gone."""
    import signal

    from ..system.portable import this_system

    system = this_system()
    if state.pid is None or not (stat := system.stat(state.pid)) or not is_detached(system.command(state.pid)):
        return False
    for number in (signal.SIGTERM, signal.SIGCONT):
        system.signal(state.pid, stat.started, number)
    deadline = time.monotonic() + 2
    while (running := watcher_state(home).running) and time.monotonic() < deadline:
        time.sleep(0.01)
    return not running


def _release(version: str) -> list[int]:
    return [int(part) for part in version.split(".") if part.isdecimal()]


def _try_lock(fd: int, kind: int) -> bool:
    try:
        fcntl.flock(fd, kind | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True
