"""What a reading of a job's report file adds to the job. Any number of readers may offer the same one."""

from __future__ import annotations

from ..clock import Moment
from ..model import Job, Reading
from .decision import Decision
from .operator import report


def take_values(job: Job, reading: Reading, now: Moment) -> Decision:
    """Only the values that changed in the file count, so an old one never undoes a later `headway report`."""
    news = {name: value for name, value in reading.values.items() if value != job.values_taken.get(name)}
    # Another reader got in between, perhaps with newer values. The file keeps them for the next reading.
    overtaken = reading.readings_before not in (None, job.readings_taken) and not reading.outcome
    if not (job.live and news) or overtaken:
        return Decision(job=job)
    job = job.replace(values_taken={**job.values_taken, **news}, readings_taken=job.readings_taken + 1)
    return report(job, news.get("phase"), news.get("count"), news.get("total"), None, now)


def take_failure(job: Job, reading: Reading, now: Moment) -> Decision:
    if not job.live or reading.failures <= job.failures_taken:
        return Decision(job=job)
    return report(job.replace(failures_taken=reading.failures), None, None, None, reading.failure, now)
