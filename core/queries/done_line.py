"""Searches the end of a new job's logs for a `--done-on` line that was there before arming, and so ends nothing."""

from __future__ import annotations

from contextlib import suppress

from ..clock import Moment
from ..model import Job

SEARCHED_BYTES, SEARCH_SECONDS = 64 << 10, 0.5


def done_line_warning(job: Job, now: Moment) -> str | None:
    if not job.done_on:
        return None
    from ..sources.base import Sampling
    from ..sources.text.patterns import DonePatterns
    from ..sources.text.tail import end_position

    for path in job.logs:
        if position := end_position(path):
            search = DonePatterns("logs", path, job.done_on, SEARCH_SECONDS)
            search.restore([position[0], max(0, position[1] - SEARCHED_BYTES)])
            with suppress(OSError):
                if any(search.sample(Sampling(job, now, False, 0.0))):
                    return (
                        f"{path} already has a line that matches --done-on, and only a new one counts; "
                        f"if the work is done: headway disarm {job.tag} --reason completed"
                    )
    return None
