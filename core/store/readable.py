"""Reading jobs one by one, so that a row that does not parse costs only that job."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ..model import Job
    from . import Store


def readable_job(store: Store, job_id: int) -> Job | None:
    try:
        job = store.jobs.by_id(job_id)
    except (ValueError, TypeError):
        return None
    return job if job and {"tag", "label"} <= vars(job).keys() else None


def readable_live_jobs(store: Store) -> list[Job]:
    jobs = (readable_job(store, job_id) for job_id in sorted(store.jobs.live_revisions()))
    return [job for job in jobs if job and job.live]
