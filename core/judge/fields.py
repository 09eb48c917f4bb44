"""What one number in a recurring line is, learnt from how it moves.

A clock follows the time, a counter keeps its direction, and a gauge wanders.
"""

from __future__ import annotations

from collections import deque
from itertools import pairwise
from typing import Literal

from ..base.lru import remember
from ..text.tokens import DAY, Number
from .measurements import When

Move = Literal["follows", "rose", "fell", "wandered", "moved"]
RECENT_VALUES = 16
# A turn by less than this share is no new start. After one, a few steps in one direction may be chance.
WAVERING, RUN_AFTER_WAVERING = 0.1, 5
RISES_FOR_A_KEY, REMEMBERED_KEYS = 3, 64
# How far a time may stray from the clock's pace. Timers that count their own ticks run slow under load.
TIME_PACE = 2.5
# A plain number must keep much closer to it, since many jobs do about one item a second.
NUMBER_PACE = 1.1


class Field:
    def __init__(self, value: float, mono: float, news: int) -> None:
        """`news` is how many new things the whole stream has said."""
        self._values = deque([value], maxlen=RECENT_VALUES)
        self._highest = self._lowest = value  # in this run of the counter
        self._ever = (value, value)
        self._by_key: dict[tuple[int, str], tuple[float, int]] = {}
        self._anchor = (value, mono)
        self._has_wavered, self._run = False, 0  # the last is of steps in one direction
        self._news_at_start, self.own_news = news, 0
        self.by_one = self.is_record = self.has_risen = self._wanders = self._was_gauge = self.has_turned = False

    @property
    def value(self) -> float:
        return self._values[-1]

    def move_time(self, number: Number, when: When) -> tuple[Move | None, bool]:
        """Also returns whether it has passed midnight, which changes the date beside it."""
        if (value := number.value) == self.value:
            return None, False
        gained = value - self._anchor[0]
        # "10:05" may be hours and minutes.
        scales = (1, 60) if number.text.count(":") == 1 else (1,)
        midnight = value < self.value and any(self._keeps_pace(gained * one + DAY, when, TIME_PACE) for one in scales)
        turned = len(self._values) > 1 and (value > self.value) != (self.value > self._values[-2])
        follows = not turned and any(self._keeps_pace(abs(gained) * one, when, TIME_PACE) for one in scales)
        self._values.append(value)
        if not follows:
            self._anchor = (value, when.mono)
        if follows or midnight:
            return "follows", midnight
        return "wandered" if turned or min(self._steps()) > 1 else "moved", False

    def move(self, number: Number, when: When, news: int, *, may_be_time: bool, ticks: bool) -> Move | None:
        """A counter that starts over counts again only after something else was new: the next epoch, not a restart.

        A number that `may_be_time` is held against the clock; one that rises by one, only if it `ticks` too.
        """
        last, value = self.value, number.value
        if value == last:
            return None
        ups, downs = self._steps()
        turns = bool(downs if value > last else ups)
        self.has_turned |= turns
        self._has_wavered |= turns and abs(value - last) < WAVERING * abs(last)
        self._run = self._run + 1 if len(self._values) > 1 and (value > last) == (last > self._values[-2]) else 1
        if not min(ups, downs) and max(ups, downs) > 1 and (value > last) != bool(ups) and not self._was_gauge:
            self._values.clear()  # it starts over, which is no wandering
        self._values.append(value)
        self.is_record = not self._ever[0] <= value <= self._ever[1]
        self._ever = (min(self._ever[0], value), max(self._ever[1], value))
        self.by_one = abs(value - last) == 1 and number.kind == "count"
        may_be_time = (ticks or (may_be_time and not self.by_one)) and value > last
        gains = ((value - self._anchor[0]) / unit for unit in (1, 1000))  # it may count milliseconds
        if may_be_time and any(self._keeps_pace(gained, when, NUMBER_PACE) for gained in gains):
            self._highest = max(self._highest, value)
            return "follows"
        self._anchor = (value, when.mono)
        ups, downs = self._steps()
        is_mid_run = self._lowest <= value <= self._highest and bool(ups) != bool(downs)
        if is_mid_run and news - self.own_news > self._news_at_start:
            self._highest = self._lowest = last
            self._news_at_start = news - self.own_news
        peaked, sank = value > self._highest, value < self._lowest
        self._highest, self._lowest = max(self._highest, value), min(self._lowest, value)
        # A counter may slip once, as when its unit changes. A gauge is one until it has long kept a direction.
        self._wanders = min(ups, downs) > (0 if self._wanders else 1)
        self._was_gauge |= self._wanders
        # A plain fraction that has turned is a measure, such as a loss, however long its runs are.
        is_measure = self._wanders or (self.has_turned and number.kind == "decimal")
        is_measure |= self._has_wavered and self._run < RUN_AFTER_WAVERING
        steady = not is_measure and (min(ups, downs) == 0 or max(ups, downs) > 2)
        if peaked and ((steady and ups > downs) or (number.kind == "count" and self._is_trending())):
            self.has_risen = True
            return "rose"
        if sank and steady and downs > ups:
            return "fell"
        return "wandered" if self._wanders else "moved"

    def rises_for(self, keys: list[tuple[int, str]]) -> bool:
        """Whether it is several counters in turn: for one of the keys, such as a partition, it has only ever risen."""
        found = False
        for key in keys:
            last, rises = self._by_key.get(key, (None, 0))
            if last is not None and rises >= 0 and self.value != last:
                rises = rises + 1 if self.value > last else -1
                found |= rises >= RISES_FOR_A_KEY
            remember(self._by_key, key, (self.value, rises), REMEMBERED_KEYS)
        return found

    def _keeps_pace(self, gained: float, when: When, pace: float) -> bool:
        """A line is read up to one sample after it was written, and a time may be cut to whole seconds."""
        passed, slack = when.mono - self._anchor[1], when.step + (pace == TIME_PACE)
        return passed > 0 and max(passed / TIME_PACE, passed / pace - slack) <= gained <= passed * pace + slack

    def _steps(self) -> tuple[int, int]:
        ups = sum(after > before for before, after in pairwise(self._values))
        return ups, len(self._values) - 1 - ups

    def _is_trending(self) -> bool:
        """Parallel workers print a counter out of order, but each few values lie above those a while before."""
        values = list(self._values)
        return len(values) >= 12 and min(values[-4:]) > max(values[-12:-8])
