"""Copilot CLI: its event logs, which show requests and approvals, and the lock files that name its pid."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable
from contextlib import suppress
from typing import TYPE_CHECKING

from ..logs.reader import Json, LogReader, Mark, call_event, call_id, id_after, text_of, wall_time
from ..process import ClientProcess
from ..turns.events import Event, word
from .client import Client, ClientHome, Sighting

if TYPE_CHECKING:  # `headway hook` loads this module, and reads no log
    from ..logs.follow import SessionLog
    from ..turns.standing import Standing

_CALL_ID = id_after('"toolCallId"')
_QUIET = ("session", "system", "assistant", "tool", "hook", "subagent", "skill", "permission", "user")


class CopilotReader(LogReader):
    MARKS = (
        Mark(b'"tool.execution_complete"', closes=_CALL_ID),
        Mark(b'"tool.execution_start"', opens=_CALL_ID),
        *map(Mark, (b'"user.message"', b'"assistant.', b'"permission.', b'"abort"', b'"session.error"')),
    )
    QUESTION_TOOLS = ("ask_user",)
    client = "copilot"
    _is_last = _is_open = False  # the model's latest message calls no tool; a turn is open

    @staticmethod
    def recognises(record: Json) -> bool:
        return record.get("type") == "session.start" and isinstance(record.get("data"), dict)

    def read(self, record: Json) -> Iterable[Event] | None:
        kind, data, at = record["type"], record.get("data") or {}, wall_time(record.get("timestamp"))
        if (record.get("agentId") or data.get("parentToolCallId")) and not kind.startswith("permission."):
            # A subagent's event moves the call that waits for it.
            return [Event(kind="resumed", at=at, id=call_id(data.get("parentToolCallId") or ""))]
        match kind:
            case "session.start":
                self.session_id, self.folder = word(data["sessionId"]), str(data.get("context", {}).get("cwd") or "")
            case "user.message":
                self._is_open, self._is_last = True, False
                return [Event(kind="turn", at=at)]
            case "assistant.turn_start":
                self._is_last = False
                return [Event(kind="request", at=at)]
            case "assistant.message":
                self._is_last = not data.get("toolRequests")
                return [Event(kind="response_end", at=at)]
            case "assistant.turn_end" if self._is_last:
                return self._end(Event(kind="completed", at=at))
            case "tool.execution_start":
                return [call_event(at, data["toolCallId"], data.get("toolName"), data.get("arguments"))]
            case "tool.execution_complete":
                return [
                    Event(
                        kind="result",
                        at=at,
                        id=call_id(data["toolCallId"]),
                        text=text_of(data.get("result") or data.get("error")),
                    )
                ]
            case "permission.requested":
                return [Event(kind="waiting", at=at, name="approval")]
            case "permission.completed":
                return [Event(kind="resumed", at=at)]
            case "session.compaction_start" | "session.compaction_complete":
                return [Event(kind="active", at=at)]
            case "session.error":
                return self._end(Event(kind="failed", at=at))
            case "abort" | "session.shutdown" | "session.resume":
                return self._end(Event(kind="aborted", at=at))
        return () if kind.partition(".")[0] in _QUIET else None

    def _end(self, event: Event) -> list[Event]:
        was_open, self._is_open = self._is_open, False
        return [event] if was_open else []


class CopilotHome(ClientHome):
    def sight(self, log: SessionLog, standing: Standing) -> Sighting:
        found = []
        with suppress(OSError):
            names = (re.fullmatch(r"inuse\.(\d{1,9})\.lock", name) for name in os.listdir(os.path.dirname(log.path)))
            found = [ClientProcess(pid=int(name[1])) for name in names if name]
        return Sighting(standing=standing, process=max(found, key=lambda one: bool(one.alive()), default=None))


CLIENT = Client(
    name=CopilotReader.client,
    title="Copilot CLI",
    reader=CopilotReader,
    open_home=lambda home, *_: CopilotHome(os.path.join(home, "session-state"), deepest=1),
    home=("COPILOT_HOME", "", "~/.copilot"),
)
