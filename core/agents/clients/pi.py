"""Pi: its session files, in which each message is written once it is finished."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable

from ..logs.reader import Json, LogReader, Mark, call_event, call_id, id_after, text_of, wall_time
from ..turns.events import Event, word
from .client import Client, HomeWithoutPids

_QUIET = ("model_change", "thinking_level_change", "label", "session_info", "custom", "custom_message")
_PASSING_ERROR = re.compile(
    r"\b(?:429|50[0234])\b|overloaded|rate.?limit|connection|timed? ?out|fetch failed", re.IGNORECASE
)
_RETRIES = 3  # Pi's default


class PiReader(LogReader):
    MARKS = (
        Mark(b'"toolResult"', closes=id_after('"toolCallId"')),
        Mark(b'"assistant"', opens=id_after('"toolCall", ?"id"')),
        Mark(b'"user"'),
    )
    client = "pi"
    _errors = 0  # in a row

    @staticmethod
    def recognises(record: Json) -> bool:
        return record.get("type") == "session" and "cwd" in record and "id" in record

    def read(self, record: Json) -> Iterable[Event] | None:
        at = wall_time(record.get("timestamp"))
        match record["type"]:
            case "session":
                self.session_id, self.folder = word(record["id"]), str(record["cwd"])
                return ()
            case "message":
                return self._message(record["message"], at)
            case "compaction" | "branch_summary":
                return [Event(kind="active", at=at)]
        return () if record["type"] in _QUIET else None

    def _message(self, message: Json, at: float | None) -> Iterable[Event]:
        role, stop = message["role"], message.get("stopReason")
        self._errors = self._errors + 1 if stop == "error" else 0
        if role == "user":
            return [Event(kind="turn", at=at)]
        if role == "toolResult":
            return [
                Event(kind="result", at=at, id=call_id(message["toolCallId"]), text=text_of(message.get("content")))
            ]
        if role != "assistant":
            return ()
        if stop == "error":
            is_retried = self._errors <= _RETRIES and _PASSING_ERROR.search(str(message.get("errorMessage"))[:500])
            return () if is_retried else [Event(kind="failed", at=at)]
        if stop == "aborted":
            return [Event(kind="aborted", at=at)]
        calls = [block for block in message["content"] if block.get("type") == "toolCall"]
        opened = [call_event(at, call["id"], call.get("name"), call.get("arguments")) for call in calls]
        return opened or [Event(kind="completed", at=at)]


CLIENT = Client(
    name=PiReader.client,
    title="Pi",
    reader=PiReader,
    open_home=lambda home, *_: HomeWithoutPids(os.path.join(home, "sessions"), "pi"),
    home=("PI_CODING_AGENT_DIR", "", "~/.pi/agent"),
)
