"""Which of the shares in a job's output, such as "41/900" or "61%", is how far the whole job has come.

Only one that is seen to advance can be. One that starts over is a part, such as an epoch's bar, and so is one that
began while an earlier share was unfinished.
"""

from __future__ import annotations

from ..base.lru import remember
from ..model import LARGEST_NUMBER, NO_AMOUNT, Amount
from ..text import wording
from ..text.tokens import Tokens

SMALLEST_TOTAL = 10  # fewer are stages, whose lengths differ
STEPS_TO_PROVE = 2
REMEMBERED_SHARES = 16
RETRACTIONS = 50  # lines that repeat one, since only some lines of a sample reach the job's record
_NO_SHARES = wording.GAUGES | wording.SCORES


def shares_in(line: Tokens) -> dict[int, Amount]:
    """By the position of each one's first number."""
    numbers, found = line.numbers, {}
    slashes = [not number.label and number.gap.strip() == "/" for number in numbers]
    for at, done in enumerate(numbers):
        if done.kind == "percent" and done.value <= 100 and _NO_SHARES.isdisjoint((done.label, done.noun)):
            found[at] = Amount(done=done.value, total=100, unit="%")
        if done.label in wording.GAUGES or wording.names_a_try(done.label):
            continue
        if at + 1 == len(numbers) or slashes[at] or slashes[at + 2 : at + 3] == [True]:  # a date has three
            continue
        total = numbers[at + 1]
        is_joined = slashes[at + 1] or (total.label in wording.OF and done.noun in (total.label, "out"))
        if is_joined and {done.kind, total.kind} <= {"count", "decimal", "size"} and 0 < total.value < LARGEST_NUMBER:
            # In "3.1/20 MB" the unit belongs to both; in "512/20M" it does not.
            bare = Tokens(total.text.rstrip(" kKMGTiB"), 0).numbers[0] if total.kind == "size" else total
            scale = total.value / (bare.value or 1)
            part = done.value * scale if done.kind != "size" and done.value * scale <= total.value else done.value
            if part <= total.value:
                found[at] = Amount(done=part, total=total.value, unit="bytes" if total.text.endswith("B") else "")
    return found


class _Share:
    __slots__ = ("done", "is_part", "steps")

    def __init__(self, done: float, is_part: bool) -> None:
        self.done, self.is_part, self.steps = done, is_part, 0


class Totals:
    def __init__(self) -> None:
        self._shares: dict[tuple[float | None, str], _Share] = {}
        self._offered: tuple[float | None, str] | None = None
        self._owed = 0

    def take(self, amounts: list[Amount], *, is_progress: bool = True) -> Amount | None:
        """The shares of one line. Returns the job's amount if that has moved, or NO_AMOUNT if it was none after all."""
        found = None
        # A percentage beside a share says the same, less exactly.
        for amount in [one for one in amounts if one.unit != "%"] or amounts:
            key = (amount.total, amount.unit)
            if (share := self._shares.get(key)) is None:
                is_within = any(total and one.done < total for (total, _), one in self._shares.items())
                share = _Share(amount.done, is_within)
                if self._offered in self._shares and not is_within:  # the last was a stage, and this is only another
                    self._shares[self._offered].is_part = share.is_part = True
            remember(self._shares, key, share, REMEMBERED_SHARES)
            share.is_part |= amount.done < share.done
            share.steps += is_progress and amount.done > share.done
            share.done = amount.done
            if not share.is_part and share.steps >= STEPS_TO_PROVE and (amount.total or 0) >= SMALLEST_TOTAL:
                found, self._offered = amount, key
        if self._offered and (self._offered not in self._shares or self._shares[self._offered].is_part):
            found, self._offered, self._owed = None, None, RETRACTIONS
        if found is None and self._owed:
            found, self._owed = NO_AMOUNT, self._owed - is_progress
        elif found:
            self._owed = 0
        return found
