"""Whether a job's process still runs."""

from __future__ import annotations

import fcntl
import os

from .sources.spool import LOCK, create
from .system import identity

TYPE_CHECKING = False
if TYPE_CHECKING:
    from .home import Home
    from .model import Job


def process_runs(job: Job) -> bool | None:
    """Whether the job's process lives; None if it is in another PID namespace, where that cannot be seen."""
    if job.boot != identity.boot_id() or (job.pid is None and job.runner_pid is None):
        return False
    if job.namespace != identity.namespace():
        return None
    if job.pid is None:
        return identity.is_running(job.runner_pid, job.runner_started)
    return identity.is_running(job.pid, job.pid_started)


def has_ended_unseen(job: Job) -> bool:
    """Whether the job's process is gone, with no `run` left to say how it ended."""
    if (job.pid is None and job.runner_pid is None) or process_runs(job) is not False:
        return False
    return job.boot != identity.boot_id() or not identity.is_running(job.runner_pid, job.runner_started)


def hold_relay_lock(home: Home, job: Job) -> None:
    """For as long as this process lives. Unlike its PID, a lock shows in every namespace."""
    try:
        fcntl.flock(create(home.spool(job.spool_name, LOCK), os.O_RDWR), fcntl.LOCK_EX)
    except OSError:
        pass


def relay_runs(home: Home, spool_name: str) -> bool | None:
    """None if the job has no such lock."""
    try:
        with open(home.spool(spool_name, LOCK), "rb") as lock:
            fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except OSError as error:
        return True if isinstance(error, BlockingIOError) else None
    return False
