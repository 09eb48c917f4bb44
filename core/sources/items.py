"""`--expect`: an item is finished when it was written after arming, is not empty, and is closed and stable."""

from __future__ import annotations

import os
import stat
from collections.abc import Iterable, Mapping
from typing import Any

from ..model import Amount, Job, Observation
from ..system.portable import System, this_system
from .base import Sampling, Source
from .baselines import ITEMS_KEY, item_signature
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
        job, was_closed = sampling.job, self._closed
        self._sort(self._written(job))
        # Some writers close the file after each piece, so being closed is not enough.
        settling, stable = min(STABLE_SECONDS, job.timeout_seconds / 3), []
        for path, now in self._closed.items():
            if was_closed.get(path) != now:
                self._changed_at[path] = sampling.now.mono
            if path in was_closed and was_closed[path] != now:
                self._piecemeal.add(path)
            settled = sampling.now.mono - self._changed_at.get(path, 0.0) >= settling
            # At the last look there is no time left to wait.
            if settled or (sampling.final and path not in self._piecemeal):
                stable.append(path)
        return _finished(job, stable)

    def baseline(self) -> Any:
        return {"stale": self._stale, "closed": self._closed, "open": self._open, "piecemeal": [*self._piecemeal]}

    def restore(self, baseline: Any) -> None:
        self._stale, self._closed, self._open = (baseline.get(name, {}) for name in ("stale", "closed", "open"))
        self._piecemeal = set(baseline.get("piecemeal", ()))

    def at_end(self, job: Job, *, clean_end: bool, killed: bool) -> list[Observation]:
        """A worker's death closes its files too, so after a failure the item that it was writing must be left out."""
        written, was_closed, was_open = self._written(job), self._closed, self._open
        self._sort(written)
        finished = list(self._closed)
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
            if stat.S_ISREG(facts.st_mode) and facts.st_size and item_signature(facts) != self._stale.get(path):
                found[path] = item_signature(facts)
        return found

    def _sort(self, written: dict[str, list[int]]) -> None:
        self._open = {
            path: now for path, now in written.items() if self._system.is_open_for_writing(os.path.realpath(path))
        }
        self._closed = {path: now for path, now in written.items() if path not in self._open}


def finished_at_end(job: Job, baselines: Mapping[str, Any], *, clean_end: bool, killed: bool) -> list[Observation]:
    items = Items(this_system())
    items.restore(baselines.get(ITEMS_KEY, {}))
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
