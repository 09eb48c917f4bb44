"""The numbers in a line, and what their movement from line to line says."""

from __future__ import annotations

import re
from collections.abc import Sequence

from ..model import Amount, Verdict

_DIGITS = r"[0-9]++(?:[.,][0-9]++)*+"
_SIZE = r"(?: ?[kKMGT]i?B|[kKMGT]| ?B)(?![A-Za-z])"
_PIECE = re.compile(rf"({_DIGITS})({_SIZE}| ?[%°])?|([^\W\d_]++)")
_SHARE = re.compile(
    rf"(?<![\w/.,])({_DIGITS})({_SIZE})?(?: ?/ ?| (?:of|out of|von|de|di|sur|van|из) )({_DIGITS})({_SIZE})?(?![\w/])"
)
_PERCENT = re.compile(rf"(?<![\w.,])({_DIGITS}) ?%")
_LOAD = re.compile(rf"(?i)(?:[cg]pu|mem|util|load|usage|acc)[a-z]*+\W{{1,3}}{_DIGITS} ?%|%(?= [cg]pu| mem)")
_GROUPED = re.compile(r"\d{1,3}(?:,\d{3})+(?:\.\d+)?|\d{1,3}(?:\.\d{3}){2,}")
_WANDERS_ABOVE = 0.3
_STEADY_RUN, _LONG_RUN = 3, 16


def split(line: str) -> tuple[list[str], list[tuple[str, str]]]:
    """The line's words, with "#" for each number, and the numbers with their units. All else is decoration."""
    pieces = _PIECE.findall(line)
    return [word or "#" for _, _, word in pieces], [(digits, unit.strip()) for digits, unit, word in pieces if not word]


def value_of(digits: str, unit: str = "") -> float:
    if _GROUPED.fullmatch(digits):
        digits = digits.replace("," if "," in digits else ".", "")
    whole, _, fraction = digits.replace(",", ".").partition(".")
    power = "BKMGT".find(unit[:1].upper()) if unit else 0
    return float(f"{whole[-300:]}.{fraction.replace('.', '')}") * (1024 if "i" in unit else 1000) ** max(0, power)


def amount_in(line: str) -> Amount | None:
    """How far along the line says the work is: "41/900", "3.1 of 20 MB" or "61%"."""
    for done, done_unit, total, unit in _SHARE.findall(line):
        done_unit, unit = done_unit.strip(), unit.strip()
        # In "3.1/20 MB" the unit belongs to both; in "512/20M" it does not.
        whole, part = value_of(total, unit), value_of(done, done_unit or unit)
        part = part if part <= whole else value_of(done, done_unit)
        if 0 < whole < 1e18 and part <= whole:
            return Amount(done=part, total=whole, unit="bytes" if unit.endswith("B") else "")
    if (percent := _PERCENT.search(_LOAD.sub("", line))) and (done := value_of(percent[1])) <= 100:
        return Amount(done=done, total=100, unit="%")
    return None


class Position:
    """A time such as "time=00:03:44" or "up to 90s": how far the work has come, unless it follows the clock."""

    __slots__ = ("first", "last", "steps")

    def __init__(self) -> None:
        self.first = (0.0, 0.0)  # the value and the wall time at which the present rise began
        self.last = float("inf")
        self.steps = 0

    def advances(self, text: str, wall: float) -> bool:
        parts = [value_of(digits) for digits in re.findall(_DIGITS, text)][-3:]
        value = sum(part * 60**power for power, part in enumerate(reversed(parts)))
        rose, fell, self.last = value > self.last, value < self.last, value
        if fell:
            self.first, self.steps = (value, wall), 0
        self.steps += rose
        passed, gained = wall - self.first[1], value - self.first[0]
        return rose and self.steps >= _STEADY_RUN and passed > 0 and not passed / 2 - 1 <= gained <= 2 * passed + 2


class Field:
    """One number's place in a recurring line. A counter keeps its direction; a gauge wanders."""

    __slots__ = ("direction", "highest", "rose", "run", "turns", "value", "wanders")

    def __init__(self, value: float) -> None:
        self.value = self.highest = value
        self.direction = self.run = 0
        self.turns = 0.0
        self.rose = self.wanders = False

    def move(self, value: float) -> str | None:
        """One of "rose", "peaked" (wandering, but higher than ever), "wandered" and "fell"; None if it stayed."""
        if value == self.value:
            return None
        direction, peak = (1 if value > self.value else -1), value > self.highest
        turned = direction == -self.direction
        # One jump back after a steady run is a counter starting over, as days do each month.
        starts_over = turned and self.run >= _STEADY_RUN and not self.wanders
        self.turns = 0.8 * self.turns + 0.2 * (turned and not starts_over)
        self.run = 0 if turned else self.run + 1
        # A gauge often goes one way a few times by chance, so it takes a longer run to pass for a counter again.
        self.wanders = self.run < _LONG_RUN and (self.wanders or self.turns > _WANDERS_ABOVE)
        self.value, self.highest = value, max(value, self.highest)
        self.direction = self.direction if starts_over else direction
        if self.wanders:
            return "peaked" if peak else "wandered"
        self.rose |= direction > 0
        return "rose" if direction > 0 else "fell"


def judge_moves(
    fields: Sequence[Field], moves: Sequence[str | None], numbers: Sequence[tuple[str, str]], line: str, worded: bool
) -> tuple[Verdict, str | None]:
    """The verdict on a line whose words are known and whose numbers are new."""
    moved = [
        (move, digits.isdecimal() and not unit, unit)
        for move, (digits, unit) in zip(moves, numbers, strict=True)
        if move
    ]
    if not moved or any(move == "rose" or (move == "peaked" and whole) for move, whole, _ in moved):
        return "progress", None
    in_a_table = not worded and len(fields) > 2
    if all(move == "fell" for move, _, _ in moved):
        # Beside an amount that stands still, a falling number is an average rate running down. Alone, it counts down.
        beside_amount = any(field.rose and not move for field, move in zip(fields, moves, strict=True))
        if len(moved) < len(fields) and amount_in(line):
            beside_amount = True
        if not beside_amount and not in_a_table:
            return "progress", None
        if in_a_table or not any(whole for _, whole, _ in moved):
            return "noise", "only a rate fell; the amount done stands still"
    elif any(unit for _, _, unit in moved) and not any(whole for _, whole, _ in moved):
        return "noise", "only a gauge went up and down"
    return "weak", "a number changed, but not as a counter does"
