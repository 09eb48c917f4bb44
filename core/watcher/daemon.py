"""The watcher as a process: its loop, its services, its housekeeping and when it exits."""

from __future__ import annotations

import logging
import os
import time
from collections.abc import Callable
from contextlib import suppress

from .. import settings
from ..agents.service import AgentService
from ..clock import Moment
from ..engine import Engine
from ..errors import SettingsError, StoreError
from ..notify.service import NoticeService
from ..sources.baselines import signature, stat_or_none
from ..sources.kept_output import sweep
from ..system import identity
from .launch import watcher_state
from .service import Service
from .watcher import Watcher

TICK_SECONDS = 0.25
CHORES_SECONDS = 1.0
LINGER_SECONDS = 2.0  # so that a script's next command finds it still there
PAUSE_SECONDS = 1.0  # a gap this long between two ticks means that the watcher, and perhaps all else, stood still
BUSY_SECONDS = 0.5  # it does not wait long for a locked store, but tries again at the next tick
KEPT_DAYS = 30
PRUNED_AT_ONCE = 200

log = logging.getLogger(__package__)


class Daemon:
    """`lock` is the descriptor from `launch.claim`."""

    def __init__(self, engine: Engine, lock: int, *, resident: bool) -> None:
        self._engine, self._lock, self._resident = engine, lock, resident
        self._database = engine.store.database
        self._database.trade_flushing_for_speed()  # it commits every few seconds, and what it saw can be seen again
        self._watcher = Watcher(engine)
        self._services: list[Service] = [AgentService(engine), NoticeService(engine)]
        self._settings, self._config = settings.Settings(), ()
        self._code = _signature(__file__)
        self._version: int | None = None
        self._ticked = self._needed = engine.clock().mono
        self._chores_at = self._prune_at = self._unexcused = 0.0
        self._complaint = ""

    def run(self) -> str:
        """Returns why it ended: "idle", "gone" (its home), "newer" (the store) or "upgraded" (its own code)."""
        while True:
            pause = TICK_SECONDS
            try:
                if ending := self._chores():
                    self._watcher.close()
                    return ending
                pause = self._tick()
            except Exception as error:
                self._complain(error)
                self._version, self._ticked = None, self._engine.clock().mono
            time.sleep(pause)

    def has_work(self) -> bool:
        self._watcher.reload()
        return self._watcher.has_jobs

    def _tick(self) -> float:
        """Returns how long to sleep."""
        watcher, now = self._watcher, self._engine.clock()
        if now.mono - self._ticked > PAUSE_SECONDS:
            self._unexcused += now.mono - self._ticked
        self._ticked = now.mono
        version = self._database.data_version()
        if changed := version != self._version:
            watcher.reload()
            self._version = version
        if self._unexcused:
            watcher.excuse(self._unexcused)
            self._unexcused = 0.0
        under_way = watcher.step()
        changed, watcher.wrote = changed or watcher.wrote, False
        busy = [self._guarded(service.tick, now, changed) for service in self._services]
        now = self._engine.clock()
        if watcher.has_jobs or any(busy):
            self._needed = now.mono
        return 0.0 if under_way else max(0.0, min(TICK_SECONDS, watcher.next_at - now.mono))

    def _chores(self) -> str | None:
        now, home = self._engine.clock(), self._engine.home
        if now.mono < self._chores_at:
            return None
        self._chores_at = now.mono + CHORES_SECONDS
        if self._database.is_gone() or not os.fstat(self._lock).st_nlink:
            return "gone"
        if _signature(__file__) != self._code:
            return "upgraded"
        if self._database.is_newer():
            return "newer"
        with suppress(OSError):
            os.utime(self._lock)
        if (config := _signature(home.config)) != self._config:
            self._config = config
            try:
                self._settings = settings.load(home)
            except SettingsError as error:
                self._complain(error)
        if self._watcher.shares_home:
            self._version = None  # another namespace's watcher may have come or gone
        if now.mono >= self._prune_at:
            self._prune_at = now.mono + 3600
            if prune(self._engine):
                self._prune_at, self._needed = 0.0, now.mono
        return "idle" if not self._resident and now.mono - self._needed > LINGER_SECONDS else None

    def _guarded(self, tick: Callable[[Moment, settings.Settings, bool], bool], now: Moment, changed: bool) -> bool:
        try:
            return tick(now, self._settings, changed)
        except Exception as error:
            self._complain(error)
            return False

    def _complain(self, error: Exception) -> None:
        if str(error) != self._complaint:
            self._complaint = str(error)
            log.error("%s", error, exc_info=not isinstance(error, StoreError | SettingsError))


def prune(engine: Engine) -> bool:
    """Forget some of the jobs that ended long ago. Returns whether more are left. Audit entries stay."""
    cutoff, home = engine.clock().wall - KEPT_DAYS * 86400, engine.home
    with engine.store.database:
        removed = engine.store.jobs.delete_ended_before(cutoff, PRUNED_AT_ONCE)
        engine.store.incidents.delete_agents_resolved_before(cutoff)
    sweep(home, engine.store)
    # Each sandbox has a PID namespace of its own, and leaves a lock file behind.
    for name in os.listdir(home.path):
        namespace = name.removeprefix("watcher-").removesuffix(".lock")
        if namespace.isdecimal() and namespace != identity.namespace():
            state = watcher_state(home, namespace)
            if not state.running and (state.looked_at or 0) < time.time() - 86400:
                with suppress(OSError):
                    os.unlink(home.watcher_lock(namespace))
    return len(removed) == PRUNED_AT_ONCE


def _signature(path: str) -> list[int] | None:
    return signature(found) if (found := stat_or_none(path)) else None
