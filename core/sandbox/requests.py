"""The shape of all that a sandbox may send. Whatever has another is refused, before any of it is used."""

from __future__ import annotations

import math
import re
from collections.abc import Iterable, Mapping
from typing import Any

from ..base.record import Record
from ..errors import UsageError
from ..model import LARGEST_NUMBER
from ..store.spool import DATA, NOTIFY, OUTPUT, STDOUT

MOST_OBSERVATIONS = 200  # in one request, which bounds the time for which the store is locked
MOST_ELEMENTS, LONGEST_STRING = 1 << 17, 1 << 17
LARGEST_PATTERN = 100_000  # its length, times all its counts: compiling it writes each repetition out
# A tuple gives the types, a set the values, a list the shape of each element, and a dict that of each field.
Shape = tuple[type, ...] | set[str] | list[Any] | Mapping[str, Any]
_NONE = type(None)
_TEXT, _WHOLE, _NUMBER, _FLAG = (str, _NONE), (int, _NONE), (int, float, _NONE), (bool,)
_STRING, _STRINGS, _REAL, _ID = (str,), [(str,)], (int, float), (int,)

ARMING: Mapping[str, Shape] = {
    **dict.fromkeys(("job_class", "why", "label", "tag", "kind", "thread", "turn"), _TEXT),
    **dict.fromkeys(("command", "expect", "fail_on"), _STRINGS),
    **dict.fromkeys(("pid", "retry_of"), _WHOLE),
    "timeout_seconds": (*_NUMBER, str),
    "generation": _ID,
}
_OBSERVATION = {
    "source": {"logs", "paths", "items"},
    "verdict": {"progress", "weak", "noise", "failure"},
    "text": _STRING,
    "reason": _TEXT,
    "count": _ID,
    "amount": {"done": _REAL, "total": _NUMBER, "unit": {"bytes", "%", ""}},
    "item": _TEXT,
    "more_items": _STRINGS,
}
_ITEM = {
    "path": _STRING,
    "closed": _FLAG,
    "begun_at": _REAL,
    "written_at": _REAL,
    "closed_for": _NUMBER,
    "doubtful": _FLAG,
}
_ANSWER = {"tag": _STRING, "rehearse": _FLAG}
_GROUNDS = {**_ANSWER, "evidence_id": _WHOLE, "observed": _TEXT}
_ENDING = {**_GROUNDS, "reason": _STRING, "note": _TEXT}
# The engine's methods of these names, for the jobs of the caller's own client.
ANSWERS: Mapping[str, Shape] = {
    "heartbeat": {**_ANSWER, "note": _TEXT},
    "report": {"tag": _STRING, "phase": _TEXT, "count": _NUMBER, "total": _NUMBER, "failed": _TEXT},
    "reclassify": {
        **_GROUNDS,
        "heartbeat": _TEXT,
        **{name: ARMING[name] for name in ("job_class", "timeout_seconds", "why")},
    },
    "disarm": _ENDING,
    "stop": {**_ENDING, "force": _FLAG},
    "snooze": {**_ANSWER, "seconds": _REAL},
    "retry_request": _ANSWER,
}
# For the one job whose runner the caller is.
OF_RUNNERS: Mapping[str, Shape] = {
    "write": {"job_id": _ID, "stream": {OUTPUT, STDOUT, DATA, NOTIFY}, "data": _STRING},
    "observe": {"job_id": _ID, "found": [_OBSERVATION]},
    "give_up": {"job_id": _ID, "flag": _STRING, "force": _FLAG},
    "exited": {"job_id": _ID, "status": _WHOLE, "found": [_OBSERVATION], "interrupted": _FLAG, "items": [_ITEM]},
    "keep_log": {"job_id": _ID},
}
VERBS = {"arm": {"terms": ARMING, "texts": _STRINGS, "action": {"arm", "run", "retry"}}, **ANSWERS, **OF_RUNNERS}


def sent(records: Iterable[Record]) -> list[dict[str, Any]]:
    """Observations or items, with only the fields that are set and that a sandbox may set."""
    return [
        {
            name: vars(value) if isinstance(value, Record) else value
            for name, value in vars(record).items()
            if value is not None and name in _OBSERVATION.keys() | _ITEM.keys()
        }
        for record in records
    ]


def check(value: Any, shape: Shape, name: str) -> None:
    if isinstance(shape, Mapping) and isinstance(value, dict) and value.keys() <= shape.keys():
        for field, part in value.items():
            check(part, shape[field], field)
    elif isinstance(shape, list) and isinstance(value, list):
        if len(value) > (most := MOST_OBSERVATIONS if name == "found" else MOST_ELEMENTS):
            raise UsageError(f"a sandbox can send at most {most:,} of {name}")
        for part in value:
            check(part, shape[0], name)
    elif isinstance(shape, tuple) and type(value) in shape:
        if isinstance(value, str) and len(value) > LONGEST_STRING and name != "data":
            raise UsageError(f"a sandbox can send at most {LONGEST_STRING:,} characters as {name}")
        if isinstance(value, int | float) and not abs(value) <= LARGEST_NUMBER:
            raise UsageError(f"{name} must be a number of at most {LARGEST_NUMBER:g}")
    elif not (isinstance(shape, set) and isinstance(value, str) and value in shape):
        raise UsageError(f"a sandbox cannot send that as {name}")


def check_patterns(patterns: Iterable[str]) -> None:
    for pattern in patterns:
        # In verbose mode, blanks and comments may stand between a count's digits.
        braces = re.findall(r"\{((?:[\d\s]|#.*)*)", pattern[:2000])
        least = [int(re.sub(r"#.*|\s", "", count)[:12] or 1) or 1 for count in braces]
        if len(pattern) > 2000 or len(pattern) * math.prod(least) > LARGEST_PATTERN:
            raise UsageError(f"--fail-on {pattern[:80]!r} is too large a pattern for a sandbox to send")
