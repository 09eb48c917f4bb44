"""Evidence, coalesced and bounded for each job."""

from __future__ import annotations

from ..model import Evidence, Job, Observation
from .database import Database

KEPT_RECORDS = 200
KEPT_FAILURES = 1000
COALESCED_AMONG = 8
TRIM_EVERY = 16
SPOKEN_SOURCES = ("heartbeat", "operator")
_FIELDS = tuple(Evidence.FIELDS)


class EvidenceTable:
    def __init__(self, database: Database) -> None:
        self._database = database

    def add(self, job: Job, seen: Observation, wall: float) -> None:
        values = (job.revision, wall, seen.text, seen.reason, seen.count)
        if (twin := self._twin(job, seen)) is not None:
            sql = "UPDATE evidence SET revision = ?, at = ?, text = ?, reason = ?, count = count + ? WHERE id = ?"
            self._database.rows(sql, (*values, twin))
            return
        sql = """INSERT INTO evidence (revision, at, text, reason, count, job_id, source, verdict)
                 VALUES (?, ?, ?, ?, ?, ?, ?, ?)"""
        self._database.rows(sql, (*values, job.id, seen.source, seen.verdict))
        if self._database.value("SELECT count(*) FROM evidence WHERE job_id = ?", (job.id,)) > KEPT_RECORDS:
            self._trim(job)

    def by_id(self, evidence_id: int) -> Evidence | None:
        return next(iter(self._select("WHERE id = ?", evidence_id)), None)

    def of_job(self, job_id: int) -> list[Evidence]:
        """Oldest first."""
        return self._select("WHERE job_id = ? ORDER BY revision, id", job_id)

    def failures(self, job_id: int) -> list[Evidence]:
        return self._select("WHERE job_id = ? AND verdict = 'failure' ORDER BY revision, id", job_id)

    def recent(self, limit: int) -> list[Evidence]:
        """The newest records of all jobs, oldest first."""
        return self._select("ORDER BY at DESC, id DESC LIMIT ?", limit)[::-1]

    def _twin(self, job: Job, seen: Observation) -> int | None:
        """The record that `seen` only continues. Progress and people's words always get their own."""
        if seen.verdict == "progress" or seen.source in SPOKEN_SOURCES:
            return None
        if seen.verdict == "failure":
            sql = """SELECT count(*), max(id), min(CASE WHEN text = ? AND revision > ? THEN id END)
                     FROM evidence WHERE job_id = ? AND verdict = 'failure'"""
            kept, last, same = self._database.rows(sql, (seen.text, job.answered_revision, job.id))[0]
            return last if kept >= KEPT_FAILURES else same
        sql = "SELECT id, source, verdict FROM evidence WHERE job_id = ? ORDER BY id DESC LIMIT ?"
        for evidence_id, source, verdict in self._database.rows(sql, (job.id, COALESCED_AMONG)):
            if (source, verdict) == (seen.source, seen.verdict):
                return evidence_id
            if verdict == "progress" and (source == seen.source or source in SPOKEN_SOURCES):
                break
        return None

    def _trim(self, job: Job) -> None:
        sql = """DELETE FROM evidence WHERE id IN (
                     SELECT id FROM evidence WHERE job_id = ?1 AND verdict != 'failure'
                     AND id IS NOT (SELECT max(id) FROM evidence WHERE job_id = ?1 AND verdict = 'progress')
                     ORDER BY revision DESC, id DESC LIMIT -1 OFFSET ?2)"""
        self._database.rows(sql, (job.id, KEPT_RECORDS - TRIM_EVERY))

    def _select(self, clause: str, *values: object) -> list[Evidence]:
        rows = self._database.rows(f"SELECT {', '.join(_FIELDS)} FROM evidence {clause}", values)
        return [Evidence(**dict(zip(_FIELDS, row, strict=True))) for row in rows]
