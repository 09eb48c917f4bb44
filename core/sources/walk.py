"""Finding what changed in a folder by its files' times, without remembering each file."""

from __future__ import annotations

import os
import stat
from collections import deque
from dataclasses import dataclass, field

from .ignored import Ignored

MOST_CHANGED = 64
# File times come from a clock that lags the precise one by up to a tick.
CLOCK_LAG = 0.02


@dataclass
class Survey:
    entries: int = 0
    changed: deque[tuple[str, os.stat_result]] = field(default_factory=lambda: deque(maxlen=MOST_CHANGED))
    changed_folders: set[str] = field(default_factory=set)
    unreadable: str | None = None


def survey(root: str, since: float, ignored: Ignored, most_entries: int | None = None) -> Survey:
    """The regular files at or below `root` that changed after `since`, shallowest first. Links are not followed."""
    result, since = Survey(), since - CLOCK_LAG
    try:
        found = os.stat(root)
    except (FileNotFoundError, NotADirectoryError):
        return result
    result.entries = 1
    if not stat.S_ISDIR(found.st_mode):
        if stat.S_ISREG(found.st_mode) and found.st_ctime >= since:
            result.changed.append((root, found))
        return result
    folders = deque([(root, found)])
    while folders:
        folder, found = folders.popleft()
        if found.st_mtime >= since and len(result.changed_folders) < 100 * MOST_CHANGED:
            result.changed_folders.add(folder)
        try:
            with os.scandir(folder) as entries:
                for entry in entries:
                    if result.entries == most_entries:
                        return result
                    _visit(entry, since, ignored, result, folders)
        except PermissionError:
            result.unreadable = folder
        except (FileNotFoundError, NotADirectoryError):
            continue
    return result


def _visit(
    entry: os.DirEntry[str],
    since: float,
    ignored: Ignored,
    result: Survey,
    folders: deque[tuple[str, os.stat_result]],
) -> None:
    try:
        found = entry.stat(follow_symlinks=False)
    except FileNotFoundError:
        return
    if stat.S_ISDIR(found.st_mode):
        if entry.path + "/" in ignored:
            return
        # Where work goes on is searched first, in case the search is cut short.
        (folders.appendleft if found.st_mtime >= since else folders.append)((entry.path, found))
    elif found.st_ctime >= since and stat.S_ISREG(found.st_mode) and entry.path not in ignored:
        result.changed.append((entry.path, found))
    result.entries += 1
