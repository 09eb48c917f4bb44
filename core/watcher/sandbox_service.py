"""The watcher's service for commands in sandboxes. Each caller is answered by a thread of its own."""

from __future__ import annotations

import threading
from contextlib import closing, suppress

from ..clock import Moment
from ..config.settings import Settings
from ..engine.engine import Engine
from ..sandbox.calls import MOST_CALLS, Caller, CallFile, accept
from ..system.identity import LINUX
from ..wiring import open_engine


class SandboxService:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._file: CallFile | None = None
        self._threads: dict[Caller, threading.Thread] = {}

    def tick(self, now: Moment, settings: Settings, changed: bool) -> bool:
        if not LINUX:
            return False
        self._threads = {caller: thread for caller, thread in self._threads.items() if thread.is_alive()}
        with suppress(OSError):  # a full disk, or a file system without locks
            self._file = self._file or CallFile(self._engine.home)
            for caller in self._file.callers():
                if caller not in self._threads and len(self._threads) < MOST_CALLS:
                    thread = threading.Thread(target=self._answer, args=(caller,), name="sandbox", daemon=True)
                    self._threads[caller] = thread
                    thread.start()
            return bool(self._threads) or self._file.is_wanted()
        return bool(self._threads)

    def _answer(self, caller: Caller) -> None:
        from ..sandbox.outside import Answerer

        with suppress(OSError):  # the caller has gone
            requests, answers = accept(caller)
            with (
                requests,
                answers,
                closing(open_engine(self._engine.home, "sandbox", self._engine.clock, starts_watcher=False)) as engine,
            ):
                Answerer(engine, caller.pid).serve(requests, answers)
