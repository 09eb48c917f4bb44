"""Turning the watch over coding agents on and off. The preference decides; the store keeps a copy."""

from __future__ import annotations

from .. import preferences
from ..system import identity
from .folders import FOLDERS, own_folders, remember_folders
from .hooks import HOOKS
from .sessions import NAMESPACE, REVIEWED, SESSIONS, SWITCH, watching_agents

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ..engine import Engine


def set_watching(engine: Engine, enabled: bool) -> None:
    with engine.store.database:
        preferences.save(engine.home, agents=enabled)
        _record(engine, enabled)


def follow_preference(engine: Engine) -> bool:
    """Whether agents are watched, after bringing the store in line with a preference that was changed by hand."""
    if _preferred(engine) != watching_agents(engine.store):
        with engine.store.database:
            # Asked again under the lock, which `set_watching` holds while the two differ.
            if (enabled := _preferred(engine)) != watching_agents(engine.store):
                _record(engine, enabled)
    return watching_agents(engine.store)


def _preferred(engine: Engine) -> bool:
    return preferences.load(engine.home).get("agents") is True


def _record(engine: Engine, enabled: bool) -> None:
    from .keeper import resolve

    state, now = engine.store.state, engine.clock()
    state.put(*SWITCH, enabled)
    engine.ledger.audit("agents", None, f"coding agents' logs are {'watched' if enabled else 'not watched'}", now)
    if enabled:
        state.put(*NAMESPACE, identity.namespace())
        remember_folders(engine.store, own_folders())
        return
    for incident in engine.store.incidents.open_of_agents():
        resolve(engine, incident, "no longer watched", now)
    state.delete(*FOLDERS)
    for scope in (SESSIONS, REVIEWED, HOOKS):
        for key in state.all(scope):
            state.delete(scope, key)
