"""Turning the watch over coding agents on and off. The preference decides; the store keeps a copy, and its place."""

from __future__ import annotations

import fcntl
import os
from typing import IO, TYPE_CHECKING

from ..config import preferences
from ..config.home import open_private
from ..config.place import differences, place, settings_folder_of
from ..system import identity
from .folders import FOLDERS, own_folders, remember_folders
from .hooks import HOOKS
from .sessions import NAMESPACE, REVIEWED, SESSIONS, SWITCH, watching_agents

if TYPE_CHECKING:
    from ..engine.engine import Engine
    from ..store import Store

PLACE = ("agents", "place")  # where the user enabled them


def agents_place(store: Store) -> str:
    """The place whose watcher reads the logs, and whose settings apply."""
    return store.state.get(*PLACE) or store.state.get(*NAMESPACE) or ""


def set_watching(engine: Engine, enabled: bool) -> None:
    with _turn_to_switch(engine):
        preferences.save(engine.home, agents=enabled)
        _record(engine, enabled)


def follow_preference(engine: Engine) -> bool:
    """Whether agents are watched, after bringing the store in line with a preference that was changed by hand."""
    if _wanted(engine) != watching_agents(engine.store):
        with _turn_to_switch(engine):
            # Asked again under the lock, which `set_watching` holds while the two differ.
            if (enabled := _wanted(engine)) != watching_agents(engine.store):
                _record(engine, enabled)
    elif not engine.store.state.get(*PLACE) and _is_preferred(engine):  # release 0.1.0 kept no place
        here = place(engine.home)
        with engine.store.database:
            engine.store.state.put(*PLACE, here)
    return watching_agents(engine.store)


def _wanted(engine: Engine) -> bool:
    """Only the file that enabled them can disable them; a job with other settings or mounts does not see that file."""
    home, there = engine.home, agents_place(engine.store)
    if _is_preferred(engine):
        return True
    same_mounts = ":" in there and "files" not in differences(there, place(home))
    is_theirs = settings_folder_of(there, home) == home.settings_folder
    return watching_agents(engine.store) and not (is_theirs and (same_mounts or os.path.exists(home.preferences)))


def _is_preferred(engine: Engine) -> bool:
    return preferences.load(engine.home).get("agents") is True


def _turn_to_switch(engine: Engine) -> IO[str]:
    """A lock of its own, since no file is touched while the store is locked."""
    lock = open(os.path.join(engine.home.path, "agents-switch.lock"), "w", opener=open_private)  # noqa: SIM115
    fcntl.flock(lock, fcntl.LOCK_EX)
    return lock


def _record(engine: Engine, enabled: bool) -> None:
    from .keeper import resolve

    state, now, here, folders = engine.store.state, engine.clock(), place(engine.home), own_folders()
    with engine.store.database:
        state.put(*SWITCH, enabled)
        engine.ledger.audit("agents", None, f"coding agents' logs are {'watched' if enabled else 'not watched'}", now)
        if enabled:
            state.put(*NAMESPACE, identity.namespace())
            state.put(*PLACE, here)
            remember_folders(engine.store, folders)
            return
        for incident in engine.store.incidents.open_of_agents():
            resolve(engine, incident, "no longer watched", now)
        state.delete(*FOLDERS)
        for scope in (SESSIONS, REVIEWED, HOOKS):
            for key in state.all(scope):
                state.delete(scope, key)
