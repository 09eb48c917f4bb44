"""`JobProcesses`, as the functions that the engine calls."""

from collections.abc import Mapping
from typing import Any

from ..model import Job
from .job_processes import JobProcesses
from .members import Processes as Processes
from .members import names as names


def find_processes(job: Job, baselines: Mapping[str, Any]) -> Processes:
    return JobProcesses(job, baselines).members()


def signal_job(job: Job, baselines: Mapping[str, Any], found: Processes, force: bool) -> None:
    JobProcesses(job, baselines).signal(found, force)


def workers_run(job: Job, baselines: Mapping[str, Any]) -> bool | None:
    return JobProcesses(job, baselines).any_alive()
