"""Jobs."""

from __future__ import annotations

import json
from collections.abc import Sequence

from ..model import Job
from .database import Database

_decode = json.JSONDecoder().raw_decode  # `loads` adds a quarter, in looking for blanks around the value


def _ended(failed: bool) -> str:
    return "WHERE ended_at >= ?" + " AND outcome = 'failed'" * failed


class JobTable:
    def __init__(self, database: Database) -> None:
        self._database = database

    def save(self, job: Job) -> Job:
        """Store the job as its next revision; one without an id is new."""
        job = job.replace(revision=job.revision + 1)
        data = json.dumps({name: value for name, value in vars(job).items() if name != "id"}, separators=(",", ":"))
        values = (job.revision, job.outcome, job.ended_at, job.due_mono, data)
        if job.id:
            sql = "UPDATE jobs SET revision = ?, outcome = ?, ended_at = ?, due_mono = ?, data = ? WHERE id = ?"
            self._database.rows(sql, (*values, job.id))
            return job
        sql = """INSERT INTO jobs (revision, outcome, ended_at, due_mono, data, tag, command_key)
                 VALUES (?, ?, ?, ?, ?, ?, ?)"""
        return job.replace(id=self._database.insert(sql, (*values, job.tag, job.command_key)))

    def by_id(self, job_id: int) -> Job | None:
        return next(iter(self._select("WHERE id = ?", job_id)), None)

    def by_ids(self, ids: Sequence[int]) -> list[Job]:
        """In that order, without those that are gone."""
        found = {job.id: job for job in self._select(f"WHERE id IN ({','.join(f'{one:d}' for one in ids)})")}
        return [found[job_id] for job_id in ids if job_id in found]

    def by_tag(self, tag: str) -> Job | None:
        """The newest job of that name."""
        return next(iter(self._select("WHERE tag = ? ORDER BY id DESC LIMIT 1", tag)), None)

    def live(self) -> list[Job]:
        return sorted(self._select("WHERE ended_at IS NULL"), key=lambda job: job.id)

    def live_revisions(self) -> dict[int, int]:
        """Id to revision: the cheap way to learn which jobs to read again."""
        return dict(self._database.rows("SELECT id, revision FROM jobs WHERE ended_at IS NULL"))

    def any_live(self) -> bool:
        return bool(self._database.value("SELECT 1 FROM jobs WHERE ended_at IS NULL LIMIT 1"))

    def any_due(self, mono: float) -> bool:
        return bool(self._database.value("SELECT 1 FROM jobs WHERE due_mono <= ? LIMIT 1", (mono,)))

    def counts(self) -> tuple[int, int]:
        """How many jobs are armed, and how many stalled."""
        sql = """SELECT (SELECT count(*) FROM jobs WHERE due_mono IS NOT NULL),
                        (SELECT count(*) FROM jobs WHERE ended_at IS NULL)"""
        armed, live = self._database.rows(sql)[0]
        return armed, live - armed

    def ended(self, limit: int) -> list[Job]:
        """Newest first."""
        return self._select(f"{_ended(False)} ORDER BY ended_at DESC LIMIT ?", 0.0, limit)

    def ended_ids(self, since: float, limit: int | None, *, failed: bool = False) -> list[int]:
        """Newest first."""
        sql = f"SELECT id FROM jobs {_ended(failed)} ORDER BY ended_at DESC LIMIT ?"
        return [job_id for (job_id,) in self._database.rows(sql, (since, -1 if limit is None else limit))]

    def count_ended(self, since: float = 0.0, *, failed: bool = False) -> int:
        return self._database.value(f"SELECT count(*) FROM jobs {_ended(failed)}", (since,))

    def failed_since(self, wall: float, limit: int) -> list[Job]:
        return self._select(f"{_ended(True)} ORDER BY ended_at DESC LIMIT ?", wall, limit)

    def completed_runs(self, command_key: str, limit: int) -> list[Job]:
        """Newest first."""
        return self._select(
            "WHERE outcome = 'completed' AND command_key = ? ORDER BY id DESC LIMIT ?", command_key, limit
        )

    def newest(self) -> Job | None:
        return next(iter(self._select("ORDER BY id DESC LIMIT 1")), None)

    def tags_from(self, prefix: str, limit: int) -> list[tuple[str, bool]]:
        """Those that begin so, with whether each is a live job's; live ones first, then the newest."""
        sql = """SELECT tag, max(ended_at IS NULL) AS live FROM jobs WHERE tag > ?1 AND tag < ?1 || '~'
                 GROUP BY tag ORDER BY live DESC, max(id) DESC LIMIT ?2"""
        return [(tag, bool(live)) for tag, live in self._database.rows(sql, (prefix, limit))]

    def recent_tags(self, limit: int) -> list[str]:
        sql = """SELECT tag FROM jobs WHERE ended_at IS NULL
                 UNION SELECT tag FROM (SELECT tag FROM jobs ORDER BY id DESC LIMIT ?)"""
        return [tag for (tag,) in self._database.rows(sql, (limit,))]

    def delete_ended_before(self, wall: float, limit: int) -> list[int]:
        ids = [
            job_id for (job_id,) in self._database.rows("SELECT id FROM jobs WHERE ended_at < ? LIMIT ?", (wall, limit))
        ]
        for job_id in ids:
            self._database.rows("DELETE FROM jobs WHERE id = ?", (job_id,))
        return ids

    def _select(self, clause: str, *values: object) -> list[Job]:
        """A row that does not parse costs only its own job; the watcher names it."""
        jobs = []
        for job_id, data in self._database.stream(f"SELECT id, data FROM jobs {clause}", values):
            try:
                (fields := _decode(data)[0])["id"] = job_id
                jobs.append(Job.from_stored(fields))
            except (ValueError, TypeError):
                continue
        return jobs
