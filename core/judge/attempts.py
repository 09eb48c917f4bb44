"""Whether the job makes the same attempt again, and how much of its activity that explains.

Two things show it: output that only repeats, and one command that is run again and again between sleeps. Each repeated
line accounts for a few requests and for some times its own bytes. What goes beyond that is other work.
"""

from __future__ import annotations

from collections import deque

from ..model import Observation
from .measurements import CpuUse, When

REQUESTS_A_LINE = 4
# A line may pass through several processes, each of which adds to it.
COPIES_OF_A_LINE = 4
RESTING_SHARE = 1 / 3


class Attempts:
    def __init__(self) -> None:
        self._repeated_at: deque[float] = deque(maxlen=2)
        self._requests = 0
        self._lines_fail = False
        self._idle: deque[bool] = deque(maxlen=12)
        self._accounted: deque[tuple[float, int, bool]] = deque(maxlen=64)  # when, bytes, and whether redrawn
        self._noise_at = self._reconnected_at = self._until = float("-inf")
        self._when = When(mono=0, wall=0, step=0, threshold=0)
        self.reruns = False  # the last command that it started is one that it had run before
        self.polls = False  # and it sleeps between them

    def begin(self, when: When) -> None:
        self._when = when

    def note_text(self, seen: Observation, *, redrawn: bool, fails: bool, does: bool) -> None:
        if seen.verdict == "progress" or does:
            self._repeated_at.clear()
        elif seen.verdict == "noise" and (fails or not redrawn):
            mono = self._when.mono
            if mono not in self._repeated_at:
                self._repeated_at.append(mono)
            # It holds for twice the pause between the last two, since a back-off doubles.
            self._until = mono + 2 * (mono - self._repeated_at[0]) + self._when.step
            self._requests, self._lines_fail = REQUESTS_A_LINE * seen.count, fails

    def note_noise(self) -> None:
        self._noise_at = self._when.mono

    def note_bytes(self, size: int, *, redrawn: bool = False) -> None:
        """Writes whose content has been judged."""
        self._accounted.append((self._when.mono, size, redrawn))

    def note_reconnection(self) -> None:
        self._reconnected_at = self._when.mono

    def note_cpu(self, use: CpuUse) -> None:
        # A process that wakes often is often caught awake on a busy machine, though it hardly runs.
        used = use.unseen + sum(seconds for _, _, seconds, _ in use.workers)
        self._idle.append(use.idle or (not use.starved and used < RESTING_SHARE * self._when.step))
        self.polls = use.polls and (self.reruns or self.repeats)

    @property
    def repeats(self) -> bool:
        """Whether its output only repeats, line after line."""
        return len(self._repeated_at) == 2 and self._when.mono <= self._until

    @property
    def fails_again(self) -> bool:
        """Whether it tells of one failure again and again, and rests in between."""
        return self.repeats and self._lines_fail and sum(self._idle) >= RESTING_SHARE * len(self._idle)

    @property
    def retries(self) -> bool:
        return (self.polls and self.reruns) or self.fails_again

    @property
    def is_seen_again(self) -> bool:
        """Whether something other than its words shows the same attempt."""
        return (self.polls and self.reruns) or self._when.mono - self._reconnected_at <= self._when.threshold

    @property
    def makes_noise(self) -> bool:
        return self._when.mono - self._noise_at <= max(1.0, min(self._when.threshold / 2, 10.0))

    def explains_requests(self, count: int, *, is_new: bool) -> bool:
        """A command that is run again can explain a new connection, but not what another process keeps open."""
        self._requests -= count
        return (is_new and self.retries) or (self.repeats and self._requests >= 0)

    def explains_bytes(self, size: int, copies: int = COPIES_OF_A_LINE) -> bool:
        """Over two samples, since a write may be counted in one and read in the next."""
        recent = [one for one in self._accounted if self._when.mono - one[0] <= 1.5 * self._when.step]
        drawn, other = ([count for _, count, redrawn in recent if redrawn is kind] for kind in (True, False))
        # A spinner explains the process that draws it, and not a quieter one beside it.
        most = copies * sum(other)
        return size <= most or min(drawn, default=0) / 2 <= size <= 2 * sum(drawn) + most
