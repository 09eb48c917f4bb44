"""Does a watcher's work once, in the calling process, where no watcher does it. `--check` uses this."""

from __future__ import annotations

import time
from contextlib import suppress

from ..config import settings
from ..engine.engine import Engine
from ..errors import StoreError
from ..launcher.lock import WatcherState, running_watchers, touch, watcher_state
from ..launcher.watcher_health import await_start
from ..queries.status import health_of

WATCHER_PATIENCE_SECONDS = 1.0


def look_if_nobody_does(engine: Engine) -> tuple[float, str | None]:
    """Sample the jobs here unless watchers do. Returns for how long nobody had looked, and the watcher's problem."""
    jobs, unobserved = engine.store.jobs, 0.0
    if not engine.needs_watcher():
        return 0.0, None
    if engine.home.is_read_only:
        if (health := health_of(engine)).pid is None:
            raise StoreError(str(health.problem))
        return 0.0, health.problem
    own = watcher_state(engine.home)
    is_up = own.running and health_of(engine).up
    deadline = time.monotonic() + WATCHER_PATIENCE_SECONDS
    while (due := jobs.any_due(engine.clock().mono)) and is_up and time.monotonic() < deadline:
        time.sleep(0.02)
    if due or not is_up:
        unobserved = _stand_in(engine, own)
    elif not own.starting:
        return 0.0, None
    engine.announce_work()
    await_start(engine.home)
    return unobserved, health_of(engine).problem


def _stand_in(engine: Engine, own: WatcherState) -> float:
    from .scheduler import Watcher

    last = max(own.looked_at or 0.0, min((job.armed_at for job in engine.store.jobs.live()), default=0.0))
    if not Watcher(engine).stand_in():
        return 0.0
    with suppress(OSError):
        if not own.running:
            touch(engine.home.watcher_lock(own.name))
    return max(0.0, time.time() - last)


def look_at_agents_if_nobody_does(engine: Engine) -> None:
    if engine.agents.watched() and not running_watchers(engine.home):
        from ..agents.monitor import Monitor

        Monitor(engine).look(settings.load(engine.home))
