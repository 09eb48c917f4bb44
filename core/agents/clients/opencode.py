"""OpenCode: its database, whose rows change in place, and its log, which alone shows a request for approval.

A session's path is "DATABASE#ID". Its latest turn is folded anew whenever one of its rows has changed.
"""

from __future__ import annotations

import json
import os
import re
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

from ...store.spool import tail_bytes
from ..logs.database import read_only, signatures
from ..logs.find import RECENT_SECONDS
from ..logs.follow import SessionLog
from ..logs.reader import MALFORMED, Json, LogReader, call_event, call_id, wall_time
from ..turns.events import Event, word
from ..turns.standing import Standing
from ..turns.turn import Turn
from .client import Client, HomeWithoutPids, Sighting

MOST_MESSAGES = 40  # of a turn; the last ones
_PROMPT = """SELECT time_created FROM message WHERE session_id = ? AND time_created BETWEEN 0 AND 1e14
    AND CASE WHEN json_valid(data) THEN json_extract(data, '$.role') END = 'user' ORDER BY time_created DESC LIMIT 1"""
_MESSAGES = """SELECT id, time_updated, data FROM message WHERE session_id = ? AND time_created BETWEEN ? AND 1e14
    ORDER BY time_created DESC, id DESC LIMIT ?"""
_PARTS = """SELECT time_updated, json_remove(data, '$.text', '$.state.metadata', '$.state.output'),
    substr(json_extract(data, '$.state.output'), 1, 4000) FROM part WHERE message_id = ? AND json_valid(data)
    ORDER BY id"""
_LAST_PART = "SELECT max(time_updated) FROM part WHERE message_id = ?"
_ASKING = re.compile(rb"^timestamp=(\S+) \S+ \S+ message=asking ", re.MULTILINE)
_ASKS_WITHIN_SECONDS = 3.0  # of a call's start
_GOES_ON = (None, "tool-calls", "unknown")


class OpenCodeReader(LogReader):
    MARKS = ()
    QUESTION_TOOLS = ("question",)
    DELEGATING_TOOLS = ("task",)
    client = "opencode"
    shows_streams = True

    @staticmethod
    def recognises(record: Json) -> bool:
        return False


class OpenCodeLog(SessionLog):
    _database_was: object = None
    _rows_were: object = None

    def catch_up(self, wall: float) -> bool:
        database, _, session = self.path.rpartition("#")
        if (latest := signatures(database)) == self._database_was:
            return False
        os.stat(database)
        try:
            with read_only(database) as connection:
                changed = self._read_turn(connection, session, wall)
        except sqlite3.Error as error:
            raise OSError(0, str(error)) from None
        self._database_was = latest
        return changed

    def _read_turn(self, connection: sqlite3.Connection, session: str, wall: float) -> bool:
        if not (
            row := connection.execute("SELECT directory, parent_id FROM session WHERE id = ?", [session]).fetchone()
        ):
            raise FileNotFoundError(self.path)
        (opened,) = connection.execute(_PROMPT, [session]).fetchone() or (0,)
        messages = connection.execute(_MESSAGES, [session, opened, MOST_MESSAGES]).fetchall()
        changed_at = (
            [messages[0][1], connection.execute(_LAST_PART, [messages[0][0]]).fetchone()[0] or 0] if messages else [0]
        )
        if (opened, changed_at) == self._rows_were:
            return False
        last_change = max(_time(stamp) or 0.0 for stamp in changed_at)
        self.reader = reader = OpenCodeReader()
        reader.session_id, reader.folder, reader.parent_id = word(session), str(row[0]), word(row[1])
        self.modified_at, self._latest, self._known = min(last_change, wall), wall, len(messages)
        self.turn = Turn()
        if opened:
            self._apply(Event(kind="turn", at=_time(opened)))
        for message, _, data in reversed(messages):
            with suppress(*MALFORMED):  # as with a line of a log, one bad row hides no other
                for event in _events(json.loads(data), connection.execute(_PARTS, [message]).fetchall()):
                    self._apply(event)
        self._rows_were = (opened, changed_at)
        return True


def _time(milliseconds: object) -> float | None:
    return wall_time(milliseconds / 1000) if isinstance(milliseconds, int | float) else None


def _events(message: Json, parts: Sequence[Any]) -> Iterator[Event]:
    if message["role"] != "assistant":
        return
    yield Event(kind="request", at=_time(message["time"]["created"]))
    results = []
    for changed_at, data, output in parts:
        with suppress(*MALFORMED):
            state = (part := json.loads(data)).get("state", {})
            if part["type"] == "tool" and "time" in state:
                call, start, end = call_id(part["callID"]), _time(state["time"]["start"]), state["time"].get("end")
                if end:
                    results.append(Event(kind="result", at=_time(end), id=call, text=str(output or state.get("error"))))
                yield call_event(start, call, part.get("tool"), state.get("input"))
            elif part["type"] in ("step-start", "text", "reasoning", "tool"):
                yield Event(kind="item", at=_time(changed_at))
    yield from sorted(results, key=lambda event: event.at or 0.0)
    at = _time(message["time"].get("completed"))
    if error := message.get("error"):
        yield Event(kind="aborted" if error.get("name") == "MessageAbortedError" else "failed", at=at)
    elif at and any("rejected permission" in event.text for event in results):
        yield Event(kind="aborted", at=at)
    elif at and not results:
        yield Event(kind="response_end" if message.get("finish") in _GOES_ON else "completed", at=at)


class OpenCodeHome(HomeWithoutPids):
    def __init__(self, home: str) -> None:
        super().__init__(home, "opencode")
        self._database, self._log = os.path.join(home, "opencode.db"), os.path.join(home, "log", "opencode.log")
        self._database_was: object = (None, None)
        self._updated: dict[str, float] = {}

    def catch_up(self, wall: float) -> dict[str, float]:
        before = self._updated
        if (latest := signatures(self._database)) != self._database_was:
            with suppress(sqlite3.Error), read_only(self._database) as connection:
                recent = connection.execute(
                    "SELECT id, time_updated / 1000.0 FROM session WHERE time_updated > ?",
                    [(wall - RECENT_SECONDS) * 1000],
                )
                self._updated = {session: at for session, at in recent if word(session)}
                self._database_was = latest
        return {f"{self._database}#{session}": at for session, at in self._updated.items() if before.get(session) != at}

    def open_log(self, path: str, readers: Sequence[type[LogReader]]) -> SessionLog:
        return OpenCodeLog(path, readers)

    def sight(self, log: SessionLog, standing: Standing) -> Sighting:
        """A call is "running" while it waits for approval too. Its row is next written once it has been approved."""
        if standing.phase == "tool":
            asked = [
                wall_time(found.decode(errors="replace")) or 0.0 for found in _ASKING.findall(tail_bytes(self._log))
            ]
            asked = [at for at in asked if any(0 <= at - call.at <= _ASKS_WITHIN_SECONDS for call in standing.calls)]
            if asked and log.modified_at <= asked[-1] + 0.1:
                standing = standing.waiting("approval", asked[-1])
        return super().sight(log, standing)


CLIENT = Client(
    name=OpenCodeReader.client,
    title="OpenCode",
    reader=OpenCodeReader,
    open_home=lambda home, *_: OpenCodeHome(home),
    home=("XDG_DATA_HOME", "opencode", "~/.local/share/opencode"),
)
