"""The jobs that the console lists, kept current by reading only those that changed."""

from __future__ import annotations

from ...core.clock import Moment
from ...core.model import RECENT_FAILURE_SECONDS, Job
from ...core.policy.verdicts import by_urgency
from ...core.queries.stored import Stored

MOST_ENDED = 500
MOST_RECENT = 10
LINGER_SECONDS = 300


class JobList:
    def __init__(self) -> None:
        self._live: dict[int, Job] = {}
        self._seen_to_end: list[int] = []
        self._ended: tuple[int, list[Job]] = (0, [])

    def read(self, stored: Stored, with_ended: bool, now: Moment) -> tuple[list[Job], int]:
        """The jobs in their order, and with `with_ended` the number of ended jobs in the store."""
        live = self._read_live(stored)
        if not with_ended:
            return [*live, *self._recently_ended(stored, now)], 0
        if (count := stored.count_ended_jobs()) != self._ended[0]:
            self._ended = (count, stored.ended_jobs(MOST_ENDED))
        return [*live, *(job for job in self._ended[1] if job.id not in self._live)], count

    def _read_live(self, stored: Stored) -> list[Job]:
        before, live = self._live, {}
        for job_id, revision in stored.live_revisions().items():
            known = before.get(job_id)
            job = known if known and known.revision == revision else stored.job(job_id)
            if job and job.live:
                live[job_id] = job
        self._live = live
        self._seen_to_end = [*self._seen_to_end, *(before.keys() - live.keys())][-MOST_RECENT:]
        return by_urgency(live.values())

    def _recently_ended(self, stored: Stored, now: Moment) -> list[Job]:
        """A job does not vanish the moment it ends, and a failure stays as long as `--check` reports it."""
        seen = filter(None, map(stored.job, self._seen_to_end))
        jobs = [job for job in seen if now.wall - (job.ended_at or 0) < LINGER_SECONDS]
        self._seen_to_end = [job.id for job in jobs]
        jobs += stored.failed_since(now.wall - RECENT_FAILURE_SECONDS, MOST_RECENT)
        unique = {job.id: job for job in jobs if job.id not in self._live}
        return sorted(unique.values(), key=lambda job: (-(job.ended_at or 0), job.id))
