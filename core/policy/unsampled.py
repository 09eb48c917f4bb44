"""Turns what sources have found into the rules that record it, in the order in which those must apply."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from ..base.record import Record
from ..model import Item, Job, Observation, Reading
from . import ending, reports
from .decision import Decision, Rule
from .items import credit_at_end
from .progress import observe


class Unread(Record):
    """The text that a job has written since the last sample."""

    lines: Sequence[Observation] = ()
    read_to: Mapping[str, Sequence[int]] = {}  # for each search for `--fail-on`
    blind: Sequence[Sequence[str]] = ()

    def rules(self) -> list[Rule]:
        def mark_read(job: Job, _: object) -> Decision:
            return Decision(job=job.replace(patterns_read={**job.patterns_read, **self.read_to}) if job.live else job)

        return [*observing(self.lines), mark_read] if self.lines else []


def crediting(items: Sequence[Item], *, clean: bool) -> list[Rule]:
    return [lambda job, now: credit_at_end(job, items, now, clean=clean)] if items else []


def taking(reading: Reading | None, items: Sequence[Item] = ()) -> list[Rule]:
    """Records a reading's values, then its failure, and then ends the job if its block has ended."""
    if reading is None:
        return []
    rules: list[Rule] = [
        lambda job, now: reports.take_values(job, reading, now),
        lambda job, now: reports.take_failure(job, reading, now),
    ]
    if outcome := reading.outcome:
        rules += crediting(items, clean=outcome == "completed")
        rules.append(lambda job, now: ending.block_ended(job, outcome, reading.words, now))
    return rules


def observing(found: Sequence[Observation]) -> list[Rule]:
    rules: list[Rule] = []
    for seen in sorted(found, key=lambda seen: seen.is_done):  # a failure in the same sample counts, wherever it stood
        rule = ending.done if seen.is_done else observe
        rules += taking(seen.reading, seen.items_at_end) or [
            lambda job, now, seen=seen, rule=rule: rule(job, seen, now)
        ]
    return rules


def before_exit(
    words: Sequence[Observation], reading: Reading | None, items: Sequence[Item], status: int | None, interrupted: bool
) -> list[Rule]:
    """What a job has left behind. Items and readings among `words` are left out, as those have been read anew."""
    lines = [seen for seen in words if seen.item is None and seen.reading is None]
    return [
        *(lambda job, now, seen=seen: ending.last_word(job, seen, status, now) for seen in lines),
        *taking(reading and reading.replace(readings_before=None), items),
        *crediting(items, clean=status == 0 and not interrupted),
    ]
