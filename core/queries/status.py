"""How Headway itself fares: its watcher, its settings and its notifiers."""

from __future__ import annotations

from typing import Any

from .. import VERSION
from ..config import settings
from ..config.place import is_sandbox
from ..engine.engine import Engine
from ..errors import HeadwayError, SettingsError
from ..launcher.lock import running_watchers
from ..launcher.watcher_health import WatcherHealth, await_start, watcher_health
from ..system.sandbox import home_remedy, is_in_sandbox


def health_of(engine: Engine) -> WatcherHealth:
    return watcher_health(engine.home, engine.clock().wall, is_needed=engine.needs_watcher())


def status_view(engine: Engine) -> dict[str, Any]:
    from ..notify.failures import notifier_failures  # every command loads this module as it closes

    await_start(engine.home)
    watcher, (armed, stalled) = health_of(engine), engine.store.jobs.counts()
    try:
        settings.load(engine.home)
        settings_error = None
    except SettingsError as error:
        settings_error = str(error)
    return {
        "home": engine.home.path,
        "version": VERSION,
        "watcher_pid": watcher.pid,
        "watcher_responsive": watcher.up,
        "watcher_problem": watcher.problem,
        "armed": armed,
        "stalled": stalled,
        "open_incidents": len(engine.store.incidents.open()),
        "settings_error": settings_error,
        "notifier_failures": notifier_failures(engine.store),
    }


def watcher_warning(engine: Engine) -> str | None:
    """What to add to an answer while jobs are not watched."""
    try:
        if engine.store.database.is_gone() or not engine.needs_watcher():
            return None
        await_start(engine.home, unless_proven=True)
        if (health := health_of(engine)).state == "down":
            engine.announce_work()  # it may have been killed since the command began
            await_start(engine.home)
            health = health_of(engine)
    except (HeadwayError, OSError):
        return None  # the command has its own answer to a store that cannot be read
    if is_in_sandbox() and health.up and all(map(is_sandbox, running_watchers(engine.home))):
        return f"no notice can leave until a watcher runs outside; {home_remedy()}"
    return health.problem and f"jobs may go unwatched: {health.problem}"
