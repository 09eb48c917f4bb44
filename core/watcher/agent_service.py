"""The watcher's service for coding agents. Logs are read in a thread, so that no job waits for them."""

from __future__ import annotations

import fcntl
import os
import threading
import time
from contextlib import suppress

from ..agents.switch import follow_preference
from ..base.error_log import log
from ..base.files import Signature, signature
from ..clock import Moment
from ..config.home import open_private
from ..config.place import settings_folder_of
from ..config.settings import Settings
from ..engine.agents import agents_place, watching_agents
from ..engine.engine import Engine
from ..errors import HeadwayError, SettingsError
from ..wiring import open_engine
from .background import Repeated, with_own_engine
from .served_places import ServedPlaces

PASS_SECONDS, IDLE_PASS_SECONDS = 0.5, 1.0  # while a turn is open, and while none is
PREFERENCE_SECONDS = 2.0
_RETRY_SECONDS = 10.0


class AgentService:
    def __init__(self, engine: Engine, served: ServedPlaces | None = None) -> None:
        self._engine, self._served = engine, served or ServedPlaces(engine.home)
        self._place: str | None = None  # where agents were enabled; None if they are not
        self._enabled = self._has_asked = False
        self._preference_signature: Signature | None = (-1, -1, -1)  # unlike any file's, and unlike none
        self._preference = Repeated(self._follow_preference, PREFERENCE_SECONDS)
        self._start_at = 0.0
        self._thread: threading.Thread | None = None

    def tick(self, now: Moment, settings: Settings, changed: bool) -> bool:
        self._preference.keep_going()
        if changed or not self._has_asked:
            store = self._engine.store
            self._place, self._has_asked = agents_place(store) if watching_agents(store) else None, True
        self._enabled = self._place is not None and self._served.serves(self._place)
        if self._place is None or not self._enabled:
            self._start_at = 0.0
            return False
        is_own = settings_folder_of(self._place, self._engine.home) == self._engine.home.settings_folder
        self._settings = settings if is_own else self._served.settings_of(self._place) or settings
        if not (self._thread and self._thread.is_alive()) and now.mono >= self._start_at:
            self._start_at = now.mono + _RETRY_SECONDS
            self._thread = threading.Thread(target=self._watch, name="agents", daemon=True)
            self._thread.start()
        return True

    def _follow_preference(self) -> None:
        if (latest := signature(self._engine.home.preferences)) != self._preference_signature:
            with suppress(SettingsError):  # a broken file stops no watch; `headway agents` names the fault
                with_own_engine(self._engine, follow_preference)
            self._preference_signature = latest

    def _watch(self) -> None:
        from ..agents.monitor import Monitor  # a watcher of jobs alone never loads the readers

        home = self._engine.home
        # While one watcher takes over from another, only one reads the logs, or they would undo each other.
        with open(os.path.join(home.path, "agents.lock"), "w", opener=open_private) as lock:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                self._start_at = self._engine.clock().mono + 1
                return
            engine = open_engine(home, "watcher", self._engine.clock, starts_watcher=False)
            try:
                monitor = Monitor(engine)
                while self._enabled:
                    try:
                        pause = PASS_SECONDS if monitor.look(self._settings) else IDLE_PASS_SECONDS
                    except Exception as error:
                        log.error("coding agents: %s", error, exc_info=not isinstance(error, HeadwayError))
                        pause = _RETRY_SECONDS
                    time.sleep(pause)
            finally:
                engine.close()
