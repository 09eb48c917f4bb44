"""Work that is the job's own, but is not done by its descendants: in a container, a cgroup, or the tasks of `srun`.

Those processes form a tree of their own, measured by the same sources as the job's. `stop` never signals them.
"""

from __future__ import annotations

from collections.abc import Iterable
from contextlib import suppress
from functools import partial
from typing import Any

from ..base.later import Later
from ..judge.measurements import Elsewhere, Measurement
from ..model import Job
from ..processes.tree import Member, Tree
from ..system import containers
from ..system.containers import ENGINES, Container
from ..system.interface import System
from ..system.values import Blind
from .base import Sampling, Skipping, Source, sample_all
from .files.ignored import Ignored
from .registry import ProcessSources, process_sources

SEARCH_SECONDS = 1.0  # between two searches at first; a container may be long in coming
LONGEST_REST_SECONDS = 15.0


class Delegated(Source):
    name = "elsewhere"

    def __init__(self, job: Job, system: System, own: Tree | None, ignored: Ignored, patience: float = 0.0) -> None:
        """`patience` is how long a sample waits for an engine's answer."""
        self._job, self.system, self._own, self._ignored, self._patience = job, system, own, ignored, patience
        self._search: Later[Container | None] = Later(None)
        self._rest = SEARCH_SECONDS
        self.client: Member | None = None
        self._cgroup = job.cgroup
        self.sources: ProcessSources | None = None
        self.words = f"cgroup {job.cgroup}"

    @property
    def _has_any(self) -> bool:
        return bool(self.client or self._job.container or self._job.cgroup or self.sources)

    def sample(self, sampling: Sampling) -> Iterable[Measurement]:
        for member in self._own.moved if self._own and not self._own.is_sandboxed else ():
            if member.stat.name == "srun" or (member.stat.name in ENGINES and containers.is_run(member.command)):
                self.client = member
        if self.client and self._own and self.client.pid not in self._own.members:
            self.client = None
        if not self._has_any:
            return ()
        self.blind = None
        if self.sources and not self.sources.refresher.tree.living():
            self.close()
            self.sources, self._cgroup, self._search.result, self._rest = None, self._job.cgroup, None, SEARCH_SECONDS
        if not self.sources:
            self._find(sampling)
        if not self.sources:
            return ()
        tree = self.sources.refresher.tree
        with suppress(Blind):  # a container's group goes with it
            tree.offer(self._members())
        found, blind = sample_all(self.sources, sampling)
        self.blind = next((f"{self.words}: {reason}" for _, reason in blind), None)
        measured = [one for one in found if isinstance(one, Measurement)]
        return [Elsewhere(pid=tree.root, words=self.words, measured=measured, is_own=True)] if measured else ()

    def skipping(self, sampling: Sampling) -> Skipping | None:
        return None if self._has_any else Skipping()

    def baseline(self) -> Any:
        return self.sources and {"words": self.words, "cgroup": self._cgroup, "tree": self.sources.refresher.baseline()}

    def restore(self, baseline: Any) -> None:
        if members := baseline["tree"]["members"]:
            self.words, self._cgroup = baseline["words"], baseline["cgroup"]
            self._begin(members[0][0], members[0][1]).refresher.restore(baseline["tree"])

    def close(self) -> None:
        for source in self.sources or ():
            source.close()

    def _find(self, sampling: Sampling) -> None:
        client, name = self.client, self._job.container
        if self._job.cgroup or (client and client.stat.name == "srun" and not name):
            pids = self._members()
            self.words = self.words if self._job.cgroup else "the tasks of srun"
        elif name or client:
            pids = self._search_container(sampling)
        else:
            return
        stats = {pid: stat for pid in pids if (stat := self.system.stat(pid))}
        if stats:
            oldest = min(stats, key=lambda pid: int(stats[pid].started))
            self._begin(oldest, stats[oldest].started)

    def _begin(self, pid: int, started: int) -> ProcessSources:
        self.sources = process_sources(Tree(self.system, (pid, started), None), self._ignored)
        return self.sources

    def _members(self) -> list[int]:
        if self._cgroup:
            return self.system.cgroup_members(self._cgroup)
        if not (self.client and self.client.stat.name == "srun"):
            return []
        # A task is told the port on which its srun listens.
        sockets = self.client.sockets(self.system)
        ports = {one.local.rpartition(":")[2] for one in sockets if one.state == "listening"}
        tasks = (pid for step in self.system.named("slurmstepd") for pid in self.system.children(step, 0))
        return [pid for pid in tasks if self.system.variable(pid, "SLURM_SRUN_COMM_PORT") in ports]

    def _search_container(self, sampling: Sampling) -> list[int]:
        search = partial(containers.by_name, self._job.container or "")
        if (client := self.client) and not self._job.container:
            search = partial(containers.started_by, client.stat.name, client.command, client.stat.started)
        if self._search.begin(search, rest=0 if sampling.final else self._rest):
            self._rest = min(self._rest * 1.3, LONGEST_REST_SECONDS)
        found, self._search.result = self._search.wait(self._patience), None
        if found is None:
            self.blind = self._search.error
            return []
        self.words, self._cgroup = f"container {found.name}", self.system.own_cgroup(found.pid)
        return [found.pid]
