"""How the watcher spares itself when many jobs are busy: those that plainly advance sit out some of their turns."""

from __future__ import annotations

from ..model import Job

STEADY_LOOKS = 3
JOBS_A_TURN, MOST_TURNS = 50, 2
SHORTEST_THRESHOLD = 120.0  # beside which a few seconds do not matter


def is_steady(job: Job, looks_with_progress: int) -> bool:
    """Never a job that awaits a particular line or file, or that a Python program reports to."""
    awaits = job.fail_on or job.done_on or job.expect or job.api or job.open_incidents
    return looks_with_progress >= STEADY_LOOKS and job.window_seconds >= SHORTEST_THRESHOLD and not awaits


def turns_to_sit_out(steady_jobs: int) -> int:
    return min(MOST_TURNS, steady_jobs // JOBS_A_TURN)
