"""The base class of the clients' log readers, and helpers for parsing records."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping, Sequence
from datetime import UTC, datetime
from typing import Any, ClassVar

from ..turns.events import Event, fingerprint, word

Json = Mapping[str, Any]
_OWN_WAIT = r"headway[\W_]{1,3}wait(?![a-z])"  # compiled on first use, as `headway hook` has none


class Mark:
    """Bytes near one end of a line that matters, by which it is known without parsing it.

    `opens` and `closes` find the ids of the calls that such a line opens or closes.
    """

    # Not a NamedTuple, which would add over a millisecond to `headway hook`.
    def __init__(
        self, text: bytes, opens: re.Pattern[bytes] | None = None, closes: re.Pattern[bytes] | None = None
    ) -> None:
        self.text, self.opens, self.closes = text, opens, closes


class LogReader:
    """Turns one log's records into events, and learns from them whose log it is."""

    MARKS: ClassVar[Sequence[Mark]]
    QUESTION_TOOLS: ClassVar[Sequence[str]] = ()  # a call of one waits for a person
    DELEGATING_TOOLS: ClassVar[Sequence[str]] = ()  # a call of one waits for subagents
    ASKED_LAST: ClassVar[bool] = False  # `recognises` would also take other clients' records
    MOVES_TO_NEW_LOGS: ClassVar[bool] = False
    SESSION_VARIABLE: ClassVar[str] = ""  # in a command's environment; it names the very session, subagents too
    client: str
    session_id = ""
    parent_id = ""
    folder = ""  # where the agent works
    pid: int | None = None
    shows_streams = False
    ends_with_parents_call = False  # a subagent whose own log does not show its end
    remark = ""  # what else the log says about the turn

    @staticmethod
    def recognises(record: Json) -> bool:
        raise NotImplementedError

    def read(self, record: Json) -> Iterable[Event] | None:
        """None for a kind of record that this reader does not know. A malformed one may raise any of MALFORMED."""
        raise NotImplementedError

    def folder_and_parent(self, path: str, known_folder: str) -> tuple[str, str]:
        """`known_folder` is the session's so far, which a hook may have named."""
        return self.folder, self.parent_id


MALFORMED = (TypeError, ValueError, AttributeError, LookupError, OverflowError, RecursionError)


def id_after(key: str) -> re.Pattern[bytes]:
    return re.compile(rf'{key}: ?"([^"]{{1,200}})"'.encode())


def wall_time(value: object) -> float | None:
    """From ISO 8601 (UTC unless it says otherwise) or epoch seconds. None for what cannot be a record's time."""
    if not isinstance(value, int | float):
        try:
            moment = datetime.fromisoformat(str(value))
        except ValueError:
            return None
        value = moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
    return float(value) if 1 < value < 1e11 else None


def text_of(content: object) -> str:
    """A string, or the text of a list of blocks. Other blocks, such as images, stand as a number."""
    if not isinstance(content, list):
        return content if isinstance(content, str) else str(fingerprint(content))
    return "\n".join(text_of(block.get("text", block) if isinstance(block, dict) else block) for block in content)


def call_id(value: object) -> str:
    return str(value)[:200]


def call_event(at: float | None, call: object, name: object, arguments: object, polls: Sequence[str] = ()) -> Event:
    # An agent that follows a job with `headway wait` repeats itself on purpose, and that job has its own watch.
    key = None if re.search(_OWN_WAIT, f"{name} {arguments}"[:2000]) else fingerprint(arguments)
    return Event(kind="call", at=at, id=call_id(call), name=word(name, "a tool"), key=key, handles=polls)
