"""The few events to which every client's records and hooks are reduced."""

from __future__ import annotations

import json
from collections.abc import Sequence
from typing import Literal
from zlib import crc32

from ...base.record import Record

Kind = Literal[
    "turn",  # a turn opens
    "not_a_turn",  # the last "turn" was something else after all
    "request",  # a request goes to the model
    "item",  # part of a response has arrived
    "response_end",
    "stream_end",  # the response is over, or broke off
    "active",  # something got done that changes no phase
    "call",  # a tool call opens; for an open one, it really starts
    "resumed",  # any wait is over, and the open call of that id, or with none each, counts from now
    "finished",  # the call's work is done, though its result is not logged yet
    "result",
    "waiting",  # for a person
    "loop",  # the client itself sees one
    "completed",
    "failed",
    "aborted",
]

LONGEST_NAME = 80
# What a model says about a call, which may differ between calls that do the same.
_REMARKS = ("description", "justification")


class Event(Record):
    kind: Kind
    at: float | None = None  # wall time, where the record has one
    id: str = ""  # of the call
    name: str = ""  # the tool, or what a person is asked for
    key: int | None = None  # equal for equal inputs, or equal items
    text: str = ""  # a result, to compare with the next ones; never stored
    seconds: float = 0.0  # for which a call sleeps on purpose
    handles: Sequence[str] = ()  # the running commands that a call polls, or that a result leaves behind


def fingerprint(value: object) -> int:
    if isinstance(value, dict):
        value = {name: item for name, item in value.items() if name not in _REMARKS}
    return crc32(json.dumps(value, sort_keys=True).encode())


def word(value: object, otherwise: str = "") -> str:
    """The value if it has the shape of a name or id. Anything else might be content, which is not kept."""
    if isinstance(value, int):
        value = str(value)
    is_name = isinstance(value, str) and 0 < len(value) <= LONGEST_NAME and value.isascii()
    return str(value) if is_name and all(letter.isalnum() or letter in "._:-" for letter in str(value)) else otherwise
