"""The watcher's service for coding agents. Logs are read in a thread, so that no job waits for them."""

from __future__ import annotations

import fcntl
import logging
import os
import threading
import time
from typing import TYPE_CHECKING

from ..engine import Engine
from ..errors import HeadwayError, SettingsError
from ..home import open_private
from .sessions import watching_agents
from .switch import follow_preference

if TYPE_CHECKING:
    from ..clock import Moment
    from ..settings import Settings

PASS_SECONDS = 0.5
_PREFERENCE_SECONDS = 2.0
_RETRY_SECONDS = 10.0

log = logging.getLogger(__package__)


class AgentService:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._enabled = watching_agents(engine.store)
        self._preference_time: int | None = -1
        self._check_at = self._start_at = 0.0
        self._thread: threading.Thread | None = None

    def tick(self, now: Moment, settings: Settings, changed: bool) -> bool:
        self._settings = settings
        if now.mono >= self._check_at:
            self._check_at, changed = now.mono + _PREFERENCE_SECONDS, self._follow_preference() or changed
        if changed:
            self._enabled = watching_agents(self._engine.store)
        if not self._enabled:
            self._start_at = 0.0
        elif not (self._thread and self._thread.is_alive()) and now.mono >= self._start_at:
            self._start_at = now.mono + _RETRY_SECONDS
            self._thread = threading.Thread(target=self._watch, name="agents", daemon=True)
            self._thread.start()
        return self._enabled

    def _follow_preference(self) -> bool:
        """Whether the file had changed."""
        try:
            modified = os.stat(self._engine.home.preferences).st_mtime_ns
        except OSError:
            modified = None
        if modified == self._preference_time:
            return False
        try:
            follow_preference(self._engine)
        except SettingsError:
            pass  # a broken file stops no watch; `headway agents` names the fault
        self._preference_time = modified
        return True

    def _watch(self) -> None:
        from .monitor import Monitor

        home = self._engine.home
        # A home can have a watcher in each PID namespace. One of them reads the logs, or they would undo each other.
        with open(os.path.join(home.path, "agents.lock"), "w", opener=open_private) as lock:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                return
            engine = Engine(home, "watcher", self._engine.clock, starts_watcher=False)
            try:
                monitor = Monitor(engine)
                while self._enabled:
                    try:
                        monitor.look(self._settings)
                    except Exception as error:
                        log.error("coding agents: %s", error, exc_info=not isinstance(error, HeadwayError))
                        time.sleep(_RETRY_SECONDS)
                    time.sleep(PASS_SECONDS)
            finally:
                engine.close()
