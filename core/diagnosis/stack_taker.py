"""Takes a job's Python stacks on a thread, shortly before an incident is due, so that they are ready when it opens."""

from __future__ import annotations

from ..base.later import Later
from ..model import Job
from ..policy.progress import WEAK_THRESHOLDS
from ..processes.tree import Tree
from ..sources.base import Sampling, Skipping
from ..system.values import MOST_DUMPED
from .findings import WaitFinding
from .stacks import Dumps

LEAD_SECONDS = 6.0
LAST_WAIT_SECONDS = 0.1
MOST_MEMBERS = 1024  # that are looked at


class StackTaker:
    def __init__(self) -> None:
        self._later: Later[Dumps] | None = None
        self._taken_of: object = None
        self._is_settled = False  # the last update gave stacks that stay exact until a process runs

    @property
    def problem(self) -> str | None:
        return self._later and self._later.error

    def update(self, sampling: Sampling, tree: Tree, found: WaitFinding | None) -> Dumps | None:
        job, mono = sampling.job, sampling.now.mono
        is_wanted = mono >= _wanted_from(job) or any(kind != "failure" for kind in job.open_incidents)
        if found is None or not (is_wanted or found.is_endless):
            self._later = self._taken_of = None
            return None
        # Once they have been taken, ever more rarely.
        self._begin(tree, found, 0 if sampling.final else max(2.0, (mono - job.strong_mono) / 4))
        self._is_settled = self._taken_of == (tree.changes, found.chain) and not (
            self._later and self._later.is_under_way
        )
        return self._wait(LAST_WAIT_SECONDS if sampling.final else 0)

    def skipping(self, sampling: Sampling) -> Skipping | None:
        if self._later is None:
            return Skipping(_wanted_from(sampling.job))
        return Skipping() if self._is_settled else None

    def present(self, tree: Tree, found: WaitFinding, seconds: float) -> Dumps | None:
        """Waits for stacks that are as new as the tree."""
        self._wait(seconds)
        self._begin(tree, found, 0)
        return self._wait(seconds)

    def _wait(self, seconds: float) -> Dumps | None:
        return self._later.wait(seconds) if self._later else None

    def _begin(self, tree: Tree, found: WaitFinding, rest: float) -> None:
        # The stacks of processes that have not run since are still exact.
        if (state := (tree.changes, found.chain)) == self._taken_of:
            return
        self._later, system = self._later or Later({}), tree.system

        def take() -> Dumps:
            members = sorted(tree.living(), key=lambda member: (member.pid != found.pid, member.pid))
            pids = dict.fromkeys([*(member.pid for member in members[:MOST_MEMBERS]), *found.chain])
            pythons = [pid for pid in pids if system.runtime(pid) == "python"]
            return system.stacks(pythons[:MOST_DUMPED]) if pythons else {}

        if self._later.begin(take, rest):
            self._taken_of = state


def _wanted_from(job: Job) -> float:
    due_at = min(job.reset_mono + job.window_seconds, job.strong_mono + WEAK_THRESHOLDS * job.timeout_seconds)
    return due_at - min(LEAD_SECONDS, job.window_seconds / 3)
