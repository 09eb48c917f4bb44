"""Finds the logs that have changed lately, at a cost that does not grow with the number of old ones.

The folders that changed last are looked at on every pass. All else takes turns, a fixed number a pass, which is how
an old session that is resumed gets noticed.
"""

from __future__ import annotations

import heapq
import os
from collections import deque
from collections.abc import Iterable

RECENT_SECONDS = 86400.0
BUSY_FOLDERS = 12
TURNS_PER_PASS = 50
# A folder that changed within one tick of its timestamp can change again unnoticed.
_UNSETTLED_SECONDS = 2.0


class LogFinder:
    """For one tree of logs. `only` names the one folder to enter at a depth: {1: "chats"}."""

    def __init__(self, root: str, only: dict[int, str] | None = None, deepest: int = 5) -> None:
        self._root, self._only, self._deepest = root, only or {}, deepest
        self._folders: dict[str, float] = {root: -1.0}  # path: mtime when it was listed
        self._logs: dict[str, float] = {}
        self._queue: deque[str] = deque()
        self._busy = [root]
        self._changed: dict[str, float] = {}

    def changed(self, wall: float) -> dict[str, float]:
        """The recent logs that are new, or were written since they were last seen, with their mtimes."""
        turns = [self._queue.popleft() for _ in range(min(TURNS_PER_PASS, len(self._queue)))]
        listed = False
        for path in dict.fromkeys((*self._busy, *turns)):
            listed |= self._look(path, wall)
        self._queue.extend(path for path in turns if path in self._logs or path in self._folders)
        if listed:
            self._busy = self._busiest()
        changed, self._changed = self._changed, {}
        return changed

    def named(self, endings: Iterable[str]) -> list[str]:
        """The logs, of any age, whose names end so."""
        wanted = tuple(endings)
        return [path for path in self._logs if path.endswith(wanted)] if wanted else []

    def _look(self, path: str, wall: float) -> bool:
        """Whether a folder was listed."""
        try:
            modified = os.stat(path).st_mtime
            if path in self._logs:
                if modified != self._logs[path] and wall - modified < RECENT_SECONDS:
                    self._changed[path] = modified
                self._logs[path] = modified
            elif path in self._folders and modified != self._folders[path]:
                self._folders[path] = modified if abs(wall - modified) > _UNSETTLED_SECONDS else modified - 1
                self._list(path, wall)
                return True
        except OSError:
            self._logs.pop(path, None)
            if path != self._root:
                self._folders.pop(path, None)
        return False

    def _list(self, folder: str, wall: float) -> None:
        depth = folder.count(os.sep) - self._root.count(os.sep)
        with os.scandir(folder) as listing:
            new = [entry for entry in listing if entry.path not in self._logs and entry.path not in self._folders]
        for entry in new:
            if entry.name.endswith(".jsonl") and depth >= max(self._only, default=-1) + 1:
                self._logs[entry.path] = -1.0
            elif depth < self._deepest and self._only.get(depth, entry.name) == entry.name and entry.is_dir():
                self._folders[entry.path] = -1.0
            else:
                continue
            self._queue.append(entry.path)
            self._look(entry.path, wall)

    def _busiest(self) -> list[str]:
        """With the folders above them, where tomorrow's will appear."""
        busy = {self._root}
        for folder in heapq.nlargest(BUSY_FOLDERS, self._folders, key=self._folders.__getitem__):
            while folder not in busy:
                busy.add(folder)
                folder = os.path.dirname(folder)
        return sorted(busy)
