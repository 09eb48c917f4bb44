"""Reads and writes that show in no open file: the kernel's counts of them, and the folders where they may have gone."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from ...judge.measurements import Measurement, Passed, Written
from ...processes.tree import Member, Tree
from ...system.values import OTHER, Blind, Io
from ..base import IDLE_SHARE, Sampling, Skipping, Source
from ..files.ignored import Ignored
from ..files.open_files import MEMBERS_A_SAMPLE
from ..files.working_folder import WorkingFolder

WAKE_UP_BYTES = 8  # event loops wake their threads with writes of up to this size


class OtherIo(Source):
    name = "open files"

    def __init__(self, tree: Tree, ignored: Ignored) -> None:
        self._tree = tree
        self._counters: dict[int, tuple[Io, Io]] = {}  # by process: with its reaped children, and its own
        self._folder = WorkingFolder(self.name, tree, ignored)
        self._since = self._walked_at = 0.0

    def sample(self, sampling: Sampling) -> Iterable[Measurement]:
        if not self._tree.moved:
            return ()
        since, self._since = self._since, sampling.now.wall
        total, own = self._read_counters()
        found: list[Measurement] = [one for member, io in own for one in self._passed(member, io)]
        writes_files = any(io.disk_written for io, _ in self._counters.values())
        if total.written or total.disk_read:
            to_disk, from_disk = total.disk_written, total.disk_read
            found.append(Written(size=total.written, to_disk=to_disk, from_disk=from_disk, writes_files=writes_files))
        writes = total.written > sampling.text_bytes
        if since and self._needs_a_walk(sampling, writes):
            self._walked_at = sampling.now.mono
            found += self._folder.look(sampling, since, writes=writes)
        cut = writes_files and self._folder.cut_short
        self.blind = f"it writes files, and only {cut} are searched" if cut else None
        return found

    def skipping(self, sampling: Sampling) -> Skipping | None:
        return Skipping()

    def _needs_a_walk(self, sampling: Sampling, writes: bool) -> bool:
        """A walk is costly, so it is kept for a job that shows no progress otherwise."""
        job, mono = sampling.job, sampling.now.mono
        if mono - job.strong_mono < min(sampling.step * 1.5, job.window_seconds * IDLE_SHARE):
            self._folder.forget()
            return False
        rest = job.window_seconds * (IDLE_SHARE if job.state == "armed" else 1 / 2)
        return writes or (sampling.is_idle and (sampling.final or mono - self._walked_at >= rest * 0.9))

    def _read_counters(self) -> tuple[Io, list[tuple[Member, Io]]]:
        """What the tree did since the last sample, and what each lasting member did by itself."""
        tree, total, own = self._tree, Io(), []
        for pid in self._counters.keys() - tree.members.keys():
            total = _less(total, self._counters.pop(pid)[0])  # it passes into its parent's counters
        for member in tree.moved[:MEMBERS_A_SAMPLE]:  # OpenFiles lists the rest as blind
            try:
                whole = tree.system.io(member.pid)
                is_alone = member.age == 0 and member.stat.threads == 1 and not member.stat.has_reaped
                now = whole, whole if is_alone else tree.system.io(member.pid, own=True)
            except Blind:
                continue
            before = self._counters.get(member.pid, (Io(), Io()) if member.age == 0 and tree.interval else now)
            self._counters[member.pid] = now
            total = _less(total, _less(before[0], now[0]))
            if member.age > 1:
                own.append((member, _less(now[1], before[1])))
        return Io(*(max(0, count) for count in total)), own

    def _passed(self, member: Member, io: Io) -> Iterator[Passed]:
        if io.written > (WAKE_UP_BYTES * io.writes if member.stat.threads > 1 else 0):
            yield Passed(words=f"{member} wrote", size=io.written)
        elif io.read and not io.written and self._is_a_filter(member):
            yield Passed(words=f"from a pipe, {member} read", size=io.read)

    def _is_a_filter(self, member: Member) -> bool:
        """A shell reads its children's output too, so a process that has reaped any is none."""
        system, (with_children, alone) = self._tree.system, self._counters[member.pid]
        is_fed = with_children == alone and member.descriptors(system).get(0, OTHER).kind == "pipe"
        return is_fed and any(wait.kind == "pipe_read" for wait in system.waits(member.pid))


def _less(minuend: Io, subtrahend: Io) -> Io:
    return Io(*(first - second for first, second in zip(minuend, subtrahend, strict=True)))
