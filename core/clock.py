"""The time, as the policy needs it."""

from __future__ import annotations

import time
from collections.abc import Callable
from functools import lru_cache

from .base.record import Record
from .system.identity import boot_id, clock_offset

Clock = Callable[[], "Moment"]


class Moment(Record):
    """`wall` is for people. Silence is measured on `mono`, which ignores clock steps and suspend, within one `boot`."""

    wall: float
    mono: float
    boot: str


def now() -> Moment:
    return Moment(wall=time.time(), mono=monotonic(), boot=boot_id())


def monotonic() -> float:
    """The machine's own monotonic clock, which is the same in every time namespace."""
    return time.monotonic() - clock_offset("monotonic") / 1e9


def iso(wall: float) -> str:
    """ISO 8601 in UTC, to the millisecond."""
    seconds, milliseconds = divmod(int(wall * 1000), 1000)
    return f"{_iso_second(seconds)}.{milliseconds:03}Z"


@lru_cache(maxsize=16)
def _iso_second(seconds: int) -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%S", time.gmtime(seconds))


def moment_of_day(wall: float, now: float) -> str:
    """With the date, unless that is today's."""
    then = time.localtime(wall)
    return time.strftime("%H:%M" if then[:3] == time.localtime(now)[:3] else "%b %d %H:%M", then)


def time_of_day(wall: float) -> str:
    return time.strftime("%H:%M:%S", time.localtime(wall))
