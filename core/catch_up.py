"""What a decision must not miss, though the watcher has not sampled it yet."""

from __future__ import annotations

import os

from .policy.decision import Decision
from .policy.progress import observe
from .sources.baselines import ITEMS_KEY, pattern_key, text_files

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from typing import Any

    from .engine import Engine, Rule
    from .model import Job, Observation


def read_failures(engine: Engine, job: Job) -> None:
    """Record the `--fail-on` lines written since the last sample, so that an operator can cite or answer them."""
    if not (job.live and job.fail_on):
        return
    baselines, found, read_to = engine.store.looks.baselines(job.id), [], dict(job.patterns_read)
    for name, path in text_files(job, engine.home):
        baseline = baselines.get(key := pattern_key(path))
        try:
            facts = os.stat(path)
            if [facts.st_ino, facts.st_size] in (baseline, read_to.get(key)):
                continue
            from .sources.base import Sampling
            from .sources.patterns import FailurePatterns

            source = FailurePatterns(name, path, job.fail_on)
            source.restore(baseline or [None, 0])
            found += source.sample(Sampling(job, engine.clock(), True, {}))
            read_to[key] = source.baseline()
        except OSError:
            continue
    if found:
        engine.apply(job.id, [*observing(found), lambda job, _: Decision(job=job.replace(patterns_read=read_to))])


def credit_items(engine: Engine, job: Job, *, clean_end: bool, killed: bool = False, last_seen: Any = None) -> None:
    """Count the `--expect` items finished since the last sample, before the job's end freezes the list."""
    if job.live and job.missing and not job.stop_reason:
        from .sources.items import finished_at_end

        last_seen = last_seen or engine.store.looks.baselines(job.id).get(ITEMS_KEY, {})
        engine.apply(job.id, observing(finished_at_end(job, last_seen, clean_end=clean_end, killed=killed)))


def observing(found: Sequence[Observation]) -> list[Rule]:
    return [lambda job, now, seen=seen: observe(job, seen, now) for seen in found]
