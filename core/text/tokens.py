"""Splits a line into words, numbers and marks, and reads each number's value from its shape.

A shape says how to read a number, and never that it is noise. The judge learns that from how the number behaves.
"""

from __future__ import annotations

import re
from functools import cache
from typing import Literal

from . import wording

Kind = Literal["count", "decimal", "size", "percent", "time", "rate", "id"]
DAY = 86400
SHORTEST_PLAIN_ID = 16  # digits; no count is so large, and a float cannot follow it

_DIGITS = r"[0-9]++(?:[.,][0-9]++)*+"
_TIME_UNIT = (
    r"(?:[nuµμm]?s|[mhdwy]| [nuµμm]?s| h| ?(?i:(?:milli|m)?se[ckg](?:s|[ou]nd\w{0,3})?|min(?:s|ut\w{0,3})?|hrs?|hours?"
    r"|сек\w{0,5}|мин\w{0,4}))(?![^\W\d])| ?[秒分초]"
)
_TOKEN = rf"""(?x)
  (?P<stamp>20\d{{6}}[T_-]?[0-2]\d[0-5]\d[0-5]\d(?:\.\d++)?+(?!\d))
| (?P<clock>\d{{1,3}}:\d\d(?::\d\d)?+(?:[.,]\d++)?+(?!\d))
| (?P<id>(?<![^\W_])(?=[^\W_])(?!(?:\d++(?:\.\d++)?+(?:ms|[ywdhms])){{1,7}}+\b(?<!d)|\d+B\b)(?:
    \w{{8}}(?:-\w{{4}}){{3}}-\w{{12}}
  | 0x[\da-f]{{6,}}+ | (?=\d*+[a-fA-F])(?=[a-fA-F]*+\d)[\da-fA-F]{{6,}}+
  | (?=\d++[A-Za-z]++\d++[A-Za-z]|[A-Za-z]++\d++[A-Za-z]++\d)[A-Za-z\d]{{5,}}+
  )(?![^\W_]))
| (?P<word>[^\W\d_]++)
| (?P<digits>{_DIGITS})(?:
    (?P<rate>\ ?(?:[^\W\d]{{0,12}}\ ?(?:/\ ?|per\ )(?:s|sec|second|min|minute|h|hr|hour|с|秒)
      |[nuµm]?s/[a-z]{{1,12}}|(?i:[kmg]?i?(?:[bfqrtw]ps|hz)))\b(?![=:/]))
  | (?P<unit>{_TIME_UNIT.replace(" ", "[ ]")})
  | (?P<size>(?:\ ?[kKMGT]i?B|[kKMGT]i?|\ ?B)(?![A-Za-z]))
  | (?P<percent>\ ?[%°])
  )?
"""
_SECONDS = {"ns": 1e-9, "us": 1e-6, "µs": 1e-6, "μs": 1e-6, "ms": 1e-3, "mil": 1e-3, "m": 60, "м": 60, "分": 60}
_SECONDS |= {"h": 3600, "d": DAY, "w": 7 * DAY, "y": 365 * DAY}
_PLACES = {"time": "<time>", "rate": "<rate>", "id": "<id>"}


class Number:
    """`label` and `noun` are the words just before and after it, and `gap` the marks between `label` and it."""

    __slots__ = ("gap", "kind", "label", "noun", "text", "value")

    def __init__(self, kind: Kind, value: float, text: str, label: str, gap: str) -> None:
        self.kind: Kind = kind
        self.value, self.text, self.label, self.gap, self.noun = value, text, label, gap, ""


class Tokens:
    """`words` has a placeholder for each number, so it is equal for lines of one form."""

    __slots__ = ("marks", "names", "numbers", "words")

    def __init__(self, line: str, wall: float) -> None:
        self.words: list[str] = []
        self.numbers: list[Number] = []
        self.names: set[str] = set()  # the words that are parts of an identifier or a path
        marks, end, label, last = [], 0, "", None
        for match in _pattern().finditer(line):
            marks.append(gap := line[end : match.start()])
            end = match.end()
            if gap in ("_", "/", ".", "::"):
                self.names.update((*self.words[-1:], match[0]))
            elif gap.startswith((", ", "; ")):
                label = ""
            if word := match["word"]:
                if last and not gap and word in wording.ORDINALS:
                    continue
                self.words.append(word)
                if last and gap in ("", " "):
                    last.noun = word.lower()
                label, last = label if label and word.lower() in wording.FILLERS else word.lower(), None
                continue
            number = Number(*_read(match, wall), match[0], label, gap)
            if last and match["unit"] and last.kind == "time" and gap in ("", " ") and last.text[-1].isalpha():
                last.value, last.text = last.value + number.value, last.text + gap + number.text  # as in 1m30s
                continue
            if number.kind in ("count", "decimal"):
                number.kind = _kind_in_context(number, last, line[end : end + 2]) or number.kind
            if last and gap == "/" and (last.kind, number.kind) == ("count", "time") and match["unit"]:
                self.words[-1], last.kind = _PLACES["time"], "time"  # as in 14/600s
            before = self.numbers[-1] if self.numbers else None
            if before and before.label and before.noun == label and gap in (" ", " #") and wording.names_a_try(label):
                before.noun = ""  # in "item 7 attempt 1", each word has the number after it
            self.numbers.append(number)
            self.words.append(_PLACES.get(number.kind, "<number>"))
            label, last = "", number
        self.marks = "".join(("".join(marks) + line[end:]).split())

    def facts(self) -> list[str]:
        """Its numbers, without the times and rates, which change by themselves."""
        return [number.text for number in self.numbers if number.kind not in ("time", "rate")]


def gist(text: str, wall: float) -> str:
    """Equal for texts that differ only in case, spacing, punctuation, times, rates and a count of tries."""
    tokens = Tokens(text, wall)
    kept = [one for one in tokens.numbers if one.kind not in ("time", "rate")]
    facts = [one.text for one in kept if one.noun in wording.TALLIES or not wording.counts_tries(one.label, one.noun)]
    letters = "".join(word for word in tokens.words if word[0] != "<" and not wording.names_a_try(word.lower()))
    return " ".join([letters, *facts]).casefold()


@cache
def _pattern() -> re.Pattern[str]:
    return re.compile(_TOKEN)  # on first use, as it takes a twentieth of a short command's time


def _read(match: re.Match[str], wall: float) -> tuple[Kind, float]:
    if stamp := match["stamp"]:
        day, time = int(stamp[:8]), stamp[8:].lstrip("T_-")
        return "time", day * DAY + int(time[:2]) * 3600 + int(time[2:4]) * 60 + float(time[4:])
    if clock := match["clock"]:
        return "time", sum(float(part) * 60**at for at, part in enumerate(clock.replace(",", ".").split(":")[::-1]))
    if not (digits := match["digits"]):
        return "id", _end_of_id(match[0])
    value = _value(digits)
    if match["rate"]:
        return "rate", value
    if unit := (match["unit"] or "").strip().lower():
        return "time", value * next((scale for start, scale in _SECONDS.items() if unit.startswith(start)), 1)
    if size := (match["size"] or "").strip():
        return "size", value * (1024 if "i" in size else 1000) ** "BKMGT".index(size[0].upper())
    if match["percent"]:
        return "percent", value
    # Seconds since 1970, or their thousandths and so on.
    if len(digits) >= 10 and digits[:10].isdecimal() and abs(int(digits[:10]) - wall) < 2 * DAY:
        return "time", float(f"{digits[:10]}.{digits[10:].replace('.', '').replace(',', '')}")
    if len(digits) >= SHORTEST_PLAIN_ID and digits.isdecimal():
        return "id", _end_of_id(digits)
    return "count" if digits.isdecimal() or _is_grouped(digits) else "decimal", value


def _end_of_id(text: str) -> float:
    """The value of its last hexadecimal digits, which is where a serial number moves."""
    try:
        return int(text[-8:], 16)
    except ValueError:
        return 0


def _kind_in_context(number: Number, before: Number | None, after: str) -> Kind | None:
    """What a label makes of a plain number, or its place: a port after an address, or a PID as syslog writes it."""
    if number.gap == ":" and (number.label == "localhost" or (before and before.text.count(".") == 3)):
        number.label = "port"
    elif number.gap == "[" and after == "]:":
        number.label = "pid"
    if number.label in wording.PROCESS_LABELS:
        return "id"
    if number.label in wording.TIME_LABELS:
        return "time"
    return "rate" if number.label in wording.RATE_LABELS else None


def _value(digits: str) -> float:
    if _is_grouped(digits):
        digits = digits.replace("," if "," in digits else ".", "")
    whole, _, fraction = digits.replace(",", ".").partition(".")
    return float(f"{whole[-100:]}.{fraction.replace('.', '')}")


def _is_grouped(digits: str) -> bool:
    first, *groups = digits.partition(".")[0].split(",") if "," in digits else digits.split(".")
    return len(first) <= 3 and len(groups) >= (1 if "," in digits else 2) and all(len(one) == 3 for one in groups)
