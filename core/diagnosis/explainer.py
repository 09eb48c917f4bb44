"""Explains one tree of processes: the job's own, or that of its container."""

from __future__ import annotations

from copy import copy

from ..judge.output import Output
from ..policy.adopted import PAGERS
from ..processes.tree import Tree
from ..sources.base import Sampling
from ..sources.files.ignored import Ignored
from ..sources.registry import ProcessSources
from . import polled
from .cgroup_limits import CgroupLimits
from .chain import MEMBERS_EXPLAINED, Holders, findings_of, holding_up
from .findings import Rank, WaitFinding, finding_about
from .holder import HolderWatch
from .lost_workers import lost_worker
from .peers import Peers

LOST_WORKER = "If it had a task, that is never finished. Find out why it ended, as for want of memory."
_AWAKE = (Rank.RUNNING, Rank.POLLING, Rank.SLEEPING)


class Explainer:
    def __init__(self, tree: Tree, sources: ProcessSources, output: Output, ignored: Ignored) -> None:
        self.tree, self._cpu, self._output = tree, sources.cpu, output
        self._peers = Peers(tree.system)
        self._holders = Holders(self._peers)
        self.limits = CgroupLimits(tree.system, tree.root)
        self.holder = HolderWatch(tree, self._peers, ignored, sources.network)

    def explain(self, sampling: Sampling, prompt: str | None, before: WaitFinding | None) -> WaitFinding | None:
        # A copy, since on a slow machine another thread may refresh the tree meanwhile.
        tree, loop, mono = copy(self.tree), self._cpu.loop, sampling.now.mono
        findings, arguments = findings_of(tree, self._peers, prompt), ""
        if sampling.job.shell_pid:
            # A pager always listens for keys. The job rests once that is all that it waits for.
            pagers = {member.pid for member in tree.living() if member.stat.name in PAGERS}
            findings = {pid: one for pid, one in findings.items() if pid not in pagers or one.cause != "input"}
        if loop.driver and loop.driver.pid in tree.members and loop.is_polling(sampling):
            # Whatever one of the loop's commands does at this instant, it is over in a moment.
            lasting = {member.pid for member in tree.living() if member.age > 1} - {loop.driver.pid}
            what = f"runs {loop.repeated} again and again" if loop.repeated else "checks something again and again"
            polling = finding_about(loop.driver, Rank.POLLING, "polling", f"{what}, sleeping in between")
            rest = {pid: one for pid, one in findings.items() if pid in lasting and one.rank < Rank.LISTENING}
            findings, arguments = {polling.pid: polling} | rest, loop.arguments
        if (best := holding_up(tree, findings)) is None:
            return None
        if best.rank in (Rank.RUNNING, Rank.DISK) and before and self._is_a_moment(best):
            return before
        if best.cause in ("polling", "sleeping"):
            best = polled.with_target(best, tree, self._peers, arguments, self._output.last_line, self._cpu.server)
        if best.is_endless and best.rank != Rank.LOCK and any(one.rank in _AWAKE for one in findings.values()):
            best = best.but(is_endless=False)  # a member that will run again may end the wait
        best = self._holders.follow(best, tree, findings, mono)
        if (count := len(tree.living())) > MEMBERS_EXPLAINED:
            best = best.noting(f"Only the waits of {MEMBERS_EXPLAINED} of its {count:,} processes were read.")
        awaits_members = best.cause in ("threads", "idle", "polling") or best.rank == Rank.INNER_PIPE
        if awaits_members and not arguments and (loss := lost_worker(tree, mono, is_sure=best.cause == "polling")):
            return best.noting(loss, next_step=LOST_WORKER)
        return best

    def _is_a_moment(self, finding: WaitFinding) -> bool:
        """Whether it was only caught between two waits."""
        stat, member = self.tree.system.stat(finding.pid), self.tree.members.get(finding.pid)
        return finding.rank == Rank.RUNNING or not (stat and member and stat.state == member.stat.state == "disk")
