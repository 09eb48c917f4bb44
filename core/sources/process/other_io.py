"""Reads and writes that no other source explains: files opened only for a moment, output held by a filter.

It cannot be known whether these are new work, and doubt counts as weak.
"""

from __future__ import annotations

from collections.abc import Iterable

from ...model import Observation
from ...processes.tree import Member, Tree
from ...system.values import OTHER, Blind, Descriptor, Io
from ...text.units import size
from ..base import Sampling, Source
from ..files.ignored import Ignored
from ..files.working_folder import WorkingFolder
from .cpu import NOISY_SOURCES

MEMBERS_A_SAMPLE = 64
PASSING_RATE = 2048  # bytes a second; pings between processes stay below it
FILE_SOURCES = ("logs", "paths", "open files", "reports")


class OtherIo(Source):
    name = "open files"

    def __init__(self, tree: Tree, ignored: Ignored) -> None:
        self._tree = tree
        self._counters: dict[int, tuple[Io, Io]] = {}  # by process: with its reaped children, and its own
        self._working_folder = WorkingFolder(self.name, tree, ignored)
        self._since = 0.0
        self._disk_at: dict[str, float] = {}

    def sample(self, sampling: Sampling) -> Iterable[Observation]:
        if not self._tree.moved:
            return ()
        since, self._since = self._since, sampling.now.wall
        total, own = self._read_counters()
        if sampling.advancing:
            self._disk_at["wrote"] = sampling.now.mono
            return ()
        wrote_a_file = any(io.disk_written for io, _ in self._counters.values())
        unexplained = total.written > sampling.text_bytes and (wrote_a_file or not sampling.noisy("output", "network"))
        if unexplained and since and (found := self._working_folder.look(sampling, since)):
            return found
        seen = self._disk(sampling, total)
        if seen is None and not sampling.noisy(*NOISY_SOURCES):
            hidden = (self._hidden_output(member, io) for member, io in own)
            seen = next(filter(None, hidden), None) or self._passed(own)
        return [seen] if seen else ()

    def _read_counters(self) -> tuple[Io, list[tuple[Member, Io]]]:
        """What the tree did since the last sample, and what each lasting member did by itself."""
        tree, total, own = self._tree, Io(), []
        for pid in self._counters.keys() - tree.members.keys():
            total = _less(total, self._counters.pop(pid)[0])  # it passes into its parent's counters
        for member in tree.moved[:MEMBERS_A_SAMPLE]:
            try:
                now = tree.system.io(member.pid), tree.system.io(member.pid, own=True)
            except Blind:
                continue
            before = self._counters.get(member.pid, (Io(), Io()) if member.age == 0 and tree.interval else now)
            self._counters[member.pid] = now
            total = _less(total, _less(before[0], now[0]))
            if member.age > 1:
                own.append((member, _less(now[1], before[1])))
        return Io(*(max(0, count) for count in total)), own

    def _disk(self, sampling: Sampling, total: Io) -> Observation | None:
        """Once may be a library being loaded or an access time; twice within a threshold is work."""
        explained = sampling.noisy(*FILE_SOURCES) or (sampling.job.outputs and sampling.noisy("output"))
        written = total.disk_written if total.written and not explained else 0
        for verb, count in (("wrote", written), ("read", total.disk_read)):
            if count:
                last, self._disk_at[verb] = self._disk_at.get(verb), sampling.now.mono
                if last is not None and sampling.now.mono - last < sampling.job.timeout_seconds:
                    return self._seen("weak", f"{verb} {size(count)} on disk", "the files were not seen")
        return None

    def _hidden_output(self, member: Member, io: Io) -> Observation | None:
        # Event loops wake their threads with writes of one or eight bytes.
        wake_ups = member.stat.threads > 1 and io.written in (io.writes, 8 * io.writes)
        if not (io.written or io.read) or (wake_ups and io.written):
            return None
        descriptors = member.descriptors(self._tree.system)
        hidden = any(self._is_hidden(descriptors.get(fd, OTHER)) for fd in (1, 2))
        with_children, alone = self._counters[member.pid]
        to_a_file = member.stat.threads == 1 and alone.disk_written
        if io.written and (hidden or to_a_file):
            return self._seen("weak", f"{member} wrote {size(io.written)}", "Headway cannot read where it went")
        fed = descriptors.get(0, OTHER).kind == "pipe" and with_children == alone
        if io.read and fed and self._is_blocked_on_input(member):
            return self._seen("weak", f"{member} read {size(io.read)} from a pipe", "Headway cannot read what passed")
        return None

    def _passed(self, own: list[tuple[Member, Io]]) -> Observation | None:
        """Data that one lasting process writes and another reads, as between the halves of rsync."""
        enough = PASSING_RATE * self._tree.interval
        for writer, out in own:
            for reader, into in own:
                if reader is not writer and out.written >= enough and out.written / 2 <= into.read <= 2 * out.written:
                    text = f"{writer} passed {size(out.written)} to {reader}"
                    return self._seen("weak", text, "Headway cannot read it")
        return None

    def _is_hidden(self, target: Descriptor) -> bool:
        """Whether output goes to a pipe or terminal other than the one that `run` relays."""
        adopter = self._tree.adopter
        if adopter is None:
            return target.kind in ("pipe", "socket", "terminal")
        return target.kind == "pipe" and target not in self._tree.system.descriptors(adopter).values()

    def _is_blocked_on_input(self, member: Member) -> bool:
        return any(wait.kind == "pipe_read" for wait in self._tree.system.waits(member.pid))


def _less(minuend: Io, subtrahend: Io) -> Io:
    return Io(*(first - second for first, second in zip(minuend, subtrahend, strict=True)))
