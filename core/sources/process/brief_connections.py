"""Tells by their timing which of the machine's ended connections were the job's.

A request on loopback can be over in a tenth of a millisecond, which no look catches. But the kernel shows for a while
when each connection ended. If those to one server all ended as the job woke, and it wakes seldom, they are its own.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Sequence

from ...system.values import Closing

TICK_SECONDS = 0.011  # the kernel's timers count in ticks of at most 10 ms
WAKES_TO_PROVE = 3
MOST_AWAKE = 1 / 3  # of the time; beyond it, anyone's connections might coincide
Span = tuple[float, float]


def servers_met(closings: Iterable[Closing], awake: Sequence[Span]) -> dict[str, float]:
    """Each server's address, with when its last connection ended. `awake` is when the job may have run, in order."""
    if len(awake) < WAKES_TO_PROVE:
        return {}
    spans = [(start - TICK_SECONDS, end + TICK_SECONDS) for start, end in awake]
    if sum(end - start for start, end in spans[1:]) > MOST_AWAKE * (spans[-1][1] - spans[0][1]):
        return {}
    # The server's end is the one that recurs.
    by_end: dict[str, list[float]] = defaultdict(list)
    for closing in closings:
        for end in closing.ends if spans[0][0] <= closing.mono <= spans[-1][1] else ():
            by_end[end].append(closing.mono)
    found = {}
    for address, times in by_end.items():
        if len(times) >= WAKES_TO_PROVE:
            wakes = {next((span for span in spans if span[0] <= at <= span[1]), None) for at in times}
            if None not in wakes and len(wakes) >= WAKES_TO_PROVE:
                found[address] = max(times)
    return found
