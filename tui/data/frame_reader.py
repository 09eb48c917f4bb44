"""Reads the store into frames, on its own threads."""

from __future__ import annotations

import asyncio
from collections.abc import Callable

from ...core.clock import Moment
from ...core.config.home import Home
from ...core.engine.engine import Engine
from ...core.errors import StoreError
from ...core.model import Chain, Job
from ...core.queries.history import earlier_runs_note
from ...core.queries.stored import Stored
from ...core.queries.text_views import last_diagnosis
from ..format.job_status import is_quiet
from .frame import Detail, Frame, Query
from .health_check import HealthCheck
from .job_list import JobList
from .worker_thread import PendingAnswer, WorkerThread

STREAM_ROWS = 200
REREAD_SECONDS = 30  # with no change in the store, only which ended jobs still linger can differ


class Reader:
    def __init__(self, open_engine: Callable[[], Engine], clock: Callable[[], Moment]) -> None:
        self._clock = clock
        self._threads = self._main, self._files, self._auditor = [WorkerThread(open_engine) for _ in range(3)]
        self._output: PendingAnswer[list[str]] = PendingAnswer(self._files)
        self._verifying: PendingAnswer[Chain] = PendingAnswer(self._auditor)
        self._jobs, self._health = JobList(), HealthCheck()
        self._frame = Frame(now=clock())
        self._engine: Engine | None = None
        self._stamp: object = None
        self._checked: object = None
        self._audits_opened = 0
        self._tail: tuple[object, list[str]] = (None, [])

    async def read(self, query: Query) -> Frame:
        """The same frame as before, if neither the store, the query nor the second has changed."""
        return await asyncio.wrap_future(self._main.submit(lambda: self._read(query)))

    def close(self) -> None:
        for thread in self._threads:
            thread.close()

    def _read(self, query: Query) -> Frame:
        try:
            self._frame = self._next(self._main.engine(), query, self._clock())
        except StoreError as error:
            self._stamp = None
            self._frame = self._frame.replace(store_problem=str(error))
        return self._frame

    def _next(self, engine: Engine, query: Query, now: Moment) -> Frame:
        frame, stored = self._frame, Stored(engine)
        if engine is not self._engine:
            self._engine, self._jobs, self._stamp, self._verifying = (
                engine,
                JobList(),
                None,
                PendingAnswer(self._auditor),
            )
        first = self._checked is None
        stamp = (stored.version(), now.mono // REREAD_SECONDS, query.ended)
        if stamp != self._stamp:
            jobs, ended_count = self._jobs.read(stored, query.ended, now)
            frame = frame.replace(jobs=jobs, ended_count=ended_count, incidents=stored.open_incidents())
            holds = {
                one.id: frame.holds[one.id] if one.id in frame.holds else stored.hold_of(one) for one in frame.incidents
            }
            frame = frame.replace(holds=holds, agents=stored.agent_sessions(), watching_agents=engine.agents.watched())
        if stamp != self._stamp or query != frame.query:
            if query.tab == "audit" and frame.query.tab != "audit":
                self._audits_opened += 1
            frame = _with_views(frame, engine, query, now)
        self._stamp = stamp
        needed = any(job.live for job in frame.jobs)
        if (int(now.mono), needed) != self._checked:
            self._checked = (int(now.mono), needed)
            frame = frame.replace(health=self._health.check(engine, frame, now))
        if frame is self._frame and frame.chain and (frame.output is not None or not frame.detail):
            return frame
        job = frame.detail.job if frame.detail and not first else None  # the first paint waits for neither
        output = job and self._output.ask(job.id, lambda: self._read_output(engine.home, job))
        chain = None if first else self._chain(stored)
        return frame.replace(now=self._clock(), store_problem=None, output=output, chain=chain)

    def _read_output(self, home: Home, job: Job) -> list[str]:
        from ...core.queries.last_output import output_tail, output_version

        if (version := output_version(home, job)) != self._tail[0]:
            self._tail = (version, output_tail(home, job, STREAM_ROWS))
        return self._tail[1]

    def _chain(self, stored: Stored) -> Chain | None:
        """Checked from its start each time the Audit tab opens; otherwise only new entries are."""
        known = self._verifying.known(self._audits_opened)
        if known and (known.problem or known.entries == stored.last_audit_seq()):
            return known
        return self._verifying.ask(self._audits_opened, lambda: Stored(self._auditor.engine()).verify_audit(known))


def _with_views(frame: Frame, engine: Engine, query: Query, now: Moment) -> Frame:
    stored = Stored(engine)
    job = stored.job(query.job_id) if query.job_id else next(iter(frame.jobs), None)
    detail = job and Detail(
        job=job,
        look=stored.look(job.id) if job.live else last_diagnosis(engine, job),
        evidence=stored.evidence_of(job.id),
        incidents=stored.incidents_of(job.id),
        earlier_runs=earlier_runs_note(engine, job),
    )
    one = None if query.all_jobs else detail
    evidence, tags, audit = [], {}, []
    if query.tab == "evidence":
        evidence = one.evidence if one else stored.recent_evidence(STREAM_ROWS)
        if not one:
            tags = {job.id: job.tag for job in frame.jobs}
            unlisted = map(stored.job, {record.job_id for record in evidence} - tags.keys())
            tags |= {job.id: job.tag for job in unlisted if job}
    elif query.tab == "audit":
        audit = list(stored.audit_entries(one and one.job.tag, limit=STREAM_ROWS))
    looks = {job_id: stored.look(job_id) for job_id in query.in_view}
    quiet = [job for job in frame.jobs if job.id in looks and is_quiet(job, now)]
    noisy = [job.id for job in quiet if _noise_since_progress(stored, job)]
    return frame.replace(
        query=query, detail=detail, looks=looks, noisy=noisy, evidence=evidence, tags=tags, audit=audit
    )


def _noise_since_progress(stored: Stored, job: Job) -> bool:
    return any(record.verdict == "noise" and record.at > job.progress_at for record in stored.evidence_of(job.id))
