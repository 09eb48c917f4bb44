"""`--watch`: files and folders in which progress shows.

The evidence always comes from `stat`. A small folder is simply walked at each sample. A large one is walked rarely,
unless the job is silent. In between, the files that changed last are checked, and events from the few folders that
changed last say where else to look.
"""

from __future__ import annotations

import os
import stat
import time
from collections.abc import Iterable, Sequence
from typing import Any

from ...judge.measurements import Entries, Measurement
from ..base import Sampling, Source
from .changes import FileChanges
from .folder_events import FolderEvents, most_folders
from .ignored import Ignored
from .walk import CLOCK_LAG, find_changes

LARGE_ENTRIES = 500
# A walk is followed by a rest this many times as long, or at least the second while the job is stalled.
REST, SHORTEST_REST = 500, 20
WALKS_A_SILENCE = 3  # so that a walk too slow for the last look has been made before it


class Paths(Source):
    name = "paths"

    def __init__(self, root: str, ignored: Ignored, armed_at: float) -> None:
        self._root, self._ignored = root, ignored
        self._changes = FileChanges(self.name, is_named=True)
        self._since = armed_at  # changes before this have been judged, by whichever clock is behind
        self._stamps: Sequence[int] = ()
        self._hinted = False  # since the last walk
        self._entries: int | None = None  # at the last walk
        self._walked_at = self._walk_seconds = self._rest = 0.0
        self._last_changed: list[str] = []
        self._events: FolderEvents | None = None

    @property
    def key(self) -> str:
        return f"watch {self._root}"

    def sample(self, sampling: Sampling) -> Iterable[Measurement]:
        hints = dict.fromkeys(self._last_changed, False) | (self._events.take() if self._events else {})
        found: list[Measurement] = [one for path, added in hints.items() for one in self._measure(path, added)]
        self._hinted |= bool(found)
        if time.monotonic() - self._walked_at >= self._rest or self._silence_needs_a_walk(sampling):
            found += self._walk()
        return found

    def baseline(self) -> Any:
        return {"files": self._changes.baseline(), "since": self._since, "entries": self._entries}

    def restore(self, baseline: Any) -> None:
        self._changes.restore(baseline["files"])
        self._since, self._entries = baseline["since"], baseline.get("entries")

    def close(self) -> None:
        if self._events:
            self._events.close()

    def _silence_needs_a_walk(self, sampling: Sampling) -> bool:
        job, rested = sampling.job, time.monotonic() - self._walked_at
        if job.state == "stalled" and rested < SHORTEST_REST * self._walk_seconds:
            return sampling.final
        return sampling.final or min(rested, job.silent_seconds(sampling.now)) >= job.window_seconds / WALKS_A_SILENCE

    def _walk(self) -> list[Measurement]:
        started, root = time.monotonic(), os.path.realpath(self._root)
        # The wall clock may have been set back since the last walk.
        since, now = min(self._since, time.time() - 1), time.time()
        by_stamps_alone = bool(self._stamps) and not self._hinted
        result = find_changes(root, 0.0 if by_stamps_alone else since, self._ignored, stamps=self._stamps)
        self._since = min(now, result.newest + 2 * CLOCK_LAG) if result.newest else now
        self.blind = f"permission denied for {result.unreadable}" if result.unreadable else None
        found: list[Measurement] = []
        for path, facts in result.changed:
            created = os.path.dirname(path) in result.changed_folders or (path == root and not self._entries)
            found += self._changes.measure(path, path, facts, created=created and _looks_new(facts, since))
        if result.entries != self._entries and not os.path.isfile(root):
            # What hints have shown must not be reported again, as if it were new now.
            found.append(Entries(folder=self._root, count=result.entries - 1, afresh=self._hinted))
        self._stamps, self._hinted, self._entries = result.stamps, False, result.entries
        self._walked_at, self._rest = time.monotonic(), 0.0
        if result.entries > LARGE_ENTRIES:
            self._walk_seconds = self._walked_at - started
            self._rest = REST * self._walk_seconds
            self._last_changed = [path for path, _ in result.changed] or self._last_changed
            busiest = [folder for _, folder in sorted(result.busy_folders, reverse=True)]
            self._listen_to({*list(dict.fromkeys([root, *busiest]))[: most_folders()]}, result.changed_folders)
        return found

    def _listen_to(self, folders: set[str], changed: set[str]) -> None:
        # A folder that changed may be a new one of the same name.
        if self._events is None or self._events.folders != folders or folders & changed:
            self.close()
            self._events = FolderEvents(folders)

    def _measure(self, path: str, added: bool) -> list[Measurement]:
        try:
            found = os.lstat(path)
        except OSError:
            found = None
        if found is None or not stat.S_ISREG(found.st_mode):
            # Removals and new folders show only in a walk, so the next one comes sooner.
            self._rest = max(self._rest - 1, SHORTEST_REST * self._walk_seconds)
            self._last_changed = [other for other in self._last_changed if other != path]
            return []
        return [] if path in self._ignored else [*self._changes.measure(path, path, found, created=added)]


def _looks_new(found: os.stat_result, since: float) -> bool:
    """A file's access time starts as the time of its creation; one that was unpacked carries an old write time."""
    return found.st_atime >= since - 1 or found.st_mtime < since - 1
