"""The one rule for whether a home's jobs are watched, for commands, `status`, `--check`, metrics and the console.

Every job is served by the watcher of its own place, or else by another. So all are watched if at least one watcher
runs, all that run do their rounds, and the one for this place does not fail to start.
"""

from __future__ import annotations

import time

from ..base.record import Record
from ..config.home import Home
from .lock import running_watchers, watcher_state
from .start import install_mark, no_watcher_outside, rounds_problem, start_problem

START_SECONDS = 3.0


class WatcherHealth(Record):
    state: str  # "ok", "idle" (there is nothing to watch), "down" or "stuck"
    problem: str | None = None  # one line; there is one if it is down or stuck
    pid: int | None = None  # of this place's watcher, else of another

    @property
    def up(self) -> bool:
        return self.pid is not None and self.problem is None


def watcher_health(home: Home, wall: float, *, is_needed: bool) -> WatcherHealth:
    own = watcher_state(home)
    running = [own] if own.running else []
    running += [state for name, state in running_watchers(home).items() if name != own.name]
    pid = running[0].pid if running else None
    if not is_needed:
        return WatcherHealth(state="idle", pid=pid)
    if problem := start_problem(home, own):
        return WatcherHealth(state="down", problem=problem)
    for state in running:
        if problem := rounds_problem(state, own.name, wall) or state.skipped:
            return WatcherHealth(state="stuck", problem=problem, pid=pid)
    if not running:
        return WatcherHealth(
            state="down", problem=no_watcher_outside(home) if home.is_read_only else "the watcher is not running"
        )
    return WatcherHealth(state="ok", pid=pid)


def await_start(home: Home, *, unless_proven: bool = False) -> None:
    """Wait until a watcher that is starting has done a round or has ended, so that its health is known.

    With `unless_proven`, do not wait if the last watcher here worked and nothing has been installed since.
    """
    state, deadline = watcher_state(home), time.monotonic() + START_SECONDS
    if state.starting and unless_proven and state.install == install_mark():
        return
    while state.running and state.starting and time.monotonic() < deadline:
        time.sleep(0.005)
        state = watcher_state(home, state.name)
