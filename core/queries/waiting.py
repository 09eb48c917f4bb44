"""Waiting until jobs have ended or one needs review."""

from __future__ import annotations

import math
import os
import re
import time
from collections.abc import Sequence
from typing import Any

from ..base.record import Record
from ..engine.engine import Engine
from ..errors import HeadwayError
from ..model import Evidence, Job
from ..policy.verdicts import WAIT_CODES, wait_result
from .finding import find_job
from .json_views import evidence_view, incident_view, job_view, look_view

DEFAULT_SECONDS = 25.0
POLL_SECONDS = 0.05
# For `run --tag T … & wait T`: how long T may take to appear, and how long its command may take to show as a process.
APPEARING_SECONDS, RENEWING_SECONDS = 3.0, 0.3


class Waited(Record):
    result: str  # a key of WAIT_CODES
    jobs: Sequence[Job]
    evidence: Sequence[Sequence[Evidence]]  # for each job, what came while waiting
    until: float  # for the next wait's `after`

    def view(self, engine: Engine) -> dict[str, Any]:
        now, store = engine.clock(), engine.store
        jobs = [
            job_view(job, now)
            | {
                "evidence": [evidence_view(record) for record in evidence],
                "incidents": [incident_view(incident) for incident in store.incidents.open_of_job(job.id)],
                "diagnosis": look_view(store.looks.get(job.id))["diagnosis"] if job.live else None,
            }
            for job, evidence in zip(self.jobs, self.evidence, strict=True)
        ]
        return {"result": self.result, "exit_code": WAIT_CODES[self.result], "after": self.until, "jobs": jobs}


def wait_for(engine: Engine, tags: Sequence[str | None], seconds: float | None, after: float | None = None) -> Waited:
    """`seconds` of None waits for ever. With `after`, the evidence is all that has come since that time."""
    store, started = engine.store, time.monotonic()
    first = jobs = _appeared(engine, tags, seconds)
    version, tended = None, started
    while (result := wait_result(jobs)) == "running" and (seconds is None or time.monotonic() - started < seconds):
        time.sleep(POLL_SECONDS)
        if time.monotonic() - tended > 1:
            tended = time.monotonic()
            engine.check_store_is_kept()
            engine.announce_work()
        if (latest := store.database.data_version()) != version:
            version = latest
            jobs = [store.jobs.by_id(job.id) or job for job in jobs]
    until = math.floor(engine.clock().wall * 1000) / 1000
    new = [
        [
            one
            for one in store.evidence.of_job(job.id)
            if one.revision > job.revision or (after is not None and one.at > after)
        ]
        for job in first
    ]
    return Waited(result=result, jobs=jobs, evidence=new, until=until)


def _appeared(engine: Engine, tags: Sequence[str | None], seconds: float | None) -> list[Job]:
    started = time.monotonic()
    while True:
        waited = float("inf") if seconds == 0 else time.monotonic() - started
        try:
            jobs = [find_job(engine, tag) for tag in tags]
            named = [(job, tag) for job, tag in zip(jobs, tags, strict=True) if tag is not None]
            if waited >= APPEARING_SECONDS or all(job.tag == tag and _keeps_tag(job, waited) for job, tag in named):
                return [*{job.id: job for job in jobs}.values()]
        except HeadwayError:
            if waited >= APPEARING_SECONDS:
                raise
        time.sleep(POLL_SECONDS)


def _keeps_tag(job: Job, waited: float) -> bool:
    """Whether no command is on its way to arm another job under an ended one's name."""
    if job.live or waited < RENEWING_SECONDS:
        return job.live
    from ..system.current import this_system

    system, naming = this_system(), re.compile(rf"headway.* --tag[= ]{re.escape(job.tag)}(?![\w.-])")
    others = {*system.pids()} - system.ancestors(os.getpid()) - {job.runner_pid}
    return not any(naming.search(" ".join(system.command(pid))) for pid in others)
