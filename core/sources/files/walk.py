"""Finding what changed in a folder.

A walk leaves a hash of each entry's name, size and times, and the next walk compares with those, so it does not matter
whose clock stamped the files. Only a walk that has none to compare with goes by the time alone.
"""

from __future__ import annotations

import heapq
import os
import stat
from array import array
from collections import deque
from collections.abc import Iterable
from dataclasses import dataclass, field

from .ignored import Ignored

MOST_CHANGED = 64
MOST_BUSY_FOLDERS = 64
# File times come from a clock that lags the precise one by up to a tick.
CLOCK_LAG = 0.02


@dataclass
class WalkResult:
    entries: int = 0
    changed: deque[tuple[str, os.stat_result]] = field(default_factory=lambda: deque(maxlen=MOST_CHANGED))
    changed_folders: set[str] = field(default_factory=set)
    unreadable: str | None = None
    stamps: array[int] = field(default_factory=lambda: array("q"))
    paths: list[str] = field(default_factory=list)  # only of a walk with a limit
    newest: float = 0.0  # the latest change, by the file system's clock
    busy_folders: list[tuple[float, str]] = field(default_factory=list)  # a heap of those with the latest changes


def find_changes(
    root: str, since: float, ignored: Ignored, most_entries: int | None = None, stamps: Iterable[int] = ()
) -> WalkResult:
    """The regular files at or below `root` that changed after `since` and are not as `stamps` has them.

    Links are not followed.
    """
    walk = _Walk(since - CLOCK_LAG, ignored, set(stamps), most_entries)
    try:
        walk.visit(root, "", os.stat(root))
    except (FileNotFoundError, NotADirectoryError):
        return walk.result
    while walk.folders and walk.result.entries != most_entries:
        walk.read(*walk.folders.popleft())
    return walk.result


class _Walk:
    def __init__(self, since: float, ignored: Ignored, known: set[int], most_entries: int | None) -> None:
        self._since, self._ignored, self._known, self._most_entries = since, ignored, known, most_entries
        self.result = WalkResult()
        self.folders: deque[tuple[str, float]] = deque()

    def read(self, folder: str, newest: float) -> None:
        result = self.result
        try:
            with os.scandir(folder) as entries:
                for entry in entries:
                    if result.entries == self._most_entries:
                        break
                    try:
                        newest = max(newest, self.visit(entry.path, entry.name, entry.stat(follow_symlinks=False)))
                    except FileNotFoundError:
                        continue
        except PermissionError:
            result.unreadable = folder
        except (FileNotFoundError, NotADirectoryError):
            return
        keep = heapq.heappush if len(result.busy_folders) < MOST_BUSY_FOLDERS else heapq.heappushpop
        keep(result.busy_folders, (newest, folder))

    def visit(self, path: str, name: str, found: os.stat_result) -> float:
        """Returns when a file changed; 0 for anything else."""
        result, is_folder, changed_at = self.result, stat.S_ISDIR(found.st_mode), found.st_ctime
        if is_folder and name and path + "/" in self._ignored:
            return 0.0
        stamp = hash((name, found.st_size, found.st_ctime_ns, found.st_mtime_ns))
        changed = changed_at >= self._since and stamp not in self._known
        result.entries += 1
        result.stamps.append(stamp)
        if self._most_entries:
            result.paths.append(path)
        if is_folder:
            if changed and len(result.changed_folders) < 100 * MOST_CHANGED:
                result.changed_folders.add(path)
            # Where work goes on is searched first, in case the search is cut short.
            (self.folders.appendleft if changed else self.folders.append)((path, changed_at))
            return 0.0
        if changed and stat.S_ISREG(found.st_mode) and not (name and path in self._ignored):
            result.changed.append((path, found))
        result.newest = max(result.newest, changed_at)
        return changed_at
