"""Files that a job opens only for a moment, removes or relabels, looked for in the folders that it works in."""

from __future__ import annotations

import os
from collections.abc import Iterator

from ...base.lru import remember
from ...judge.measurements import FileChange, Measurement, Relabelled, Removed
from ...processes.tree import Tree
from ...system.values import KERNEL_FOLDERS, Blind
from ..base import Sampling
from .changes import FileChanges
from .ignored import Ignored
from .walk import CLOCK_LAG, WalkResult, find_changes

MOST_ENTRIES = 2000
MOST_FOLDERS, MOST_MEMBERS = 4, 16


class WorkingFolder:
    def __init__(self, source: str, tree: Tree, ignored: Ignored) -> None:
        self._tree, self._ignored = tree, ignored.and_below(KERNEL_FOLDERS)
        self._changes = FileChanges(source, is_own=False)
        self._walks: dict[str, WalkResult] = {}
        self._relabelled: dict[str, None] = {}
        self.cut_short: str | None = None  # all that was searched, where that was not everything

    def forget(self) -> None:
        self._walks, self.cut_short = {}, None

    def look(self, sampling: Sampling, since: float, *, writes: bool) -> Iterator[Measurement]:
        ignored = self._ignored.and_below(os.path.join(os.path.realpath(root), "") for root in sampling.job.watch)
        self.cut_short = None
        if len(folders := self._folders()) > MOST_FOLDERS and writes:
            self.cut_short = f"{MOST_FOLDERS} of the folders that it works in"
        for folder in folders[:MOST_FOLDERS]:
            if folder == "/" or folder + "/" in ignored:
                continue
            # Against the last walk where there is one, since the file system's clock may lag.
            last = self._walks.get(folder, WalkResult(newest=since))
            walk = find_changes(folder, min(since, last.newest), ignored, MOST_ENTRIES, last.stamps)
            remember(self._walks, folder, walk, MOST_FOLDERS)
            if removed := _count_removed(last, walk):
                yield Removed(folder=folder, count=removed)
            if relabelled := sum(self._is_relabelled(*changed) for changed in walk.changed):
                yield Relabelled(folder=folder, count=relabelled)
            for path, facts in walk.changed if writes else ():
                created = os.path.dirname(path) in walk.changed_folders
                measured = self._changes.measure(path, path, facts, created=created)
                yield from (one for one in measured if not isinstance(one, FileChange) or self._may_be_ours(path))
            if writes and not walk.changed and walk.entries == MOST_ENTRIES:
                self.cut_short = f"{MOST_ENTRIES:,} entries of {folder}"

    def _folders(self) -> list[str]:
        """Those that its busy processes are in, have open, or were given as arguments."""
        system, folders = self._tree.system, []
        for member in () if self._tree.is_sandboxed else self._tree.moved[:MOST_MEMBERS]:
            try:
                folders.append(here := os.path.realpath(system.path_of(member.pid, None)))
                given = (os.path.join(here, word) for word in member.command[1:][-MOST_FOLDERS:])
                folders += [os.path.realpath(path) for path in given if os.path.isdir(path)]
                folders += [one.path for one in member.descriptors(system).values() if os.path.isdir(one.path)]
            except (Blind, OSError):  # it may have just exited
                continue
        return list(dict.fromkeys(folders))

    def _is_relabelled(self, path: str, facts: os.stat_result) -> bool:
        if facts.st_ctime - facts.st_mtime < CLOCK_LAG or path in self._relabelled:
            return False
        remember(self._relabelled, path, None, MOST_ENTRIES)
        return True

    def _may_be_ours(self, path: str) -> bool:
        writer = self._tree.system.writer_of(path)
        return writer is None or writer in self._tree.members


def _count_removed(last: WalkResult, walk: WalkResult) -> int:
    """Beyond those that came. A walk that is cut short leaves others out, so each is asked for by name."""
    if not walk.changed_folders:
        return 0
    gone = sum(not os.path.lexists(path) for path in set(last.paths).difference(walk.paths))
    return gone if last.entries == MOST_ENTRIES else max(0, min(gone, last.entries - walk.entries))
