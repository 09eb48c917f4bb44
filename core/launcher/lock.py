"""A watcher's lock file, which shows whether it runs and how it fares.

The watcher holds an exclusive flock on it. It says "VERSION PID", and then at a fixed offset has a note in JSON. Its
mtime is the last good round. It is written over and never grows, so that this also works on a full disk.
"""

from __future__ import annotations

import errno
import fcntl
import json
import os
import time
from contextlib import suppress

from .. import VERSION
from ..base.record import Record
from ..config.home import Home, open_private
from ..config.place import name_of, place

HEAD_BYTES, NOTE_BYTES = 32, 2016
LONGEST_CAUSE = 150  # two of them fit a note, however they are escaped
_PROBE_SECONDS = 1.0


class WatcherState(Record):
    name: str = ""  # of its place
    running: bool = False
    pid: int | None = None
    version: str | None = None
    looked_at: float | None = None  # when anyone last sampled its jobs

    # The note.
    starting: bool = False  # it has not yet finished a round, good or bad
    log_offset: int = 0  # where in the log the words of one that is starting begin
    install: str = ""  # the install from which a watcher last worked here
    looked_mono: float | None = None
    failure: str | None = None  # why its rounds fail
    passing: bool = False  # that failure may pass by itself
    skipped: str | None = None  # a job that it cannot watch, and why


def watcher_state(home: Home, name: str | None = None) -> WatcherState:
    """Of the watcher of that name, or of this process's place."""
    name = name or name_of(place(home))
    try:
        fd = os.open(home.watcher_lock(name), os.O_RDONLY | os.O_CLOEXEC | os.O_NONBLOCK)
    except OSError:
        return WatcherState(name=name)
    try:
        # The lock first: what is read after that is the last word of a watcher that has gone.
        running = not _try_lock(fd, fcntl.LOCK_SH)
        return _read(fd, running).replace(name=name)
    except OSError:
        return WatcherState(name=name)
    finally:
        release(fd)


def watcher_names(home: Home) -> list[str]:
    """Of all that have a lock file."""
    try:
        files = sorted(os.listdir(home.path))
    except OSError:
        return []
    locks = (file for file in files if file.startswith("watcher-") and file.endswith(".lock"))
    return [file.removeprefix("watcher-").removesuffix(".lock") for file in locks]


def running_watchers(home: Home) -> dict[str, WatcherState]:
    return {name: state for name in watcher_names(home) if (state := watcher_state(home, name)).running}


def claim(home: Home, name: str | None = None) -> int | None:
    """The locked descriptor, or None if a watcher holds the lock. The claimant's PID is still to be written."""
    path = home.watcher_lock(name or name_of(place(home)))
    fd, deadline = open_private(path, os.O_RDWR | os.O_CREAT), time.monotonic() + _PROBE_SECONDS
    try:
        while not _try_lock(fd, fcntl.LOCK_EX):
            if not _try_lock(fd, fcntl.LOCK_SH):
                os.close(fd)
                return None
            # It was only another command's probe.
            fcntl.flock(fd, fcntl.LOCK_UN)
            if time.monotonic() > deadline:
                raise BlockingIOError(errno.EBUSY, "another process keeps it locked", path)
            time.sleep(0.001)
        os.pwrite(fd, f"{VERSION} ".encode().ljust(HEAD_BYTES + NOTE_BYTES), 0)
        os.lseek(fd, len(VERSION) + 1, os.SEEK_SET)
        touch(fd)
    except OSError:
        release(fd)
        raise
    return fd


def sign(lock: int) -> None:
    """Name this process, and its release, as the lock's holder."""
    os.pwrite(lock, f"{VERSION} {os.getpid()}\n".encode().ljust(HEAD_BYTES), 0)


def write_note(lock: int, looked_at: float, **note: object) -> None:
    """`note` is fields of WatcherState."""
    short = {key: value[:LONGEST_CAUSE] if isinstance(value, str) else value for key, value in note.items()}
    os.pwrite(lock, json.dumps(short, ensure_ascii=False).encode(errors="replace").ljust(NOTE_BYTES), HEAD_BYTES)
    touch(lock, looked_at)


def touch(lock: int | str, wall: float | None = None) -> None:
    # With a time of its own, since a file server's clock may differ from this host's.
    wall = wall or time.time()
    os.utime(lock, (wall, wall))


def release(fd: int) -> None:
    """Closing alone would leave the lock to a child that another thread has forked meanwhile."""
    with suppress(OSError):
        fcntl.flock(fd, fcntl.LOCK_UN)
    os.close(fd)


def _read(fd: int, running: bool) -> WatcherState:
    data = os.pread(fd, HEAD_BYTES + NOTE_BYTES, 0)
    try:
        note = dict(json.loads(data[HEAD_BYTES:].decode(errors="replace")))
    except (ValueError, TypeError):
        note = {}
    state = WatcherState.from_stored(note).replace(looked_at=os.fstat(fd).st_mtime)
    if not running:
        return state
    version, _, pid = data[:HEAD_BYTES].decode(errors="replace").partition(" ")
    return state.replace(running=True, pid=int(pid) if pid.strip().isdecimal() else None, version=version)


def _try_lock(fd: int, kind: int) -> bool:
    try:
        fcntl.flock(fd, kind | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True
