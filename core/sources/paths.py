"""`--watch`: files and folders in which progress shows.

The evidence always comes from `stat`. A small folder is simply walked at each sample. A large one is walked rarely,
and in between watchfiles says where to look.
"""

from __future__ import annotations

import os
import stat
import threading
import time
from collections import deque
from collections.abc import Iterable
from typing import Any

from ..model import Observation
from ..text.units import plural
from .base import Sampling, Source
from .changes import FileChanges, best_of
from .ignored import Ignored
from .walk import MOST_CHANGED, survey

LARGE_ENTRIES = 500
# A walk is followed by a rest this many times as long, with and without events to fill the gap.
REST_WITH_EVENTS, REST_WITHOUT = 500, 20


class Paths(Source):
    name = "paths"

    def __init__(self, root: str, ignored: Ignored, armed_at: float) -> None:
        self._root, self._ignored = root, ignored
        self._changes = FileChanges(self.name)
        self._since = armed_at
        self._counts: list[int] | None = None  # entries: at the last walk, the fewest and the most
        self._walk_after = 0.0
        self._events: _Events | None = None

    @property
    def key(self) -> str:
        return f"watch {self._root}"

    def sample(self, sampling: Sampling) -> Iterable[Observation]:
        wall = sampling.now.wall
        found = [self._judge(path, wall, added) for path, added in self._events.take()] if self._events else []
        hinted = any(seen and seen.verdict != "noise" for seen in found)
        if hinted:
            # The next walk must not report all this again, as if it were new then.
            self._since, self._counts = time.time(), None
        if time.monotonic() >= self._walk_after or (sampling.final and not hinted):
            found += self._walk(wall)
        return best_of(found)

    def baseline(self) -> Any:
        return {"files": self._changes.baseline(), "since": self._since, "counts": self._counts}

    def restore(self, baseline: Any) -> None:
        self._changes.restore(baseline["files"])
        self._since, self._counts = baseline["since"], baseline["counts"]

    def close(self) -> None:
        if self._events:
            self._events.stop.set()

    def _walk(self, wall: float) -> list[Observation | None]:
        started, root = time.monotonic(), os.path.realpath(self._root)
        # File times follow the real wall clock, which may have been set back since the last walk.
        since, self._since = min(self._since, time.time() - 1), time.time()
        result = survey(root, since, self._ignored)
        self.blind = f"permission denied for {result.unreadable}" if result.unreadable else None
        found: list[Observation | None] = []
        for path, facts in result.changed:
            created = os.path.dirname(path) in result.changed_folders or (path == root and not self._had_entries())
            found.append(self._changes.judge(path, path, facts, wall, created=created and _looks_new(facts, since)))
        found.append(self._judge_count(result.entries))
        self._walk_after = 0.0
        if result.entries > LARGE_ENTRIES:
            if self._events is None or self._events.inode != os.stat(root).st_ino:
                self.close()
                self._events = _Events(root)
            rest = REST_WITHOUT if self._events.failed else REST_WITH_EVENTS
            self._walk_after = time.monotonic() + rest * (time.monotonic() - started)
        return found

    def _had_entries(self) -> bool:
        return bool(self._counts and self._counts[0])

    def _judge(self, path: str, wall: float, added: bool) -> Observation | None:
        try:
            found = os.lstat(path)
        except OSError:
            # Removals show in the count of entries, so the next walk comes sooner.
            self._walk_after -= 1
            return None
        if not stat.S_ISREG(found.st_mode) or path in self._ignored:
            return None
        return self._changes.judge(path, path, found, wall, created=added)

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


class _Events:
    """The last few paths that watchfiles named. If it fails, as when inotify's watches run out, walking takes over."""

    def __init__(self, root: str) -> None:
        self.inode = os.stat(root).st_ino
        self.stop = threading.Event()
        self.failed = False
        self._paths: deque[tuple[str, bool]] = deque(maxlen=MOST_CHANGED)
        threading.Thread(target=self._listen, args=(root,), daemon=True).start()

    def take(self) -> list[tuple[str, bool]]:
        taken = [self._paths.popleft() for _ in range(len(self._paths))]
        added = {path for path, is_new in taken if is_new}
        return [(path, path in added) for path in dict(taken)]

    def _listen(self, root: str) -> None:
        import watchfiles

        options: dict[str, Any] = {
            "debounce": 400,
            "step": 200,
            "ignore_permission_denied": True,
            "force_polling": False,
        }
        try:
            for changes in watchfiles.watch(root, watch_filter=None, stop_event=self.stop, **options):
                self._paths.extend((path, change == watchfiles.Change.added) for change, path in changes)
        except (OSError, RuntimeError):
            self.failed = True
