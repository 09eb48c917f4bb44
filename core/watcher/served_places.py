"""Which places one watcher serves: its own, and those without a watcher that no other is more like."""

from __future__ import annotations

import time

from ..base.files import signature
from ..config import settings
from ..config.home import Home
from ..config.place import is_sandbox, name_of, place, responsible, settings_folder_of
from ..launcher.lock import running_watchers, watcher_state
from .background import Repeated

ASK_AGAIN_SECONDS = 0.5
REREAD_SECONDS = 1.0


class ServedPlaces:
    """Another place is served once it has had no watcher for `grace` seconds, since its own may be about to start."""

    def __init__(self, home: Home, here: str | None = None, grace: float = 0.0) -> None:
        self._home, self._grace = home, grace
        self.here = here or place(home)
        self.held = {name_of(self.here)}  # the names whose locks this watcher holds
        self._asked_at: dict[str, float] = {}
        self._unserved_since: dict[str, float] = {}
        self._configs: dict[str, _Config] = {}

    def serves(self, place: str) -> bool:
        if (name := name_of(place)) in self.held:
            return True
        now = time.monotonic()
        if name not in self._asked_at or now - self._asked_at[name] >= ASK_AGAIN_SECONDS:
            self._asked_at[name] = now
            if self._is_next_in_line(name):
                self._unserved_since.setdefault(name, now)
            else:
                self._unserved_since.pop(name, None)
        return name in self._unserved_since and now - self._unserved_since[name] >= self._grace

    def delivers_for(self, place: str) -> bool:
        """A sandbox's notices leave through a watcher outside it."""
        if is_sandbox(self.here):
            return False
        if not is_sandbox(place):
            return self.serves(place)
        return responsible(place, {*running_watchers(self._home), *self.held} - {name_of(place)}) in self.held

    @property
    def may_change(self) -> bool:
        """Whether another place has work here, so that its watcher's coming or going matters."""
        return any(time.monotonic() - asked_at < 5 for asked_at in list(self._asked_at.values()))

    @property
    def is_undecided(self) -> bool:
        """Whether a place is in its time of grace."""
        return any(time.monotonic() - since < self._grace for since in self._unserved_since.values())

    def settings_of(self, place: str) -> settings.Settings | None:
        """The last good settings of a place; None until its file has been read."""
        folder = settings_folder_of(place, self._home)
        if folder not in self._configs:
            self._configs[folder] = _Config(self._home.replace(settings_folder=folder))
        config = self._configs[folder]
        config.reading.keep_going()
        return config.settings

    def _is_next_in_line(self, name: str) -> bool:
        if name and watcher_state(self._home, name).running:
            return False
        return responsible(name, {*running_watchers(self._home), *self.held}) in self.held


class _Config:
    def __init__(self, home: Home) -> None:
        self._home, self._signature = home, ()
        self.settings: settings.Settings | None = None
        self.reading = Repeated(self._read, REREAD_SECONDS)

    def _read(self) -> None:
        if (now := signature(self._home.config)) != self._signature:
            self._signature = now
            try:
                self.settings = settings.load(self._home)
            finally:
                self.settings = self.settings or settings.Settings()
