"""Reduces a lifecycle hook to one event for the store. Names, ids and checksums are kept; content never is."""

from __future__ import annotations

import os
import time
from typing import Any

from .. import clock
from ..config.home import Home
from ..engine.agents import AgentRecords
from ..engine.ledger import Ledger
from ..launcher.start import ensure_watcher
from ..store import Store
from ..system import identity
from .clients.client import Client
from .turns.events import Event, fingerprint, word

LONGEST_PATH = 4096


def receive_hook(home: Home, client: Client, payload: dict[str, Any], busy_seconds: float) -> None:
    """Takes a hook if agents are watched. The client waits meanwhile, so the rest of the engine is not loaded."""
    if not os.path.exists(home.store):
        return  # agents were never enabled, and opening the store would create it
    store = Store(home, busy_seconds)
    try:
        if (records := AgentRecords(store, Ledger(store, "cli"), clock.now)).watched():
            take_hook(records, client, payload, time.time())
            ensure_watcher(home)
            records.remember_folders([client.folder()])
    finally:
        store.database.close()


def take_hook(records: AgentRecords, client: Client, payload: dict[str, Any], wall: float) -> None:
    session, name = word(payload.get("session_id")), word(payload.get("hook_event_name"))
    event = _event(client, name, payload)
    if not session or not (event or name in ("SessionStart", "SessionEnd")):
        return
    agent = word(payload.get("agent_id"))
    facts = {
        "at": wall,
        "path": "" if agent else _path(payload.get("transcript_path")),
        "folder": _path(payload.get("cwd")),
        "parent": session if agent else "",
        "process": _client_process(client.name),
        "closed": name == "SessionEnd",
    }
    records.take_hook(f"{client.name} {agent or session}", facts, vars(event.replace(at=wall)) if event else None)


def _event(client: Client, name: str, payload: dict[str, Any]) -> Event | None:
    if name == "Notification" and client.notification:
        return client.notification(payload)
    if (kind := client.hooks.get(name)) is None:
        return None
    if kind not in ("call", "result", "waiting"):
        return Event(kind=kind)
    tool, key = word(payload.get("tool_name"), "a tool"), fingerprint(payload.get("tool_input"))
    if kind == "waiting":
        return Event(kind=kind, name=f"approval of {tool}", key=key)
    return Event(kind=kind, id=word(payload.get("tool_use_id"), f"{tool}:{key}"), name=tool, key=key)


def _path(value: object) -> str:
    usable = isinstance(value, str) and os.path.isabs(value) and len(value) <= LONGEST_PATH and value.isprintable()
    return str(value) if usable else ""


def _client_process(client: str) -> dict[str, Any] | None:
    """The process that runs the hook, if it bears the client's name: a wrapper's exit is not the client's."""
    pid, wanted = os.getppid(), client.partition("-")[0]
    for _ in range(4):
        if not (found := identity.parent_and_command(pid)):
            break
        if identity.name(pid) not in identity.SHELLS:
            program = [word for word in found[1] if not word.startswith("-")][:2]
            parts = {part.removesuffix(".js") for path in program for part in path.split("/")[-4:]}
            if parts.isdisjoint((wanted, f"{wanted}-cli", f"{wanted}-code")):
                break
            place = {"boot": identity.boot_id(), "namespace": identity.namespace()}
            return {"pid": pid, "started": identity.start_time(pid), **place}
        pid = found[0]
    return None
