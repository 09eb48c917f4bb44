"""The watcher's service for coding agents."""

from __future__ import annotations

from typing import TYPE_CHECKING

from .sessions import watching_agents

if TYPE_CHECKING:
    from ..clock import Moment
    from ..engine import Engine
    from ..settings import Settings


class AgentService:
    def __init__(self, engine: Engine) -> None:
        self._store = engine.store
        self._enabled = watching_agents(self._store)

    def tick(self, now: Moment, settings: Settings, changed: bool) -> bool:
        if changed:
            self._enabled = watching_agents(self._store)
        return self._enabled
