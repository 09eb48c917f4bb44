"""The one interface to a job's processes. Short commands ask only `alive`, so the rest is loaded when it is needed."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from ..model import Job
from ..system import identity
from .shell_line import line_runs

if TYPE_CHECKING:
    from ..system.interface import System
    from .members import Processes
    from .tree import Tree


class JobProcesses:
    """`baselines` are the job's stored ones, by which processes that only the watcher has seen are found too."""

    def __init__(self, job: Job, baselines: Mapping[str, Any] | None = None) -> None:
        self._job, self._baselines = job, baselines or {}

    def alive(self) -> bool | None:
        """Whether the job's command lives; None if it is in another PID namespace, where that cannot be seen."""
        job = self._job
        if job.boot != identity.boot_id() or (job.pid is None and job.runner_pid is None):
            return False
        if job.namespace != identity.namespace():
            return None
        if job.pid is None:
            return identity.is_running(job.runner_pid, job.runner_started)
        return identity.is_running(job.pid, job.pid_started) and line_runs(job)

    def any_alive(self) -> bool | None:
        """Like `alive`, but also true while any worker that the command left behind lives."""
        if (running := self.alive()) is not False:
            return running
        found = self.members()
        return bool(found.own or found.daemons)

    def members(self) -> Processes:
        from .members import find_members

        return find_members(self._job, self._baselines)

    def signal(self, found: Processes, force: bool) -> None:
        """Only `Engine.stop` calls this, after the policy has agreed."""
        from .members import signal_members

        signal_members(self._job, self._baselines, found, force)

    def tree(self, system: System) -> Tree | None:
        """For following the members from sample to sample; None if none can be seen from here."""
        from .tree import tree_of

        return tree_of(self._job, system)
