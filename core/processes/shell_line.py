"""Whether the command line that a shell was running has ended; see `adoption.marks`."""

from __future__ import annotations

from ..base.files import stat_or_none
from ..model import Job


def line_runs(job: Job) -> bool:
    """True also for a job that is no command line."""
    return not job.line or is_awaited(job.line["end_file"])


def is_awaited(end_file: str) -> bool:
    return (found := stat_or_none(end_file)) is not None and not found.st_size
