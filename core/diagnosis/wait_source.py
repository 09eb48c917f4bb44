"""Diagnoses what a job waits for, and samples the process that holds it up. It is the last of a job's sources."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable

from ..judge.measurements import Elsewhere, Measurement, Paced
from ..judge.output import Output
from ..judge.ranking import best_of
from ..model import Diagnosis, Observation
from ..processes.tree import Tree
from ..sources.base import Sampling, Source, sample_all
from ..sources.files.ignored import Ignored
from ..sources.process.network import Network
from ..sources.registry import ProcessSources, process_sources
from .findings import Rank, WaitFinding, finding_about
from .peers import Peers
from .thread_waits import ThreadWaits

MEMBERS_EXPLAINED = 200
REFRESH_SECONDS = 10.0
PASSING_RATE = 2048  # bytes a second; pings stay below it
BRISK_WAKES = 8  # a second; keep-alives come less often
# A job that has just shown life is still "working" for this long, whatever it is blocked in at the instant.
SETTLING_SECONDS = 1.0


class Waiting(Source):
    name = "process"

    def __init__(self, tree: Tree, sources: ProcessSources, output: Output, ignored: Ignored) -> None:
        self._tree, self._sources, self._output, self._ignored = tree, sources, output, ignored
        self._prompt: str | None = None
        self._peers = Peers(tree.system)
        self._finding: WaitFinding | None = None
        self._explained = (-1, None, 0.0)  # the tree's changes, the prompt and the time
        self._holder: _Holder | None = None
        self.diagnosis: Diagnosis | None = None

    def sample(self, sampling: Sampling) -> Iterable[Measurement]:
        if sampling.found and (
            best := best_of(seen for seen in sampling.found if seen.verdict in ("progress", "weak"))
        ):
            self._working(best)
            return ()
        self._prompt = None if sampling.text_bytes else self._output.open_line
        before, mono = self._finding, sampling.now.mono
        changes, prompt, at = self._explained
        if before is None and mono - sampling.job.reset_mono < min(SETTLING_SECONDS, sampling.job.window_seconds / 8):
            return ()
        watchful = before is not None and (before.holder is not None or before.cause in ("polling", "working", "disk"))
        unchanged = (changes, prompt) == (self._tree.changes, self._prompt) and before is not None
        stale = watchful and mono - at > min(REFRESH_SECONDS, sampling.job.timeout_seconds / 2)
        draining = before is not None and before.flow is not None and before.cause == "pipe"
        if not unchanged or stale or sampling.final or draining:
            self._explained = (self._tree.changes, self._prompt, mono)
            self._finding = self._explain(sampling)
            self.diagnosis = self._finding and self._finding.diagnosis()
        seen = self._helped(sampling, before, self._finding) if self._finding else None
        return [seen] if seen else ()

    def _working(self, best: Observation) -> None:
        self._finding = None
        if member := max(self._tree.moved or self._tree.living(), key=lambda one: one.used, default=None):
            how = (
                "is making progress" if best.verdict == "progress" else f"is at work, to no visible result: {best.text}"
            )
            self.diagnosis = WaitFinding(Rank.RUNNING, "working", member.pid, f"{member} {how}.").diagnosis()

    def _explain(self, sampling: Sampling) -> WaitFinding | None:
        members = self._tree.living()
        parents = {member.stat.parent for member in members}
        members.sort(key=lambda member: (member.stat.state == "sleeping", member.pid in parents, -member.pid))
        found = [
            ThreadWaits(self._tree, self._peers, member, self._prompt, member.pid in parents).explain()
            for member in members[:MEMBERS_EXPLAINED]
        ]
        loop = self._sources.cpu.loop
        if loop.driver and loop.is_polling(sampling):
            # Whatever one of the loop's commands does at this instant, it is over in a moment.
            lasting = {member.pid for member in members if member.age > 1}
            found = [finding for finding in found if finding.pid in lasting and finding.rank != Rank.RUNNING]
            what = f"runs {loop.repeated} again and again" if loop.repeated else "checks something again and again"
            found.insert(
                0, WaitFinding(Rank.POLLING, "polling", loop.driver.pid, f"{loop.driver} {what}, sleeping in between.")
            )
        if held := self._lock_named_in_output():
            found.append(held)
        best = min(found, key=lambda finding: finding.rank, default=None)
        if best and best.rank in (Rank.RUNNING, Rank.DISK) and self._finding and self._is_a_moment(best):
            return self._finding
        return best

    def _lock_named_in_output(self) -> WaitFinding | None:
        """A job that polls for a lock is never seen to wait for it, but it may name the holder, as apt does."""
        members = self._tree.members
        named = {int(digits) for digits in re.findall(r"\b\d{2,7}\b", self._output.last_line)} - members.keys()
        if not named or not (waiter := next((one for one in members.values() if one.wakes), None)):
            return None
        for holder, name in self._peers.locks_held_by(named):
            if os.path.basename(name) in self._output.last_line:
                what = f"polls for a lock on {name}, held by {self._peers.describe(holder)}"
                return finding_about(waiter, Rank.LOCK, "lock", what, holder)
        return None

    def _is_a_moment(self, finding: WaitFinding) -> bool:
        """Whether it was only caught between two waits."""
        stat = self._tree.system.stat(finding.pid)
        member = self._tree.members.get(finding.pid)
        return finding.rank == Rank.RUNNING or not (stat and member and stat.state == member.stat.state == "disk")

    def _helped(self, sampling: Sampling, before: WaitFinding | None, finding: WaitFinding) -> Measurement | None:
        if before and before.flow and finding.flow and before.flow.thread == finding.flow.thread:
            wakes, seconds = finding.flow.runs - before.flow.runs, self._tree.interval
            if wakes and finding.cause == "pipe":
                return Paced(words="the pipe that it writes to is being read, slowly", by_reader=True)
            read = finding.flow.read - before.flow.read
            if wakes >= max(3, BRISK_WAKES * seconds) or read > PASSING_RATE * seconds:
                return Paced(words="data keeps moving on a local socket", by_reader=False, size=read)
        if finding.holder is None or finding.holder in self._tree.members:
            return None
        if self._holder is None or self._holder.pid != finding.holder:
            self._holder = _Holder(self._tree, finding.holder, self._ignored, self._sources.network)
        if not (work := self._holder.work(sampling)):
            return None
        role = {"lock": "holds the lock", "network": "serves it"}.get(finding.cause, "is at the other end of its pipe")
        return Elsewhere(
            pid=finding.holder, words=f"{self._peers.describe(finding.holder)}, which {role}", measured=work
        )


class _Holder:
    """The process that the job waits for, watched with the same sources as a job."""

    def __init__(self, waiter: Tree, pid: int, ignored: Ignored, network: Network) -> None:
        self.pid = pid
        self._sources: Iterable[Source] = ()
        # Whoever started the job is busy with many things, and is waiting for the job rather than working for it.
        if (stat := waiter.system.stat(pid)) and pid not in waiter.system.ancestors(waiter.root):
            self._sources = process_sources(Tree(waiter.system, (pid, stat.started), None), ignored, network)

    def work(self, waiting: Sampling) -> list[Measurement]:
        found, _ = sample_all(self._sources, Sampling(waiting.job.replace(watch=()), waiting.now, False, waiting.step))
        return [one for one in found if isinstance(one, Measurement)]
