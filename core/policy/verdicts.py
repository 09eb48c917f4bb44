"""What `--check` and `wait` conclude from jobs and incidents, and which jobs come first."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from ..model import Incident, Job

CHECK_STATUSES = ("OK", "WARNING", "CRITICAL", "UNKNOWN")  # by exit code
WAIT_CODES = {"completed": 0, "failed": 1, "review": 2, "unknown": 3, "running": 4}


def by_urgency(jobs: Iterable[Job]) -> list[Job]:
    """Those that need review, then those with another incident, then the rest; oldest first within each."""
    return sorted(jobs, key=lambda job: (not job.needs_review, not job.open_incidents, job.id))


def check_code(incidents: Sequence[Incident], named: Sequence[Job], *, watcher_fails: bool) -> int:
    """A failure counts only for a job that was named."""
    severities = {incident.severity for incident in incidents}
    if "review" in severities or any(job.outcome == "failed" for job in named):
        return 2
    return 1 if "warning" in severities or watcher_fails else 0


def wait_result(jobs: Sequence[Job]) -> str:
    """A key of WAIT_CODES."""
    outcomes = {job.outcome for job in jobs}
    if any(job.needs_review for job in jobs):
        return "review"
    if None in outcomes:
        return "running"
    if outcomes & {"failed", "cancelled"}:
        return "failed"
    return "unknown" if "ended" in outcomes else "completed"
