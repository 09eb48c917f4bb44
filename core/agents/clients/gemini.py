"""Gemini CLI: its hooks, and its chat journals, in which a message is appended again each time it changes."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable
from typing import Any

from ..logs.reader import MALFORMED, Json, LogReader, Mark, call_event, call_id, text_of, wall_time
from ..turns.events import Event, fingerprint, word
from .client import Client, ClientHome, Plugin

_DONE = ("success", "error", "cancelled")
_SUMMARY_TAKEN = "Got it. Thanks for the additional context!"
_LOOP_NOTICE = "System: Potential loop detected"
_PER_RUN = re.compile(r"^Process Group PGID: .*", re.MULTILINE)


class GeminiReader(LogReader):
    MARKS = tuple(map(Mark, (b'"gemini"', b'"functionResponse"', b'"user"', b'"info"', b'"error"', b'"$rewindTo"')))
    QUESTION_TOOLS = ("ask_user",)
    DELEGATING_TOOLS = ("invoke_agent",)
    client = "gemini"

    def __init__(self) -> None:
        self._message: object = None  # the id of the model's latest
        self._done: dict[str, bool] = {}  # for each of its calls
        self._turn_open = self._was_open = False

    @staticmethod
    def recognises(record: Json) -> bool:
        is_header = "sessionId" in record and "startTime" in record and "type" not in record
        return is_header or record.get("type") == "gemini" or "$set" in record

    def read(self, record: Json) -> Iterable[Event] | None:
        events = self._events(record, wall_time(record.get("timestamp")))
        for event in events or ():
            if event.kind == "turn":
                self._was_open, self._message, self._done = self._turn_open, None, {}
            opens = event.kind in ("turn", "call", "loop") or (event.kind == "result" and self._turn_open)
            self._turn_open = self._was_open if event.kind == "not_a_turn" else opens
        return events

    def folder_and_parent(self, path: str, known_folder: str) -> tuple[str, str]:
        """The records name neither: the path is <project>/chats/[<parent>/]<file>."""
        parent = os.path.basename(os.path.dirname(path)) if self.ends_with_parents_call else ""
        return known_folder or path.rpartition(f"{os.sep}chats{os.sep}")[0], parent

    def _events(self, record: Json, at: float | None) -> list[Event] | None:
        match record.get("type"):
            case "user":
                return _user(record["content"], at)
            case "gemini" if record.get("toolCalls"):
                return self._calls(record, at)
            case "gemini" if not record.get("model"):
                return [Event(kind="not_a_turn")] if text_of(record.get("content")) == _SUMMARY_TAKEN else []
            case "gemini":
                # Provisional: a message with calls is first written without them.
                return [Event(kind="completed", at=at)] if self._is_new(record) else []
            case "info":
                return [Event(kind="aborted", at=at)] if text_of(record.get("content")) == "Request cancelled." else []
            case "error":
                return [Event(kind="failed", at=at)]
            case None if "$rewindTo" in record:
                return [Event(kind="aborted")] if self._turn_open else []
            case None if "sessionId" in record:
                self.session_id = word(record["sessionId"])
                self.ends_with_parents_call = record.get("kind") == "subagent"
                return []
        return [] if "$set" in record or "$patch" in record else None

    def _is_new(self, record: Json) -> bool:
        known, self._message = self._message, record.get("id")
        if new := known is None or known != self._message:
            self._done = {}
        return new

    def _calls(self, record: Json, at: float | None) -> list[Event]:
        left_open = [call for call, done in self._done.items() if not done]
        opened = [Event(kind="result", at=at, id=call) for call in left_open] if self._is_new(record) else []
        closed = []
        for call in record["toolCalls"]:
            name, done = call_id(call["id"]), call.get("status") in _DONE
            changed_at, was_done = wall_time(call.get("timestamp")) or at, self._done.get(name)
            if was_done is None or (was_done and not done):
                opened.append(call_event(changed_at, name, call.get("name"), call.get("args")))
            if done and not was_done:
                closed.append(Event(kind="result", at=changed_at, id=name, text=_result(call)))
            self._done[name] = done
        if closed and all(call.get("status") == "cancelled" for call in record["toolCalls"]):
            closed.append(Event(kind="aborted", at=closed[-1].at))
        return opened + closed


def _user(content: object, at: float | None) -> list[Event]:
    parts: list[Any] = content if isinstance(content, list) else [{"text": content}]
    texts = [part["text"] for part in parts if "text" in part]
    if not texts or texts[0].startswith("<session_context>") or any("functionResponse" in part for part in parts):
        return []
    loop = [Event(kind="loop", at=at)] if texts[0].startswith(_LOOP_NOTICE) else []
    return [Event(kind="turn", at=at), *loop]


def _result(call: Json) -> str:
    try:
        said = [value for part in call["result"] for value in part["functionResponse"]["response"].values()]
    except MALFORMED:
        said = call.get("result")
    return _PER_RUN.sub("", text_of(said))


class GeminiHome(ClientHome):
    def __init__(self, home: str) -> None:
        super().__init__(os.path.join(home, "tmp"), {1: "chats"})
        # Where it keeps them under macOS's sandbox.
        self._sandboxed = ClientHome(os.path.join(os.path.dirname(home), ".cache", ".gemini", "tmp"), {1: "chats"})

    def catch_up(self, wall: float) -> dict[str, float]:
        return super().catch_up(wall) | self._sandboxed.catch_up(wall)


def _notification(payload: Json) -> Event | None:
    if payload.get("notification_type") != "ToolPermission":
        return None
    details = found if isinstance(found := payload.get("details"), dict) else {}
    key = fingerprint({"command": details["command"]}) if "command" in details else None
    return Event(kind="waiting", name="an answer" if details.get("type") == "ask_user" else "approval", key=key)


CLIENT = Client(
    name=GeminiReader.client,
    title="Gemini CLI",
    reader=GeminiReader,
    open_home=lambda home, *_: GeminiHome(home),
    aliases=("gemini-cli",),
    home=("GEMINI_CLI_HOME", ".gemini", "~/.gemini"),
    hooks={
        "BeforeAgent": "turn",
        "PreCompress": "request",  # it is fired before every request
        "BeforeTool": "call",
        "AfterTool": "result",
        "AfterAgent": "completed",
    },
    notification=_notification,
    background="call `run_shell_command` with `is_background`",
    plugin=Plugin(
        program="gemini",
        hooks=("BeforeAgent", "PreCompress", "BeforeTool", "Notification", "AfterTool", "AfterAgent"),
        install=("extensions install {bundle}/headway --consent",),
        remove=("extensions uninstall headway",),
        listing="extensions list --output-format json",
        variables={
            "GEMINI_CLI_TRUST_WORKSPACE": "true"
        },  # else it asks about the bundle, and keeps the answer for ever
    ),
)
