"""Takes a job's Python stacks on a thread, shortly before an incident is due, so that they are ready when it opens."""

from __future__ import annotations

from ..base.later import Later
from ..policy.progress import WEAK_THRESHOLDS
from ..processes.tree import Tree
from ..sources.base import Sampling
from .findings import WaitFinding
from .stacks import Dumps

LEAD_SECONDS = 6.0
LAST_WAIT_SECONDS = 0.1
MOST_PROCESSES = 64


class StackTaker:
    def __init__(self) -> None:
        self._later: Later[Dumps] | None = None
        self._taken_of: object = None

    @property
    def problem(self) -> str | None:
        return self._later and self._later.error

    def wait(self, seconds: float) -> Dumps | None:
        return self._later.wait(seconds) if self._later else None

    def update(self, sampling: Sampling, tree: Tree, found: WaitFinding | None) -> Dumps | None:
        job, mono = sampling.job, sampling.now.mono
        lead = min(LEAD_SECONDS, job.window_seconds / 3)
        due_at = min(job.reset_mono + job.window_seconds, job.strong_mono + WEAK_THRESHOLDS * job.timeout_seconds)
        if found is None or not (job.open_incidents or found.is_endless or mono >= due_at - lead):
            self._later = self._taken_of = None
            return None
        # The stacks of processes that have not run since are still exact.
        if (state := (tree.changes, found.chain)) != self._taken_of:
            later, system = self._later or Later({}), tree.system
            members = sorted(tree.living(), key=lambda member: (member.pid != found.pid, member.pid))
            pids, begun_at = [*dict.fromkeys([*(one.pid for one in members), *found.chain])], later.begun_at

            def take() -> Dumps:
                pythons = [pid for pid in pids[: 16 * MOST_PROCESSES] if system.runtime(pid) == "python"]
                return system.stacks(pythons[:MOST_PROCESSES]) if pythons else {}

            later.begin(take, rest=min(30.0, max(2.0, job.window_seconds / 4)))
            self._later, self._taken_of = later, state if later.begun_at != begun_at else self._taken_of
        return self.wait(LAST_WAIT_SECONDS if sampling.final else 0)
