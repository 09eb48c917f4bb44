"""Finding and signalling a job's processes. Only `Engine.stop` sends signals, after the policy has agreed."""

from __future__ import annotations

import os
import signal
import time
from collections.abc import Mapping
from typing import Any

from .errors import HeadwayError
from .liveness import process_runs
from .model import Job
from .sources.assembly import tree_of
from .sources.tree import Member
from .system.portable import this_system


def signal_job(job: Job, baselines: Mapping[str, Any], force: bool) -> None:
    """Parents go first, so that a script cannot answer its child's death by starting its next command."""
    system, members, denied = this_system(), _members(job, baselines), []
    for number in (signal.SIGKILL,) if force else (signal.SIGTERM, signal.SIGCONT):
        for member in members:
            try:
                system.signal(member.pid, member.stat.started, number)
            except PermissionError:
                denied.append(str(member))
    if job.runner_pid and job.runner_started:
        # After Ctrl-Z, `run` is stopped too, and could not collect the command.
        system.signal(job.runner_pid, job.runner_started, signal.SIGCONT)
    if denied:
        names = ", ".join(list(dict.fromkeys(denied))[:5])
        raise HeadwayError(f"the reason is recorded, but you may not signal {names}; stop it as its owner")


def workers_run(job: Job, baselines: Mapping[str, Any]) -> bool | None:
    """Like `process_runs`, but also true while any worker that the job left behind lives."""
    running = process_runs(job)
    return bool(_members(job, baselines)) if running is False else running


def _members(job: Job, baselines: Mapping[str, Any]) -> list[Member]:
    tree = tree_of(job, this_system())
    if tree is None:
        return []
    if baseline := baselines.get(tree.key):
        tree.restore(baseline)
    tree.refresh(time.monotonic(), thorough=True)
    return [member for member, _ in tree.walk() if member.pid != os.getpid()]
