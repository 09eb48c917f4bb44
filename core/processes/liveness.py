"""Whether a job's process still runs."""

from __future__ import annotations

import fcntl
import os
import time
from contextlib import suppress

from ..base.files import is_locked
from ..config.home import Home
from ..model import Job
from ..store.spool import LOCK, create
from ..system import identity
from .job_processes import JobProcesses

RECORDING_SECONDS = 2.0


def has_ended_unseen(job: Job, home: Home) -> bool:
    """Whether the job's process is gone, with no `run` left to say how it ended."""
    if job.pid is None and job.runner_pid is None:
        return False
    if (runs := JobProcesses(job).alive()) is None:
        # The relay leaves only after its command, or with the whole container.
        return relay_runs(home, job.spool_name) is False
    return not runs and (job.boot != identity.boot_id() or not identity.is_running(job.runner_pid, job.runner_started))


def has_died(job: Job, home: Home, *, is_watched: bool) -> bool:
    """Whether a new job may take this one's tag. It gives a `run` whose command is gone a moment to record that.

    A job in another PID namespace is taken for dead if nothing is left of that: no `run`, no watcher, and no process.
    """
    if job.pid is None and job.runner_pid is None:
        return False
    if (runs := JobProcesses(job).alive()) is None:
        return not (is_watched or relay_runs(home, job.spool_name) or identity.is_inhabited(job.namespace))
    deadline = time.monotonic() + RECORDING_SECONDS
    while not runs and relay_runs(home, job.spool_name) and time.monotonic() < deadline:
        time.sleep(0.01)
    return not runs


def hold_relay_lock(home: Home, job: Job) -> None:
    """For as long as this process lives. Unlike its PID, a lock shows in every namespace."""
    with suppress(OSError):
        fcntl.flock(create(home.spool(job.spool_name, LOCK), os.O_RDWR), fcntl.LOCK_EX)


def relay_runs(home: Home, spool_name: str) -> bool | None:
    """None if the job has no such lock."""
    return is_locked(home.spool(spool_name, LOCK))
