"""A job's sources of text. They are kept apart from the rest so that `run` can read a job's last words cheaply."""

from __future__ import annotations

from .base import Sampling
from .baselines import text_files
from .logs import Log
from .sd_notify import SdNotify

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ..engine import Engine
    from ..home import Home
    from ..model import Job, Observation
    from .base import Source


def text_sources(job: Job, home: Home) -> list[Source]:
    texts = text_files(job, home)
    sources: list[Source] = [Log(name, path) for name, path in texts]
    if job.runner_pid:
        sources.append(SdNotify(home.spool(job.id, "notify")))
    if job.fail_on:
        from .patterns import FailurePatterns

        sources += [FailurePatterns(name, path, job.fail_on) for name, path in texts]
    return sources


def last_words(engine: Engine, job: Job) -> list[Observation]:
    """What the job wrote after the watcher's last sample."""
    baselines, found = engine.store.looks.baselines(job.id), []
    sampling = Sampling(job, engine.clock(), True, {})
    for source in text_sources(job, engine.home):
        if baseline := baselines.get(source.key):
            source.restore(baseline)
        try:
            found += source.sample(sampling)
        except OSError:
            continue
    return found
