"""Whether anyone is really watching. A dead watchdog must not look like a calm one."""

from __future__ import annotations

from ...core.clock import Moment
from ...core.config import settings
from ...core.engine.engine import Engine
from ...core.errors import SettingsError, StoreError
from ...core.queries.status import health_of
from ...core.queries.stored import Stored
from .frame import Frame, Health

RESTART_EVERY_SECONDS = 3.0
LOCKED_AFTER_PROBES = 2


class HealthCheck:
    def __init__(self) -> None:
        self._restarted_at = float("-inf")
        self._version: int | None = None
        self._failed_probes = 0

    def check(self, engine: Engine, frame: Frame, now: Moment) -> Health:
        watcher, watcher_problem = self._watcher(engine, now)
        problems = list(filter(None, (self._write_problem(engine), watcher_problem)))
        try:
            chosen = settings.load(engine.home)
        except SettingsError as error:
            return Health(watcher=watcher, problems=[*problems, str(error)])
        rings, after = chosen.notify["terminal"], chosen.notify["ended_after_seconds"]
        return Health(
            watcher=watcher, problems=problems, thresholds=chosen.classes, rings=rings, ended_after_seconds=after
        )

    def _watcher(self, engine: Engine, now: Moment) -> tuple[str, str | None]:
        health = health_of(engine)
        if health.problem is None:
            return health.state, None
        sentence = (
            health.problem[0].upper() + health.problem[1:] if health.problem.startswith("the ") else health.problem
        )
        if health.state == "stuck":
            return "stuck", f"{sentence}; no review can open."
        if now.mono - self._restarted_at >= RESTART_EVERY_SECONDS:
            self._restarted_at = now.mono
            engine.announce_work()
        return "down", f"{sentence}, so no review can open. Starting it again…"

    def _write_problem(self, engine: Engine) -> str | None:
        """A lock stops no reader, so only an empty write shows one. A store that others write to needs no probe."""
        before, self._version = self._version, Stored(engine).version()
        try:
            if before == self._version:
                engine.check_store(by_writing=True)
        except StoreError as error:
            self._failed_probes += 1
            return str(error) if self._failed_probes >= LOCKED_AFTER_PROBES else None
        self._failed_probes = 0
        return None
