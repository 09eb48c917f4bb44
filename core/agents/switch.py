"""Turns the watch over coding agents on and off. The preference decides; the store keeps a copy, and its place."""

from __future__ import annotations

import fcntl
import os
from typing import IO

from ..config import preferences
from ..config.home import open_private
from ..config.place import differences, place, settings_folder_of
from ..engine.agents import PLACE, agents_place
from ..engine.engine import Engine
from ..system import identity
from .clients import own_folders


def set_watching(engine: Engine, enabled: bool) -> None:
    with _switch_lock(engine):
        preferences.save(engine.home, agents=enabled)
        _record(engine, enabled)


def follow_preference(engine: Engine) -> bool:
    """Whether agents are watched, after bringing the store in line with a preference that was changed by hand."""
    if _wanted(engine) != engine.agents.watched():
        with _switch_lock(engine):
            # Asked again under the lock, which `set_watching` holds while the two differ.
            if (enabled := _wanted(engine)) != engine.agents.watched():
                _record(engine, enabled)
    elif not engine.store.state.get(*PLACE) and _is_preferred(engine):  # release 0.1.0 kept no place
        engine.agents.remember_place(place(engine.home))
    return engine.agents.watched()


def _wanted(engine: Engine) -> bool:
    """Only the file that enabled them can disable them; a job with other settings or mounts does not see that file."""
    home, there = engine.home, agents_place(engine.store)
    if _is_preferred(engine):
        return True
    same_mounts = ":" in there and "files" not in differences(there, place(home))
    is_theirs = settings_folder_of(there, home) == home.settings_folder
    return engine.agents.watched() and not (is_theirs and (same_mounts or os.path.exists(home.preferences)))


def _is_preferred(engine: Engine) -> bool:
    return preferences.load(engine.home).get("agents") is True


def _switch_lock(engine: Engine) -> IO[str]:
    """A lock of its own, since no file is touched while the store is locked."""
    lock = open(os.path.join(engine.home.path, "agents-switch.lock"), "w", opener=open_private)  # noqa: SIM115
    fcntl.flock(lock, fcntl.LOCK_EX)
    return lock


def _record(engine: Engine, enabled: bool) -> None:
    engine.agents.switch(enabled, place(engine.home), identity.namespace(), own_folders())
