"""The watcher as a process: its loop, its services, its housekeeping and when it exits."""

from __future__ import annotations

import os
import time
from contextlib import suppress
from typing import Any

from ..base.error_log import log_error
from ..engine.engine import Engine
from ..errors import is_passing
from ..launcher.lock import claim, release, sign, touch, watcher_names, watcher_state, write_note
from ..launcher.start import install_mark
from ..sources.text.kept_output import sweep
from ..system import identity
from ..text.safe import safe
from .agent_service import AgentService
from .background import with_own_engine
from .legacy import take_old_lock
from .notice_service import NoticeService
from .sandbox_service import SandboxService
from .scheduler import Watcher
from .served_places import ServedPlaces
from .shell_service import ShellService
from .stderr_service import StderrService
from .upgrade import Upgrade

TICK_SECONDS = 0.25
CHORES_SECONDS = 1.0
LINGER_SECONDS = 2.0  # so that a script's next command finds it still there
GRACE_SECONDS = 1.5  # for another place's own watcher to start
PAUSE_SECONDS = 1.0  # a gap this long between two ticks means that the watcher, and perhaps all else, stood still
BUSY_SECONDS = 0.5  # it does not wait long for a locked store, but tries again at the next tick
SUCCESSOR_SECONDS = 10.0  # for which it waits for new code that can read a store of a newer format
KEPT_DAYS = 30
PRUNED_AT_ONCE = 200


class Daemon:
    """`here` is the place of whoever started it."""

    def __init__(self, engine: Engine, here: str | None, *, resident: bool) -> None:
        self._engine, self._resident = engine, resident
        self._database = engine.store.database
        self._database.trade_flushing_for_speed()  # it commits every few seconds, and what it saw can be seen again
        self._served = ServedPlaces(engine.home, here, GRACE_SECONDS)
        self._watcher = Watcher(engine, served=self._served)
        # Their `tick` runs on this thread, so it must never block. It returns whether the watcher should stay.
        self._shells = ShellService(engine)
        self._services = [
            self._shells,
            SandboxService(engine),
            AgentService(engine, self._served),
            NoticeService(engine, self._served),
            StderrService(engine, self._watcher),
        ]
        self._upgrade, self._install = Upgrade(engine.home), install_mark()
        self._old_lock: int | None = None
        self._version: int | None = None
        self._ticked = self._needed = engine.clock().mono
        self._chores_at = self._prune_at = self._unexcused = 0.0
        self._looked = time.time(), time.monotonic()
        self._note: dict[str, Any] = {}

    def run(self, lock: int) -> str:
        """`lock` is the descriptor from `lock.claim`. Returns why it ended; it can be called again.

        That is "idle", "gone" (the store), "unlocked" (the lock file), "newer" (the store) or "upgraded" (its code).
        """
        sign(lock)
        self._needed, self._note = self._engine.clock().mono, {}
        while True:
            pause = TICK_SECONDS
            try:
                if ending := self._chores(lock):
                    self._drop_old_lock()
                    return ending
                pause, failure = self._tick()
            except Exception as error:
                failure, self._version, self._ticked = error, None, self._engine.clock().mono
            with suppress(OSError):
                self._record_round(lock, failure)
            time.sleep(pause)

    def has_work(self) -> bool:
        self._watcher.reload()
        return self._watcher.has_jobs or self._served.is_undecided or self._shells.has_work()

    def _tick(self) -> tuple[float, Exception | None]:
        """Returns how long to sleep, and what kept the round from being a good one."""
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
        busy, failure = self._serve(changed)
        now = self._engine.clock()
        if watcher.tasks.advance() or watcher.has_jobs or busy or self._served.is_undecided:
            self._needed = now.mono
        pause = 0.0 if under_way else max(0.0, min(TICK_SECONDS, watcher.next_at - now.mono))
        return pause, watcher.failure or failure

    def _serve(self, changed: bool) -> tuple[bool, Exception | None]:
        """Returns whether a service keeps the watcher alive, and the error of one that failed."""
        busy, failure = False, None
        if (settings := self._served.settings_of(self._served.here)) is None:
            return True, TimeoutError(f"{self._engine.home.config} has not been read yet")
        for service in self._services:
            try:
                busy |= service.tick(self._engine.clock(), settings, changed)
            except Exception as error:
                busy, failure = True, error
        return busy, failure

    def _record_round(self, lock: int, failure: Exception | None) -> None:
        """The lock's time moves only after a good round; a bad one leaves its cause in the note."""
        note: dict[str, Any] = {"install": self._install, "skipped": self._watcher.skipped}
        if isinstance(failure, TimeoutError):
            note |= {"failure": safe(str(failure)), "passing": True}
        elif failure:
            note |= {
                "failure": safe(log_error(failure)),
                "passing": is_passing(failure),
            }
        elif note != self._note or time.monotonic() - self._looked[1] >= CHORES_SECONDS:
            self._looked, self._note = (time.time(), time.monotonic()), {}
            if self._old_lock is not None:
                touch(self._old_lock)
        if note != self._note:
            write_note(lock, self._looked[0], looked_mono=self._looked[1], **note)
            self._note = note

    def _chores(self, lock: int) -> str | None:
        now, engine = self._engine.clock(), self._engine
        if self._upgrade.is_ready():
            self._watcher.tasks.finish(PAUSE_SECONDS)
            return "upgraded"
        if now.mono < self._chores_at:
            return None
        self._chores_at = now.mono + CHORES_SECONDS
        if self._database.is_gone():
            return "gone"
        if not os.fstat(lock).st_nlink:
            time.sleep(CHORES_SECONDS)  # the whole home may be on its way out
            return "gone" if self._database.is_gone() else "unlocked"
        if self._database.is_newer():
            return "upgraded" if self._await_successor() else "newer"
        if self._old_lock is None and (old_lock := take_old_lock(engine.home)) is not None:
            self._old_lock, self._version = old_lock, None
            self._served.held.add(identity.namespace())
        if self._served.may_change:
            self._version = None
        if now.mono >= self._prune_at:
            self._prune_at = now.mono + 3600
            self._watcher.tasks.add(lambda: with_own_engine(engine, prune))
        return "idle" if not self._resident and now.mono - self._needed > LINGER_SECONDS else None

    def _await_successor(self) -> bool:
        deadline = time.monotonic() + SUCCESSOR_SECONDS
        while not (is_ready := self._upgrade.is_ready()) and self._upgrade.is_due() and time.monotonic() < deadline:
            time.sleep(TICK_SECONDS)
        return is_ready

    def _drop_old_lock(self) -> None:
        if self._old_lock is not None:
            release(self._old_lock)
            self._old_lock = None
            self._served.held.discard(identity.namespace())


def prune(engine: Engine) -> None:
    """Forget the jobs that ended long ago, and the locks of places that are long out of use. Audit entries stay."""
    cutoff, home = engine.clock().wall - KEPT_DAYS * 86400, engine.home
    while engine.forget_ended(cutoff, PRUNED_AT_ONCE):
        time.sleep(0.1)  # the turn of other writers
    sweep(home, engine.store, cutoff)
    for name in watcher_names(home):
        if (watcher_state(home, name).looked_at or 0) < time.time() - 86400:
            with suppress(OSError):
                if (lock := claim(home, name)) is not None:
                    os.unlink(home.watcher_lock(name))
                    release(lock)
