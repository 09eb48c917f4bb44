"""A job's sources of text. They are kept apart from the rest so that `run` can read a job's last words cheaply."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any

from ...clock import Moment
from ...config.home import Home
from ...judge.attempts import Attempts
from ...judge.measurements import Printed, When
from ...judge.output import Output
from ...model import Job, Observation, OutputFile
from ...policy.unsampled import Unread
from ...store.spool import AUTHORS, DATA, NOTIFY, OUTPUT, STDOUT
from ..base import Sampling, Source, restored, sample_all
from ..baselines import pattern_key
from .attribution import SharedFile, Unquoted, Writes
from .logs import Log
from .sd_notify import SdNotify

if TYPE_CHECKING:
    from ...processes.tree import Tree


def output_files(job: Job, home: Home) -> list[OutputFile]:
    """Every file in which the output of a command under `run` may be."""
    if not job.has_spool:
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
        notes = home.spool(job.spool_name, AUTHORS) if file.is_shared else None
        for source in _readers("output", file.path, job, seconds, notes):
            source = Unquoted(source) if file.is_data else source
            sources.append(SharedFile(source, writes) if file.is_shared else source)
    sources += [writes] if any(file.is_shared for file in files) else []
    if job.done_on:
        from .patterns import DonePatterns

        # Before `--fail-on`, which has then read at least as far.
        sources += [DonePatterns("logs", path, job.done_on) for path in job.logs]
    sources += [source for path in job.logs for source in _readers("logs", path, job, seconds)]
    return [*sources, SdNotify(home.spool(job.spool_name, NOTIFY))] if job.runner_pid else sources


def unread_text(job: Job, home: Home, baselines: Mapping[str, Any], now: Moment, seconds: float | None) -> Unread:
    """With `seconds`, all new text, within that time; otherwise only the lines that match `--fail-on`."""
    sources = restored(text_sources(job, home, None, seconds), baselines)
    searches = [source for source in sources if source.key.startswith(pattern_key(""))]
    sampling = Sampling(job, now, True, 0.0)
    # At an exit, whatever goes wrong, the status must be recorded.
    found, blind = sample_all(sources, sampling, (Exception,)) if seconds else sample_all(searches, sampling)
    lines = [one for one in found if isinstance(one, Observation)]
    if printed := [one for one in found if isinstance(one, Printed)]:
        output = Output(Attempts(), is_last=True)
        when = When(mono=now.mono, wall=now.wall, step=0, threshold=job.timeout_seconds)
        lines[:0] = filter(None, (output.judge(text, when) for text in printed))
    return Unread(lines=lines, read_to={source.key: source.baseline() for source in searches}, blind=blind)


def _readers(name: str, path: str, job: Job, seconds: float | None, notes: str | None = None) -> Iterator[Source]:
    yield Log(name, path)
    if job.fail_on:
        from .patterns import FailurePatterns

        yield FailurePatterns(name, path, job.fail_on, seconds, notes)
