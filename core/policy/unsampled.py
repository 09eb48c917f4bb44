"""Reads what the watcher has not sampled yet, before the store is locked, and turns it into rules for the engine."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

from ..base.record import Record
from ..model import Item, Job, Observation, Reading
from .decision import Decision
from .progress import observe
from ..sources.baselines import ITEMS_KEY
from ..store.spool import REPORTS

if TYPE_CHECKING:
    from ..engine.engine import Engine, Rule


class Unread(Record):
    """The `--fail-on` lines written since the last sample."""

    lines: Sequence[Observation] = ()
    read_to: Mapping[str, Sequence[int]] = {}
    blind: Sequence[Sequence[str]] = ()

    def rules(self) -> list[Rule]:
        def mark_read(job: Job, _: object) -> Decision:
            return Decision(job=job.replace(patterns_read={**job.patterns_read, **self.read_to}) if job.live else job)

        return [*observing(self.lines), mark_read] if self.lines else []


def unread_failures(engine: Engine, job: Job) -> Unread:
    if not (job.live and job.fail_on):
        return Unread()
    from ..sources.base import Sampling
    from ..sources.text.text_sources import restored, text_sources
    from ..system.values import Blind

    baselines, lines, read_to, blind = engine.store.looks.baselines(job.id), [], {}, []
    for source in restored(text_sources(job, engine.home), baselines):
        if not source.key.startswith("fail-on "):
            continue
        try:
            lines += source.sample(Sampling(job, engine.clock(), True, {}))
            read_to[source.key], reason = source.baseline(), source.blind
        except (OSError, Blind) as error:
            reason = str(error)
        finally:
            source.close()
        if reason:
            blind.append((source.name, reason))
    return Unread(lines=lines, read_to=read_to, blind=blind)


def unread_items(engine: Engine, job: Job, *, ends_now: bool) -> Sequence[Item]:
    """`ends_now` is false if the worker may have died a while ago."""
    if job.stop_reason or not job.missing:
        return ()
    from ..sources.files.items import items_at_end

    baseline = engine.store.looks.baselines(job.id).get(ITEMS_KEY)
    return items_at_end(job, baseline, engine.clock().mono if ends_now else None)


def unread_reports(engine: Engine, job: Job) -> Reading | None:
    """What a Python program has left in the job's report file; None if there is none that can be read."""
    if not (job.api and job.live):
        return None
    from ..store.report_file import read

    try:
        return read(engine.home.spool(job.spool_name, REPORTS), job)
    except OSError:
        return None


def crediting(items: Sequence[Item], *, clean: bool) -> list[Rule]:
    from .items import credit_at_end

    return [lambda job, now: credit_at_end(job, items, now, clean=clean)]


def taking(reading: Reading | None, items: Sequence[Item] = ()) -> list[Rule]:
    """Records a reading's values, then its failure, and then ends the job if its block has ended."""
    if reading is None:
        return []
    from . import ending, reports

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
    for seen in found:
        rules += taking(seen.reading, seen.items_at_end) or [lambda job, now, seen=seen: observe(job, seen, now)]
    return rules
