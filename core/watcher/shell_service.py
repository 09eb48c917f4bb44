"""The watcher's service for shells. They are followed in a thread, since tmux may be slow to answer."""

from __future__ import annotations

import threading
import time

from ..adoption import marks
from ..adoption.shells import Shells
from ..base.error_log import log_error
from ..clock import Moment
from ..config.settings import Settings
from ..engine.engine import Engine
from .background import with_own_engine

PASS_SECONDS, ASK_SECONDS, RETRY_SECONDS = 0.5, 0.5, 2.0
EMPTY_SECONDS = 3.0  # from `shell-init` to its shell's first mark


class ShellService:
    def __init__(self, engine: Engine) -> None:
        self._engine, self._folders = engine, marks.folder_names(engine.home)
        self._thread: threading.Thread | None = None
        self._ask_at = 0.0

    def has_work(self) -> bool:
        return any(map(marks.is_private, self._folders))

    def tick(self, now: Moment, settings: Settings, changed: bool) -> bool:
        self._settings = settings
        if self._thread and self._thread.is_alive():
            return True
        if now.mono >= self._ask_at:
            self._ask_at = now.mono + ASK_SECONDS
            if folder := next(filter(marks.is_private, self._folders), None):
                work = (self._engine, lambda own: self._follow(own, folder))
                self._thread = threading.Thread(target=with_own_engine, args=work, name="shells", daemon=True)
                self._thread.start()
                return True
        return False

    def _follow(self, engine: Engine, folder: str) -> None:
        shells, needed_at = Shells(engine, folder), time.monotonic()
        while time.monotonic() - needed_at < EMPTY_SECONDS and not engine.store.database.is_gone():
            try:
                if shells.look(self._settings):
                    needed_at = time.monotonic()
            except Exception as error:
                if not marks.is_private(folder):
                    return
                log_error(error, "following shells")
                time.sleep(RETRY_SECONDS)
                needed_at = time.monotonic()
            time.sleep(min(PASS_SECONDS, self._settings.shell["after_seconds"] / 4))
        shells.remove_folder(with_marks=engine.store.database.is_gone())
