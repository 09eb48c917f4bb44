"""Files that the job has open: offsets that advance and files that grow. Nobody has to name them."""

from __future__ import annotations

import os
import stat
from collections.abc import Iterable, Iterator
from typing import Any

from ...base.files import stat_or_none
from ...base.lru import remember
from ...model import Amount, Observation
from ...processes.tree import Member, Tree
from ...system.values import KERNEL_FOLDERS, Blind, OpenFile
from ...text.units import size
from ..base import Sampling, Source
from .changes import REMEMBERED_FILES, STORED_FILES, FileChanges, best_of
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
        self._offsets: dict[str, list[int]] = {}  # the last, and the highest
        self._open: dict[int, set[str]] = {}  # by process, at its last look
        self._read: dict[int, list[int]] = {}  # by process: bytes read in all, and those read by position
        self._since = 0.0

    def sample(self, sampling: Sampling) -> Iterable[Observation]:
        since, self._since = self._since, sampling.now.wall
        if not self._tree.moved:
            return ()
        members = sorted(self._tree.moved, key=lambda member: -member.used)[:MEMBERS_A_SAMPLE]
        if len(self._open) > 2 * len(self._tree.members):
            self._open = {pid: names for pid, names in self._open.items() if pid in self._tree.members}
            self._read = {pid: counts for pid, counts in self._read.items() if pid in self._tree.members}
        looked_at: set[str] = set()
        found, self.blind = [], None
        for member in members:
            try:
                found += self._look(member, looked_at, since, sampling.now.wall)
            except Blind as blind:
                if member.stat.state != "exited":
                    self.blind = str(blind)
        return best_of(found)

    def baseline(self) -> Any:
        offsets = dict(list(self._offsets.items())[-STORED_FILES:])
        return {"files": self._changes.baseline(), "offsets": offsets, "since": self._since}

    def restore(self, baseline: Any) -> None:
        self._changes.restore(baseline["files"])
        self._offsets, self._since = baseline["offsets"], baseline["since"]

    def _look(self, member: Member, looked_at: set[str], since: float, wall: float) -> Iterator[Observation | None]:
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
            held = member.age > 0 if was_open is None else name in was_open
            moved = self._offset(member, fd, name, file, found.st_size, held)
            changed = self._change(name, path, found, file.writable, since, wall)
            # For a file that grows, what was added says more than that the offset followed.
            yield moved if moved and (changed is None or changed.verdict == "weak") else changed
            if not moved and not changed and file.readable:
                at_rest[name] = found.st_size
        yield self._read_by_position(member, at_rest)

    def _change(
        self, name: str, path: str, found: os.stat_result, writable: bool, since: float, wall: float
    ) -> Observation | None:
        if not self._changes.knows(name) and not (writable and since and found.st_size and found.st_mtime >= since):
            self._changes.note(name, found)
            return None
        return self._changes.judge(name, path, found, wall, created=False)

    def _offset(
        self, member: Member, fd: int, name: str, file: OpenFile, length: int, held: bool
    ) -> Observation | None:
        # Each reader has its own mark, since one often reads what another has just written or read.
        key, offset = f"{member.stat.name} {fd} {file.writable:d} {name}", file.offset
        known = self._offsets.get(key)
        remember(self._offsets, key, [offset, max(offset, known[1]) if known else offset], REMEMBERED_FILES)
        if not offset or (known and offset == known[0]) or (file.writable and offset >= length > 0):
            return None
        where = f"{'writing' if file.writable else 'reading'} {os.path.basename(name)} at {size(offset)}"
        if known is None:
            # A file caught open by chance, in a command's start-up or a poll, says nothing; one that is dwelt on does.
            dwells = member.age > 1 and member.stat.state == "sleeping" and not file.writable
            return self._seen("weak", where, "a file not seen before") if dwells else None
        if offset > known[1] and held:
            amount = Amount(done=offset, total=length, unit="bytes") if length >= offset else None
            return self._seen("progress", where).replace(amount=amount)
        return self._seen("noise", where, "it has been this far before")

    def _read_by_position(self, member: Member, at_rest: dict[str, int]) -> Observation | None:
        """pread(2), as databases use it, moves no offset. It counts until it amounts to the files' whole size."""
        if sum(at_rest.values()) < SMALLEST_SCAN:
            self._read.pop(member.pid, None)
            return None
        total = self._tree.system.io(member.pid, own=member.stat.threads == 1).read
        before, scanned = self._read.get(member.pid, (total, 0))
        added = total - before if total - before >= SMALLEST_SCAN / 4 else 0
        self._read[member.pid] = [total, scanned + added]
        if not added or scanned + added > sum(at_rest.values()):
            return None
        largest = os.path.basename(max(at_rest, key=lambda name: at_rest[name]))
        return self._seen("weak", f"{member} read {size(added)} with {largest} open", "no offset shows how far it is")
