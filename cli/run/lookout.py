"""A close watch on an image batch's items, since only the last moment before a failure shows which one was open."""

from __future__ import annotations

import os
import threading

from ...core.engine import Engine
from ...core.model import Job
from ...core.sources.baselines import ITEMS_KEY
from ...core.sources.items import Items
from ...core.system.identity import is_running
from ...core.system.portable import this_system

GLANCE_SECONDS = 0.04
ITEMS_A_GLANCE = 100  # a larger batch is glanced at less often


class Lookout:
    def __init__(self, engine: Engine, job: Job) -> None:
        self._job, self._system = job, this_system()
        self._system.only_below = os.getpid()  # on a busy machine, a search of every process would come too late
        self._items = Items(self._system)
        self._items.restore(engine.store.looks.baselines(job.id).get(ITEMS_KEY, {}))
        self.last_seen = self._items.baseline()

    def start(self, pid: int, started: int | None, done: threading.Event) -> None:
        threading.Thread(target=self._watch, args=(pid, started, done), daemon=True).start()

    def _watch(self, pid: int, started: int | None, done: threading.Event) -> None:
        while not done.wait(GLANCE_SECONDS * max(1, len(self._job.expect) / ITEMS_A_GLANCE)):
            self._system.new_pass()
            try:
                self._items.glance(self._job)
            except OSError:
                continue
            # The worker's death closes its files, which must not be taken for its finishing them.
            if is_running(pid, started):
                self.last_seen = self._items.baseline()
