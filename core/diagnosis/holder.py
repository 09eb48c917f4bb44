"""Measures what a job waits for: its holder's whole tree, the other end of its pipe, or the file that it polls."""

from __future__ import annotations

from collections.abc import Iterable

from ..base.files import stat_or_none
from ..judge.measurements import BriefConnection, Elsewhere, Measurement, Paced, Ran
from ..processes.tree import Tree
from ..sources.base import Sampling, Source, sample_all
from ..sources.files.changes import FileChanges
from ..sources.files.ignored import Ignored
from ..sources.process.network import Network
from ..sources.registry import process_sources
from . import postgres
from .findings import WaitFinding
from .peers import Peers

PASSING_RATE = 2048  # bytes a second; pings stay below it
BRISK_WAKES = 8  # a second; keep-alives come less often
_ROLES = {"lock": "holds the lock", "network": "serves it"}


class HolderWatch:
    def __init__(self, waiter: Tree, peers: Peers, ignored: Ignored, network: Network) -> None:
        self._waiter, self._peers, self._ignored, self._network = waiter, peers, ignored, network
        self._pid: int | None = None
        self._tree: Tree | None = None
        self._sources: Iterable[Source] = ()
        self._polled = FileChanges("open files")

    def measure(self, sampling: Sampling, before: WaitFinding | None, found: WaitFinding) -> Measurement | None:
        if paced := before and self._paced(before, found):
            return paced
        if found.polled_file:
            return self._polled_file(found.polled_file)
        if found.holder is None or found.holder in self._waiter.members:
            return None
        if found.holder != self._pid:
            self._watch(found.holder)
        seen, _ = sample_all(
            self._sources, Sampling(sampling.job.replace(watch=()), sampling.now, False, sampling.step)
        )
        # A server wakes as others' connections end, so their timing does not make them its own.
        work = [one for one in seen if isinstance(one, Measurement) and not isinstance(one, BriefConnection)]
        has_run = self._tree and self._tree.interval and any(one.used for one in self._tree.moved)
        if has_run and postgres.backend_of(self._waiter.system, found.holder):
            work.append(Ran())
        role = _ROLES.get(found.cause, "is at the other end of its pipe")
        words = f"{self._peers.describe(found.holder)}, which {role}"
        return Elsewhere(pid=found.holder, words=words, measured=work) if work else None

    def close(self) -> None:
        for source in self._sources:
            source.close()

    def _watch(self, pid: int) -> None:
        self.close()
        system, self._pid, self._tree, self._sources = self._waiter.system, pid, None, ()
        # Whoever started the job is busy with many things, and is waiting for the job rather than working for it.
        if (stat := system.stat(pid)) and pid not in system.ancestors(self._waiter.root):
            self._tree = Tree(system, (pid, stat.started), None)
            # A sandbox can read the evidence, so a holder's files must not be quoted in it.
            ignored = self._ignored.and_below(["/"] if self._waiter.is_sandboxed else [])
            self._sources = process_sources(self._tree, ignored, self._network)

    def _paced(self, before: WaitFinding, found: WaitFinding) -> Paced | None:
        if not (before.flow and found.flow and before.flow.thread == found.flow.thread):
            return None
        wakes, seconds = found.flow.runs - before.flow.runs, self._waiter.interval
        if wakes and found.cause == "pipe":
            return Paced(words="the pipe that it writes to is being read, slowly", by_reader=True)
        read = found.flow.read - before.flow.read
        if wakes >= max(3, BRISK_WAKES * seconds) or read > PASSING_RATE * seconds:
            return Paced(words="data keeps moving on a Unix or UDP socket", by_reader=False, size=read)
        return None

    def _polled_file(self, path: str) -> Elsewhere | None:
        if (facts := stat_or_none(path)) is None:
            return None
        if not self._polled.knows(path):
            self._polled.note(path, facts)
        changes = [*self._polled.measure(path, path, facts, created=False)]
        return Elsewhere(pid=0, words="whatever writes the file that it polls", measured=changes) if changes else None
