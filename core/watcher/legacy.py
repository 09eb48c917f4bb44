"""Taking over from release 0.1.0, which had one watcher, and one lock, for each PID namespace.

Whoever holds that lock watches the jobs that release armed. Holding it also keeps its `run` from starting old watchers.
"""

from __future__ import annotations

import time

from ..config.home import Home
from ..config.hosts import own_folder
from ..launcher.lock import claim, sign, watcher_state
from ..launcher.start import ensure_watcher, is_older, retire
from ..system import identity

RELIEF_SECONDS = 10.0


def take_old_lock(home: Home) -> int | None:
    """None if release 0.1.0 has not been here, or if another watcher keeps the lock."""
    state = watcher_state(home, identity.namespace())
    if state.looked_at is None or (state.running and not (is_older(state) and retire(home, state))):
        return None
    try:
        if (lock := claim(home, state.name)) is not None:
            sign(lock)
    except OSError:
        return None
    return lock


def start_for_old_release(home: Home) -> None:
    """For a process that release 0.1.0 has started with its lock. The watcher ends it when it takes that lock."""
    if home.path != home.settings_folder:
        home = home.replace(path=own_folder(home.path))
    if ensure_watcher(home):
        time.sleep(RELIEF_SECONDS)
