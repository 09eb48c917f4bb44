"""Starting the watcher of this process's place, and telling whether it works.

The starter takes the watcher's lock and hands it down, so any number of racing commands start one watcher.
"""

from __future__ import annotations

import os
import sys
import time
from contextlib import suppress

from .. import VERSION
from ..base.digest import digest
from ..config.home import Home, open_private
from ..config.place import differences, name_of, place, place_of
from ..errors import HeadwayError
from ..model import Job
from ..system.detach import import_root, is_detached, start_detached
from ..system.sandbox import home_remedy
from .lock import WatcherState, claim, running_watchers, sign, watcher_state, write_note

UNRESPONSIVE_SECONDS = 10.0
FAILING_SECONDS = 2.0  # of rounds that fail for a reason that will not pass by itself
RETRY_SECONDS = 2.0

# By lock file: when this process last tried to start a watcher, and why the last one that it knows of did not start.
_tried_at: dict[str, float] = {}
_start_failures: dict[str, str] = {}


def ensure_watcher(home: Home) -> bool:
    """Start a watcher unless one of this or a later release runs. False if none could be started."""
    if home.is_read_only:
        return bool(running_watchers(home))
    here = place(home)
    state, key = watcher_state(home, name_of(here)), home.watcher_lock(name_of(here))
    if state.running and not (is_older(state) and retire(home, state)):
        return True
    if key in _tried_at and _start_failure(home, state) and time.monotonic() - _tried_at[key] < RETRY_SECONDS:
        return False
    _tried_at[key] = time.monotonic()
    try:
        _start(home, here, state)
    except OSError as error:
        _start_failures[key] = f"{error.filename}: {error.strerror}" if error.filename else error.strerror or str(error)
        return False
    return True


def watcher_problem(home: Home) -> str | None:
    """Why the watcher of this process's place cannot start, or does not do its rounds. It starts nothing.

    One that is just starting is no problem, and neither is one that `ensure_watcher` has yet to try to replace.
    """
    if home.is_read_only:
        return None if running_watchers(home) else no_watcher_outside(home)
    state = watcher_state(home)
    return start_problem(home, state) or rounds_problem(state, state.name, time.time())


def no_watcher_outside(home: Home) -> str:
    return f"cannot write the home {home.path}, and no watcher answers from outside; {home_remedy()}"


def has_watcher(home: Home, job: Job) -> bool:
    """Whether a live watcher of the job's own place holds its lock."""
    return watcher_state(home, name_of(place_of(job))).running


def start_problem(home: Home, own: WatcherState) -> str | None:
    cause = _start_failure(home, own)
    return cause and f"the watcher cannot start: {cause}"


def rounds_problem(state: WatcherState, here: str, wall: float) -> str | None:
    if not state.running:
        return None
    lapse = wall - (state.looked_at or wall)
    if state.looked_mono is not None and "clock" not in differences(state.name, here):
        lapse = time.monotonic() - state.looked_mono  # which neither a suspend nor a clock step moves
    if lapse < (FAILING_SECONDS if state.failure and not state.passing else UNRESPONSIVE_SECONDS):
        return None
    cause = f": {state.failure}" if state.failure else ""
    return f"the watcher (pid {state.pid or 'unknown'}) has not looked for {lapse:,.0f} seconds{cause}"


def install_mark() -> str:
    """Changes when Headway, or a package beside it, is installed or removed."""
    folders = (import_root(), os.path.dirname(__file__))
    times = [os.stat(folder).st_mtime_ns for folder in folders if os.path.isdir(folder)]
    return digest(ascii((sys.executable, times)).encode())[:16]


def take_over(home: Home) -> int:
    """The lock, for a watcher in this very process."""
    for _ in range(5):
        if (lock := claim(home)) is not None:
            sign(lock)
            return lock
        if not retire(home, watcher_state(home)):
            time.sleep(0.05)
    raise HeadwayError(f"a watcher (pid {watcher_state(home).pid}) already runs for {home.path}")


def is_older(state: WatcherState) -> bool:
    return _release(state.version or "") < _release(VERSION)


def retire(home: Home, state: WatcherState) -> bool:
    """End a detached watcher; one that a service manager runs is left to it. True once it is gone."""
    if state.pid is None:
        return False
    import signal

    from ..system.current import this_system

    system = this_system()
    if not (stat := system.stat(state.pid)) or not is_detached(system.command(state.pid)):
        return False
    try:
        for number in (signal.SIGTERM, signal.SIGCONT):
            system.signal(state.pid, stat.started, number)
    except PermissionError:
        return False
    deadline = time.monotonic() + 2
    while (stays := watcher_state(home, state.name).pid == state.pid) and time.monotonic() < deadline:
        time.sleep(0.01)
    return not stays


def _start(home: Home, here: str, before: WatcherState) -> None:
    if (lock := claim(home, before.name)) is None:
        return
    log = None
    try:
        with suppress(OSError):  # now, so that a sandbox need not wait for the watcher's first round
            os.close(open_private(home.calls, os.O_WRONLY | os.O_CREAT))
        log = _open_log(home)
        offset = 0 if log is None else os.fstat(log).st_size
        install = "" if before.starting else before.install
        write_note(lock, time.time(), starting=True, log_offset=offset, install=install, looked_mono=time.monotonic())
        start_detached("watcher", [home.path, home.settings_folder, here], lock, log=log, sign=True)
    finally:
        os.close(lock)
        if log is not None:
            os.close(log)


def _open_log(home: Home) -> int | None:
    """None if it cannot be written: a watcher is better without a log than not there."""
    flags = os.O_WRONLY | os.O_CREAT | os.O_APPEND | os.O_NONBLOCK
    try:
        try:
            return open_private(home.watcher_log, flags)
        except PermissionError:
            os.unlink(home.watcher_log)  # release 0.1.0 left it to root, if it ran under sudo
            return open_private(home.watcher_log, flags)
    except OSError:
        return None


def _start_failure(home: Home, state: WatcherState) -> str | None:
    """It stands until a watcher has got as far as a round, so it does not come and go with each new try."""
    key = home.watcher_lock(state.name)
    if state.running and not state.starting:
        _start_failures.pop(key, None)
    elif state.starting and not state.running and key in _tried_at:
        # Without words, it may be one that was killed as it started; the cause of this process's own try says more.
        words = _last_words(home, state.log_offset)
        _start_failures[key] = words or _start_failures.get(key) or "it ended as it started, and gave no reason"
    return _start_failures.get(key)


def _last_words(home: Home, offset: int) -> str:
    try:
        with open(home.watcher_log, "rb") as log:
            log.seek(max(offset, log.seek(0, os.SEEK_END) - 4096))
            return log.read().decode(errors="replace").strip().rpartition("\n")[2][:300]
    except OSError:
        return ""


def _release(version: str) -> list[int]:
    return [int(part) for part in version.split(".") if part.isdecimal()]
