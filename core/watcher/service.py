"""What else the watcher runs beside the sampling of jobs."""

from __future__ import annotations

from typing import Protocol

from ..clock import Moment
from ..config.settings import Settings


class Service(Protocol):
    """Built with the watcher's Engine, and called on its main thread, so it must never block."""

    def tick(self, now: Moment, settings: Settings, changed: bool) -> bool:
        """Called several times a second; `changed` says that the store was written since the last call.

        Returns whether the watcher should stay alive for this service.
        """
        ...
