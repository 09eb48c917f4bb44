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

from ...model import Observation
from ...text.units import plural
from ..base import Sampling, Source
from .changes import FileChanges, best_of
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
        self._changes = FileChanges(self.name, quotes=True)
        self._since = armed_at  # changes before this have been judged, by whichever clock is behind
        self._stamps: Sequence[int] = ()
        self._hinted = False  # since the last walk
        self._counts: list[int] | None = None  # entries: at the last walk, the fewest and the most
        self._walked_at = self._walk_seconds = self._rest = 0.0
        self._last_changed: list[str] = []
        self._events: FolderEvents | None = None

    @property
    def key(self) -> str:
        return f"watch {self._root}"

    def sample(self, sampling: Sampling) -> Iterable[Observation]:
        wall = sampling.now.wall
        hints = dict.fromkeys(self._last_changed, False) | (self._events.take() if self._events else {})
        found = [self._judge(path, wall, added) for path, added in hints.items()]
        hinted = any(seen and seen.verdict != "noise" for seen in found)
        if hinted:
            # The next walk must not report all this again, as if it were new then.
            self._hinted, self._counts = True, None
        if time.monotonic() - self._walked_at >= self._rest or (not hinted and self._silence_needs_a_walk(sampling)):
            found += self._walk(wall)
        return best_of(found)

    def baseline(self) -> Any:
        return {"files": self._changes.baseline(), "since": self._since, "counts": self._counts}

    def restore(self, baseline: Any) -> None:
        self._changes.restore(baseline["files"])
        self._since, self._counts = baseline["since"], baseline["counts"]

    def close(self) -> None:
        if self._events:
            self._events.close()

    def _silence_needs_a_walk(self, sampling: Sampling) -> bool:
        job, rested = sampling.job, time.monotonic() - self._walked_at
        if job.state == "stalled" and rested < SHORTEST_REST * self._walk_seconds:
            return sampling.final
        return sampling.final or min(rested, job.silent_seconds(sampling.now)) >= job.window_seconds / WALKS_A_SILENCE

    def _walk(self, wall: float) -> list[Observation | None]:
        started, root = time.monotonic(), os.path.realpath(self._root)
        # The wall clock may have been set back since the last walk.
        since, now = min(self._since, time.time() - 1), time.time()
        by_stamps_alone = bool(self._stamps) and not self._hinted
        result = find_changes(root, 0.0 if by_stamps_alone else since, self._ignored, stamps=self._stamps)
        self._stamps, self._hinted = result.stamps, False
        self._since = min(now, result.newest + 2 * CLOCK_LAG) if result.newest else now
        self.blind = f"permission denied for {result.unreadable}" if result.unreadable else None
        found: list[Observation | None] = []
        for path, facts in result.changed:
            created = os.path.dirname(path) in result.changed_folders or (path == root and not self._had_entries())
            found.append(self._changes.judge(path, path, facts, wall, created=created and _looks_new(facts, since)))
        found.append(self._judge_count(result.entries))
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

    def _had_entries(self) -> bool:
        return bool(self._counts and self._counts[0])

    def _judge(self, path: str, wall: float, added: bool) -> Observation | None:
        try:
            found = os.lstat(path)
        except OSError:
            found = None
        if found is None or not stat.S_ISREG(found.st_mode):
            # Removals and new folders show only in a walk, so the next one comes sooner.
            self._rest = max(self._rest - 1, SHORTEST_REST * self._walk_seconds)
            self._last_changed = [other for other in self._last_changed if other != path]
            return None
        seen = None if path in self._ignored else self._changes.judge(path, path, found, wall, created=added)
        if seen and seen.verdict != "noise":
            self._since = max(self._since, min(time.time(), found.st_ctime + 1))
        return seen

    def _judge_count(self, entries: int) -> Observation | None:
        """Folders, links and removals: a count past either of its marks. A lock file that comes and goes is not."""
        last, fewest, most = self._counts or (entries, entries, entries)
        self._counts = [entries, min(fewest, entries), max(most, entries)]
        if entries == last:
            return None
        text = f"{os.path.basename(self._root)} holds {plural(max(0, entries - 1), 'entry', 'entries')}"
        if entries > most or entries < fewest:
            return Observation(source=self.name, verdict="progress", text=text)
        if entries < last < most and most - entries > 4:
            return Observation(source=self.name, verdict="weak", text=text, reason="files are being removed")
        return Observation(source=self.name, verdict="noise", text=text, reason="entries come and go")


def _looks_new(found: os.stat_result, since: float) -> bool:
    """A file's access time starts as the time of its creation; one that was unpacked carries an old write time."""
    return found.st_atime >= since - 1 or found.st_mtime < since - 1
