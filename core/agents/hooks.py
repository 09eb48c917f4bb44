"""Lifecycle hooks: what `headway hook` keeps of them. Names, ids and checksums are kept; content never is."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING, Any

from ..system import identity
from .turns.events import ENDS, Event, fingerprint, word

if TYPE_CHECKING:
    from ..store import Store
    from .turns.events import Kind

HOOKS = "agents.hooks"  # "client session": {at, events, path, folder, parent, process, closed}
KEPT_SECONDS = 86400.0
MOST_EVENTS = 100
MOST_SESSIONS = 200
LONGEST_PATH = 4096
_KINDS: dict[str, Kind] = {
    **dict.fromkeys(("UserPromptSubmit", "BeforeAgent", "SubagentStart"), "turn"),
    **dict.fromkeys(("PreToolUse", "BeforeTool"), "call"),
    **dict.fromkeys(("PostToolUse", "PostToolUseFailure", "AfterTool"), "result"),
    **dict.fromkeys(("Stop", "AfterAgent", "SubagentStop"), "completed"),
    **dict.fromkeys(("PreCompact", "PostCompact"), "active"),
    "PreCompress": "request",  # Gemini CLI fires it before every request
    "PermissionRequest": "waiting",
    "StopFailure": "failed",
    "Interrupt": "aborted",
}
_ASKING = ("permission_prompt", "elicitation_dialog", "ToolPermission")
_SHELLS = ("sh", "bash", "dash", "zsh", "ash", "ksh", "fish")


def take_hook(store: Store, client: str, payload: dict[str, Any], wall: float) -> None:
    session, name = word(payload.get("session_id")), word(payload.get("hook_event_name"))
    event = _event(name, payload, wall)
    if not session or not (event or name in ("SessionStart", "SessionEnd")):
        return
    agent = word(payload.get("agent_id"))
    key, process = f"{client} {agent or session}", _client_process(client)
    with store.database:
        if (kept := store.state.get(HOOKS, key)) is None:
            _forget_old(store, wall)
        events = kept["events"] if kept else []
        if event and event.kind in ENDS:
            events = [*(first for first in events[:1] if first["kind"] == "turn"), vars(event)]
        elif event:
            events = [*([] if event.kind == "turn" else events[1 - MOST_EVENTS :]), vars(event)]
        facts = {
            "at": wall,
            "events": events,
            "path": "" if agent else _path(payload.get("transcript_path")),
            "folder": _path(payload.get("cwd")),
            "parent": session if agent else "",
            "process": process,
            "closed": name == "SessionEnd",
        }
        store.state.put(HOOKS, key, facts)


def _event(name: str, payload: dict[str, Any], wall: float) -> Event | None:
    if name == "Notification" and payload.get("notification_type") in _ASKING:
        details = found if isinstance(found := payload.get("details"), dict) else {}
        key = fingerprint({"command": details["command"]}) if "command" in details else None
        is_question = details.get("type") == "ask_user" or payload["notification_type"] == "elicitation_dialog"
        return Event(kind="waiting", at=wall, name="an answer" if is_question else "approval", key=key)
    if (kind := _KINDS.get(name)) is None:
        return None
    if kind not in ("call", "result", "waiting"):
        return Event(kind=kind, at=wall)
    tool, key = word(payload.get("tool_name"), "a tool"), fingerprint(payload.get("tool_input"))
    if kind == "waiting":
        return Event(kind=kind, at=wall, name=f"approval of {tool}", key=key)
    return Event(kind=kind, at=wall, id=word(payload.get("tool_use_id"), f"{tool}:{key}"), name=tool, key=key)


def _path(value: object) -> str:
    usable = isinstance(value, str) and os.path.isabs(value) and len(value) <= LONGEST_PATH and value.isprintable()
    return str(value) if usable else ""


def _client_process(client: str) -> dict[str, Any] | None:
    """The process that runs the hook, if it bears the client's name: a wrapper's exit is not the client's."""
    pid, wanted = os.getppid(), client.partition("-")[0]
    for _ in range(4):
        if not (found := identity.parent_and_command(pid)):
            break
        if identity.name(pid) not in _SHELLS:
            program = [word for word in found[1] if not word.startswith("-")][:2]
            parts = {part.removesuffix(".js") for path in program for part in path.split("/")[-4:]}
            if parts.isdisjoint((wanted, f"{wanted}-cli", f"{wanted}-code")):
                break
            place = {"boot": identity.boot_id(), "namespace": identity.namespace()}
            return {"pid": pid, "started": identity.start_time(pid), **place}
        pid = found[0]
    return None


def _forget_old(store: Store, wall: float) -> None:
    newest_first = sorted(store.state.all(HOOKS).items(), key=lambda item: -item[1]["at"])
    for position, (key, facts) in enumerate(newest_first):
        if position >= MOST_SESSIONS - 1 or wall - facts["at"] > KEPT_SECONDS:
            store.state.delete(HOOKS, key)
