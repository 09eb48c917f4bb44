"""`--expect`: an item is finished when it was written after arming, is not empty, and is closed and stable."""

from __future__ import annotations

import os
import stat
from collections.abc import Iterable
from typing import Any

from ...base.files import Signature, looks_touched, signature_of
from ...model import Item, Job, Observation
from ...policy.items import judge_closed
from ...processes.job_processes import JobProcesses
from ...system.current import this_system
from ...system.interface import System
from ..base import Sampling, Source
from ..baselines import ITEMS_KEY


class Items(Source):
    name = "items"

    def __init__(self, system: System) -> None:
        self._system = system
        self._stale: dict[str, Signature] = {}  # as they were at arming
        self._closed: dict[str, Signature] = {}  # at the last sample
        self._open: dict[str, Signature] = {}
        self._closed_at: dict[str, float] = {}  # when each was first seen closed as it is now
        self._piecemeal: set[str] = set()  # changed after they were seen closed
        self._parallel = False  # several have been seen open at once

    @property
    def key(self) -> str:
        return ITEMS_KEY

    def sample(self, sampling: Sampling) -> Iterable[Observation]:
        job, mono, was_closed = sampling.job, sampling.now.mono, self._closed
        written = {path: signature_of(facts) for path, facts in self._changed(job).items() if facts.st_size}
        still_open = {path: now for path, now in written.items() if was_closed.get(path) != now and self._is_open(path)}
        if written and job.pid and JobProcesses(job).alive() is False:
            return ()  # its death may be what closed them
        self._open, self._closed = still_open, {path: now for path, now in written.items() if path not in still_open}
        self._parallel |= len(still_open) > 1
        self._piecemeal = self._piecemeal | {path for path, now in written.items() if was_closed.get(path, now) != now}
        self._closed_at = {
            path: min(mono, self._closed_at.get(path, mono)) if was_closed.get(path) == now else mono
            for path, now in self._closed.items()
        }
        closed_for = {path: mono - since for path, since in self._closed_at.items()}
        return judge_closed(job, closed_for, self._piecemeal, is_last_look=sampling.final)

    def baseline(self) -> Any:
        seen = {"stale": self._stale, "closed": self._closed, "open": self._open, "closed_at": self._closed_at}
        return seen | {"piecemeal": [*self._piecemeal], "parallel": self._parallel}

    def restore(self, baseline: Any) -> None:
        self._stale, self._closed, self._open = (
            {path: tuple(stored) for path, stored in baseline.get(name, {}).items()}
            for name in ("stale", "closed", "open")
        )
        self._closed_at = baseline.get("closed_at", {})
        self._piecemeal, self._parallel = set(baseline.get("piecemeal", ())), baseline.get("parallel", False)

    def at_end(self, job: Job, ended_mono: float | None) -> list[Item]:
        found = []
        for path, facts in self._changed(job).items():
            now = signature_of(facts)
            seen_closed = self._closed.get(path) == now
            since = self._closed_at.get(path) if seen_closed else None
            in_pieces = path in self._piecemeal or (path in self._closed and not seen_closed)
            item = Item(
                path=path,
                closed=facts.st_size > 0 and not self._is_open(path),
                # A new file's access time is its creation, until it is read.
                begun_at=facts.st_mtime if path in self._stale else min(facts.st_atime, facts.st_mtime),
                written_at=facts.st_mtime,
                closed_for=None if since is None or ended_mono is None else ended_mono - since,
                doubtful=in_pieces or self._open.get(path) == now or (self._parallel and not seen_closed),
            )
            found.append(item)
        return found

    def _is_open(self, path: str) -> bool:
        return self._system.writer_of(os.path.realpath(path)) is not None

    def _changed(self, job: Job) -> dict[str, os.stat_result]:
        """The missing items that have been created or written since arming."""
        found, touched = {}, {}
        self.blind = None
        for path in job.missing:
            try:
                facts = os.stat(path)
            except (FileNotFoundError, NotADirectoryError):
                continue
            except OSError as error:
                self.blind = f"{path}: {error.strerror}"
                continue
            now, stale = signature_of(facts), self._stale.get(path, ())
            if now[:2] == stale[:2] and looks_touched(facts):
                touched[path] = now
            elif stat.S_ISREG(facts.st_mode) and now != stale:
                found[path] = facts
        if touched:
            self._stale = self._stale | touched
        return found


def items_at_end(job: Job, baseline: Any, ended_mono: float | None) -> list[Item]:
    """The missing items as they are now, beside the last sample. `ended_mono` is None if the end's time is unknown."""
    items = Items(this_system())
    items.restore(baseline or {})
    try:
        return items.at_end(job, ended_mono)
    except OSError:
        return []  # an item that cannot be shown to be closed stays missing
