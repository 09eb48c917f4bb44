"""`--expect`: an item is finished when it was written after arming, is not empty, and is closed and stable."""

from __future__ import annotations

import os
import stat
from collections.abc import Iterable
from typing import Any

from ..model import Amount, Job, Observation
from ..system.portable import System, this_system
from .base import Sampling, Source
from .baselines import ITEMS_KEY, signature
from .tail import read_range

STABLE_SECONDS = 1.5
# How the formats that say so begin and end.
_FRAMES = ((b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR", b"IEND"), (b"\xff\xd8\xff", b"\xff\xd9"))


class Items(Source):
    name = "items"

    def __init__(self, system: System) -> None:
        self._system = system
        self._stale: dict[str, list[int]] = {}  # as they were at arming
        self._closed: dict[str, list[int]] = {}  # seen closed at the last sample
        self._open: dict[str, list[int]] = {}
        self._changed_at: dict[str, float] = {}
        self._piecemeal: set[str] = set()

    @property
    def key(self) -> str:
        return ITEMS_KEY

    def sample(self, sampling: Sampling) -> Iterable[Observation]:
        job, was_closed, mono = sampling.job, self._closed, sampling.now.mono
        self.glance(job)
        self._changed_at |= {path: mono for path, now in self._closed.items() if was_closed.get(path) != now}
        # Some writers close the file after each piece, so being closed is not enough.
        settled_by = mono - min(STABLE_SECONDS, job.timeout_seconds / 3)
        stable = [
            path
            for path in self._closed
            # At the last look there is no time left to wait.
            if self._changed_at.get(path, 0.0) <= settled_by or (sampling.final and path not in self._piecemeal)
        ]
        return _finished(job, stable)

    def glance(self, job: Job) -> None:
        """Sort the missing items that have been written into open and closed."""
        was_closed, self._closed, self._open = self._closed, {}, {}
        for path, now in self._written(job).items():
            is_open = was_closed.get(path) != now and self._system.writer_of(os.path.realpath(path))
            (self._open if is_open else self._closed)[path] = now
            if was_closed.get(path, now) != now:
                self._piecemeal.add(path)

    def baseline(self) -> Any:
        return {"stale": self._stale, "closed": self._closed, "open": self._open, "piecemeal": [*self._piecemeal]}

    def restore(self, baseline: Any) -> None:
        self._stale, self._closed, self._open = (baseline.get(name, {}) for name in ("stale", "closed", "open"))
        self._piecemeal = set(baseline.get("piecemeal", ()))

    def at_end(self, job: Job, *, clean_end: bool, killed: bool) -> list[Observation]:
        """A worker's death closes its files too, so after a failure the item that it was writing must be left out."""
        # Each is checked anew, since the last look may have covered only the job's own processes.
        was_closed, was_open, self._closed = self._closed, self._open, {}
        self.glance(job)
        written, finished = self._closed | self._open, list(self._closed)
        if not clean_end and written:
            newest = max(now[2] for now in written.values())
            suspects = {
                path
                for path, now in written.items()
                if was_open.get(path) == now
                or _is_cut_short(path, now[1])
                or (now[2] == newest and (killed or path in was_open) and was_closed.get(path) != now)
                or (now[2] == newest and path in self._piecemeal)
            }
            finished = [path for path in finished if path not in suspects]
        return _finished(job, finished)

    def _written(self, job: Job) -> dict[str, list[int]]:
        found = {}
        for path in job.missing:
            try:
                facts = os.stat(path)
            except (FileNotFoundError, NotADirectoryError):
                continue
            now, stale = signature(facts), self._stale.get(path, [])
            only_touched = now[:2] == stale[:2] and facts.st_atime_ns == facts.st_mtime_ns
            if only_touched:
                self._stale = self._stale | {path: now}
            elif stat.S_ISREG(facts.st_mode) and facts.st_size and now != stale:
                found[path] = now
        return found


def finished_at_end(job: Job, last_seen: Any, *, clean_end: bool, killed: bool) -> list[Observation]:
    items = Items(this_system())
    items.restore(last_seen)
    try:
        return items.at_end(job, clean_end=clean_end, killed=killed)
    except OSError:
        return []


def _finished(job: Job, paths: list[str]) -> list[Observation]:
    total = len(job.expect)
    return [
        Observation(
            source="items",
            verdict="progress",
            text=f"finished {os.path.basename(path)} ({done} of {total})",
            item=path,
            amount=Amount(done=done, total=total),
        )
        for done, path in enumerate(paths, start=len(job.finished) + 1)
    ]


def _is_cut_short(path: str, length: int) -> bool:
    head, end = read_range(path, 0, 16), read_range(path, max(0, length - 64), 64)
    return any(head.startswith(opening) and closing not in end for opening, closing in _FRAMES)
