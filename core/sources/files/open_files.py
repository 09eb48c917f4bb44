"""Files that the job has open: their offsets, sizes and new text. Nobody has to name them."""

from __future__ import annotations

import os
import stat
from collections.abc import Iterable, Iterator
from typing import Any

from ...base.files import stat_or_none
from ...base.lru import remember
from ...judge.measurements import Measurement, Offset, Scan
from ...processes.tree import Member, Tree
from ...system.values import KERNEL_FOLDERS, Blind
from ..base import Sampling, Skipping, Source
from .changes import REMEMBERED_FILES, STORED_FILES, FileChanges
from .ignored import Ignored

MEMBERS_A_SAMPLE = 256
FILES_A_SAMPLE = 512
NOT_WORK = (*KERNEL_FOLDERS, "/usr/lib/locale/", "/etc/")
SMALLEST_SCAN = 16 << 10


class OpenFiles(Source):
    name = "open files"

    def __init__(self, tree: Tree, ignored: Ignored) -> None:
        self._tree, self._ignored = tree, ignored.and_below(NOT_WORK)
        self._changes = FileChanges(self.name)
        self._offsets: dict[str, int] = {}
        self._open: dict[int, set[str]] = {}  # by process, at its last look
        self._read: dict[int, int] = {}  # by process: bytes read in all
        self._since = 0.0

    def sample(self, sampling: Sampling) -> Iterable[Measurement]:
        # No earlier than the last turn, since turns may have been skipped.
        since, self._since = self._since and max(self._since, sampling.now.wall - sampling.step), sampling.now.wall
        if not self._tree.moved:
            return ()
        members = sorted(self._tree.moved, key=lambda member: -member.used)
        if len(self._open) > 2 * len(self._tree.members):
            self._open = {pid: names for pid, names in self._open.items() if pid in self._tree.members}
            self._read = {pid: count for pid, count in self._read.items() if pid in self._tree.members}
        looked_at: set[str] = set()
        found, self.blind = [], None
        for member in members[:MEMBERS_A_SAMPLE]:
            try:
                found += self._look(member, looked_at, since)
            except Blind as blind:
                if member.stat.state != "exited":
                    self.blind = str(blind)
        if self._tree.interval and (len(members) > MEMBERS_A_SAMPLE or len(looked_at) >= FILES_A_SAMPLE):
            self.blind = f"only {FILES_A_SAMPLE} files of the {MEMBERS_A_SAMPLE} busiest processes are looked at"
        return found

    def skipping(self, sampling: Sampling) -> Skipping | None:
        return Skipping()

    def baseline(self) -> Any:
        offsets = dict(list(self._offsets.items())[-STORED_FILES:])
        return {"files": self._changes.baseline(), "at": offsets, "since": self._since}

    def restore(self, baseline: Any) -> None:
        self._changes.restore(baseline["files"])
        self._offsets, self._since = baseline.get("at", {}), baseline["since"]

    def _look(self, member: Member, looked_at: set[str], since: float) -> Iterator[Measurement]:
        system = self._tree.system
        was_open, self._open[member.pid] = self._open.get(member.pid), set()
        at_rest: dict[str, int] = {}
        for fd, target in member.descriptors(system).items():
            if not (name := target.path) or name in self._ignored or len(looked_at) >= FILES_A_SAMPLE:
                continue
            path = system.path_of(member.pid, fd)
            found = stat_or_none(path)
            if not found or not (stat.S_ISREG(found.st_mode) or stat.S_ISBLK(found.st_mode)):
                continue
            self._open[member.pid].add(name)
            if not (file := system.open_file(member.pid, fd)):
                continue
            looked_at.add(name)
            measured = [*self._change(name, path, found, file.writable, since)]
            user = f"{member.stat.name} {fd} {file.writable:d}"
            if self._offsets.get(f"{user} {name}") != file.offset:
                remember(self._offsets, f"{user} {name}", file.offset, REMEMBERED_FILES)
                offset = Offset(
                    name=name,
                    user=user,
                    offset=file.offset,
                    length=found.st_size,
                    writing=file.writable,
                    held=member.age > 0 if was_open is None else name in was_open,
                    dwells=member.age > 1 and member.stat.state == "sleeping",
                )
                measured.append(offset)
            if not measured and file.readable:
                at_rest[name] = found.st_size
            yield from measured
        yield from self._read_by_position(member, at_rest)

    def _change(
        self, name: str, path: str, found: os.stat_result, writable: bool, since: float
    ) -> Iterable[Measurement]:
        if not self._changes.knows(name) and not (writable and since and found.st_size and found.st_mtime >= since):
            self._changes.note(name, found)
            return ()
        return self._changes.measure(name, path, found, created=False)

    def _read_by_position(self, member: Member, at_rest: dict[str, int]) -> Iterator[Scan]:
        """pread(2), as databases use it, moves no offset."""
        if sum(at_rest.values()) < SMALLEST_SCAN:
            self._read.pop(member.pid, None)
            return
        total = self._tree.system.io(member.pid, own=member.stat.threads == 1).read
        added, self._read[member.pid] = total - self._read.get(member.pid, total), total
        if added >= SMALLEST_SCAN / 4:
            largest = max(at_rest, key=lambda name: at_rest[name])
            yield Scan(who=str(member), name=largest, size=added, length=sum(at_rest.values()))
