"""Tells when an agent makes the same calls and gets the same results, over and over."""

from __future__ import annotations

from collections import deque
from functools import lru_cache
from typing import NamedTuple
from zlib import crc32

from ..text.changing_parts import mask

LOOP_ROUNDS = 5
LONGEST_CYCLE = 4
_EDGE = 600
_TIMING = ("the clock", "a duration", "the rate")


class _Step(NamedTuple):
    name: str
    key: int
    edges: str  # of the result; timings are printed there
    middle: int
    at: float


class Repeats:
    def __init__(self) -> None:
        self._steps: deque[_Step] = deque(maxlen=LONGEST_CYCLE * LOOP_ROUNDS)

    def add(self, name: str, key: int, result: str, at: float) -> None:
        edges, middle = result, 0
        if len(result) > 2 * _EDGE:
            # Cut between lines, so that a timing of another length does not shift the middle.
            start = result.rfind("\n", 0, _EDGE) + 1
            end = cut if (cut := result.find("\n", -_EDGE)) >= 0 else len(result)
            edges, middle = result[:start] + result[end:], crc32(result[start:end].encode(errors="replace"))
        self._steps.append(_Step(name, key, edges, middle, at))

    def cycle(self) -> list[str]:
        """The tools of the shortest cycle that has just come round LOOP_ROUNDS times; empty if there is none."""
        steps = list(self._steps)
        for length in range(1, min(LONGEST_CYCLE, len(steps) // LOOP_ROUNDS) + 1):
            recent = steps[-length * LOOP_ROUNDS :]
            if all(map(_same, recent, recent[length:])):
                return sorted({step.name for step in recent})
        return []


def _same(one: _Step, other: _Step) -> bool:
    if (one.name, one.key, one.middle) != (other.name, other.key, other.middle):
        return False
    return one.edges == other.edges or _untimed(one.edges, one.at) == _untimed(other.edges, other.at)


@lru_cache(maxsize=256)
def _untimed(text: str, wall: float) -> tuple[list[str], dict[str, str]]:
    rest, taken = mask(text, wall)
    return rest.split(), {kind: found for kind, found in taken.items() if kind not in _TIMING}
