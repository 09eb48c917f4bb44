"""A job's whole life in a bounded number of slots, which merge in pairs when they run out. Shown, and never judged.

Each row is a string with one character a slot, since the job is stored whole at every change.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable
from math import log2
from operator import or_

from ..base.record import Record
from ..clock import Moment
from ..model import Job, Look

SLOTS = 96
FIRST_STEP_SECONDS = 2.0
BITS = {"progress": 1, "weak": 2, "noise": 4, "failure": 8}
_ZERO, _LEVELS, _LEVELS_A_DOUBLING = ord("0"), 74, 4
_MIB = 1 << 20


class Timeline(Record):
    """From arming until now or the end, in slots of `step` seconds. Amounts are exact to a tenth."""

    step: float
    verdicts: list[int]  # the BITS of the evidence in each slot
    cpu_percent: list[float]
    memory_bytes: list[float]


def with_evidence(job: Job, verdicts: Iterable[str], now: Moment) -> Job:
    step, marks, *usage = _until(job, now.wall)
    marks = marks[:-1] + _text([_numbers(marks[-1])[0] | sum({BITS[verdict] for verdict in verdicts})])
    return job.replace(timeline=[step, marks, *usage])


def with_usage(job: Job, look: Look, now: Moment) -> Job:
    """The very same job, unless its use of CPU or memory has changed; slots in between repeat the last reading."""
    if not job.live or not look.process_count:
        return job
    latest = _text([_level(look.cpu_percent), _level(look.memory_bytes / _MIB)])
    if job.timeline and job.timeline[4] == latest:
        return job
    step, marks, cpu, memory, _ = _until(job, now.wall)
    cpu, memory = (row[:-1] + max(row[-1], level) for row, level in zip((cpu, memory), latest, strict=True))
    return job.replace(timeline=[step, marks, cpu, memory, latest])


def timeline(job: Job, now: Moment) -> Timeline:
    step, marks, cpu, memory, _ = _until(job, now.wall if job.ended_at is None else job.ended_at)
    return Timeline(
        step=step,
        verdicts=_numbers(marks),
        cpu_percent=[*map(_amount, _numbers(cpu))],
        memory_bytes=[_amount(level) * _MIB for level in _numbers(memory)],
    )


def _until(job: Job, wall: float) -> tuple[float, str, str, str, str]:
    """The rows, with a last slot for that time."""
    step, marks, cpu, memory, latest = job.timeline or (FIRST_STEP_SECONDS, "", "", "", "00")
    while (length := max(1, int((wall - job.armed_at) // step) + 1)) > SLOTS:
        step, marks, cpu, memory = 2 * step, _halved(marks, or_), _halved(cpu, max), _halved(memory, max)
    return step, marks.ljust(length, "0"), cpu.ljust(length, latest[0]), memory.ljust(length, latest[1]), latest


def _halved(row: str, merge: Callable[[int, int], int]) -> str:
    numbers = _numbers(row + "0" * (len(row) % 2))
    return _text(map(merge, numbers[::2], numbers[1::2]))


def _level(amount: float) -> int:
    return min(_LEVELS, round(_LEVELS_A_DOUBLING * log2(1 + max(0, amount))))


def _amount(level: int) -> float:
    return 2 ** (level / _LEVELS_A_DOUBLING) - 1


def _numbers(row: str) -> list[int]:
    return [ord(character) - _ZERO for character in row]


def _text(numbers: Iterable[int]) -> str:
    return "".join(chr(_ZERO + number) for number in numbers)
