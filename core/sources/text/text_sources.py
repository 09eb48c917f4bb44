"""A job's sources of text. They are kept apart from the rest so that `run` can read a job's last words cheaply."""

from __future__ import annotations

import os
from collections.abc import Iterator
from typing import TYPE_CHECKING

from ...config.home import Home
from ...model import Job, Observation, OutputFile
from ...store.spool import DATA, NOTIFY, OUTPUT, STDOUT
from ..base import Sampling, restored, sample_all
from .attribution import SharedFile, Unquoted, Writes
from .logs import Log
from .sd_notify import SdNotify

if TYPE_CHECKING:
    from ...engine.engine import Engine
    from ...processes.tree import Tree
    from ..base import Source


def output_files(job: Job, home: Home) -> list[OutputFile]:
    """Every file in which the output of a command under `run` may be."""
    if not job.runner_pid:
        return []
    # Release 0.1.0 mixed data into its one spool.
    streams = {OUTPUT: False, STDOUT: False, DATA: True} if job.spool else {OUTPUT: True}
    spools = [OutputFile(path=home.spool(job.spool_name, name), is_data=is_data) for name, is_data in streams.items()]
    return spools + [file for file in job.output_files if file.path not in job.logs]


def text_sources(job: Job, home: Home, tree: Tree | None = None, seconds: float | None = None) -> list[Source]:
    """`seconds` bounds the whole search for `--fail-on`."""
    sources: list[Source] = []
    files, writes = output_files(job, home), Writes(job, tree)
    if seconds:
        seconds /= max(1, sum(map(os.path.exists, [*(file.path for file in files), *job.logs])))
    for file in files:
        for source in _readers("output", file.path, job, seconds):
            source = Unquoted(source) if file.is_data else source
            sources.append(SharedFile(source, writes) if file.is_shared else source)
    sources += [writes] if any(file.is_shared for file in files) else []
    sources += [source for path in job.logs for source in _readers("logs", path, job, seconds)]
    return [*sources, SdNotify(home.spool(job.spool_name, NOTIFY))] if job.runner_pid else sources


def last_words(engine: Engine, job: Job, seconds: float) -> tuple[list[Observation], list[tuple[str, str]]]:
    """What the job wrote after the watcher's last sample, and the (source, reason) of what could not be read."""
    sources = restored(text_sources(job, engine.home, None, seconds), engine.store.looks.baselines(job.id))
    # Whatever goes wrong, the exit status must be recorded.
    return sample_all(sources, Sampling(job, engine.clock(), True, {}), (Exception,))


def _readers(name: str, path: str, job: Job, seconds: float | None) -> Iterator[Source]:
    yield Log(name, path)
    if job.fail_on:
        from .fail_on import FailurePatterns

        yield FailurePatterns(name, path, job.fail_on, seconds)
