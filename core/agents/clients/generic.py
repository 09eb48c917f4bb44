"""Headway's own JSON Lines format, for any other agent. docs/agents.md describes it."""

from __future__ import annotations

import os
from collections.abc import Iterable

from ..logs.reader import Json, LogReader, Mark, call_event, call_id, id_after, text_of, wall_time
from ..turns.events import Event, Kind, word
from .client import Client, ClientHome

_PLAIN: dict[str, Kind] = {
    "turn": "turn",
    "request": "request",
    "stream": "item",
    "response": "response_end",
    "completed": "completed",
    "failed": "failed",
    "aborted": "aborted",
}
_CALL_ID = id_after('"id"')


class GenericReader(LogReader):
    MARKS = (
        Mark(b'"tool_call"', opens=_CALL_ID),
        Mark(b'"tool_result"', closes=_CALL_ID),
        *(Mark(f'"{event}"'.encode()) for event in (*_PLAIN, "waiting", "session")),
    )
    QUESTION_TOOLS = ("request_user_input", "AskUserQuestion", "ask_user")
    DELEGATING_TOOLS = ("wait_agent", "Agent", "Task", "TaskOutput", "invoke_agent")
    client = "agent"

    @staticmethod
    def recognises(record: Json) -> bool:
        return record.get("event") == "session" and "client" in record

    def read(self, record: Json) -> Iterable[Event] | None:
        at = wall_time(record.get("at"))
        match record["event"]:
            case "session":
                self.client, self.session_id = word(record["client"], "agent"), word(record.get("id"))
                self.parent_id, self.folder = word(record.get("parent")), str(record.get("cwd") or "")
                self.pid = pid if type(pid := record.get("pid")) is int and 0 < pid < 1 << 31 else None
                self.shows_streams = record.get("streams") is True
                return ()
            case "tool_call":
                event = call_event(at, record["id"], record.get("name"), record.get("input"))
                # Without its input, one call cannot be told from the next.
                return [event if "input" in record else event.replace(key=None)]
            case "tool_result":
                return [Event(kind="result", at=at, id=call_id(record["id"]), text=text_of(record.get("output")))]
            case "waiting":
                return [Event(kind="waiting", at=at, name="an answer" if record.get("for") == "answer" else "approval")]
            case other:
                return [Event(kind=_PLAIN[other], at=at)] if other in _PLAIN else None


CLIENT = Client(
    name=GenericReader.client,
    title="Headway's format",
    reader=GenericReader,
    open_home=lambda home, *_: ClientHome(os.path.join(home, "agents")),
)
