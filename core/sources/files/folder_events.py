"""Hints of where files changed, from watchfiles, for a few folders and not those below them.

inotify's watches and instances come from a quota that the user's jobs need too, so all listeners together take at most
a hundredth of the watches and four instances. Events may be missing for any reason; walks make up for them.
"""

from __future__ import annotations

import threading
from collections import deque
from functools import cache
from typing import Any

from ...system.own_process import inotify_quota
from .walk import MOST_BUSY_FOLDERS, MOST_CHANGED

MOST_LISTENERS = 4
SHARE_OF_WATCHES = 100
SHARE_OF_INSTANCES = 32
_listeners = threading.Semaphore(MOST_LISTENERS)


@cache
def most_folders() -> int:
    """For one listener; none where the quota is too small to share."""
    if inotify_quota("instances") < SHARE_OF_INSTANCES * MOST_LISTENERS:
        return 0
    return min(MOST_BUSY_FOLDERS, inotify_quota("watches") // (SHARE_OF_WATCHES * MOST_LISTENERS))


class FolderEvents:
    def __init__(self, folders: set[str]) -> None:
        self.folders = folders
        self._stop = threading.Event()
        self._paths: deque[tuple[str, bool]] = deque(maxlen=MOST_CHANGED)
        if folders:
            threading.Thread(target=self._listen, daemon=True).start()

    def take(self) -> dict[str, bool]:
        """The last few paths that were named, and whether each is new."""
        taken = [self._paths.popleft() for _ in range(len(self._paths))]
        added = {path for path, is_new in taken if is_new}
        return {path: path in added for path, _ in taken}

    def close(self) -> None:
        self._stop.set()

    def _listen(self) -> None:
        import watchfiles

        while not _listeners.acquire(timeout=1):
            if self._stop.is_set():
                return
        options: dict[str, Any] = {
            "watch_filter": None,
            "recursive": False,
            "debounce": 400,
            "step": 200,
            "ignore_permission_denied": True,
            "force_polling": False,
        }
        try:
            for changes in watchfiles.watch(*self.folders, stop_event=self._stop, **options):
                self._paths.extend((path, change == watchfiles.Change.added) for change, path in changes)
        except (OSError, RuntimeError):
            pass
        finally:
            _listeners.release()
