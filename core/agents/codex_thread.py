"""What Codex's log database says about one thread's requests. Pure."""

from __future__ import annotations

from collections import deque
from dataclasses import dataclass

from .turns.standing import Standing

MOST_ATTEMPTS = 100


@dataclass
class _Attempt:
    began_at: float
    moved_at: float
    events: int = 0  # none if the server refused it
    retried: bool = False


class Thread:
    def __init__(self) -> None:
        self.writer = ""  # "pid:<pid>:<uuid>"
        self.seen_at = 0.0
        self.item_open = False
        self._attempts: deque[_Attempt] = deque(maxlen=MOST_ATTEMPTS)

    def answered(self, at: float, *, accepted: bool) -> None:
        self.item_open = False
        self._attempts.append(_Attempt(at, at, events=int(accepted), retried=not accepted))

    def moved(self, at: float) -> None:
        if not self._attempts or self._attempts[-1].retried:
            self._attempts.append(_Attempt(at, at))
        self._attempts[-1].moved_at = at
        self._attempts[-1].events += 1

    def retrying(self, at: float, *, after_refusal: bool) -> None:
        self.item_open = False
        if self._attempts:
            self._attempts[-1].retried = True
        if not after_refusal:  # which is counted already
            self._attempts.append(_Attempt(at, at, retried=True))

    def refine(self, standing: Standing, asked_at: float) -> Standing:
        """`asked_at` is when the model was given the turn. A retry moves only once it gets further than before."""
        if standing.phase not in ("model", "streaming"):
            return standing
        furthest, moved_at, retries = 0, None, 0
        for attempt in self._attempts:
            if attempt.moved_at < asked_at:
                continue
            if attempt.events > furthest:
                moved_at = attempt.moved_at
            furthest = max(furthest, attempt.events) if attempt.retried else 0
            retries += not attempt.events
        standing = standing.replace(retries=retries)
        if moved_at is not None:
            return standing.replace(phase="streaming", window="stream_silence", since=max(standing.since, moved_at))
        # It does not show a request leaving, so of the two windows the longer applies.
        nothing_logged = standing.phase == "model" and standing.since <= asked_at
        return standing.replace(window="response") if nothing_logged else standing
