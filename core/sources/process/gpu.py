"""The job's use of NVIDIA GPUs. It is asked for only while the job shows no progress, and once for all jobs."""

from __future__ import annotations

import time
from collections.abc import Iterable
from contextlib import suppress

from ...base.later import Later
from ...judge.measurements import GpuUse, Measurement
from ...processes.tree import Tree
from ...system import nvml
from ...system.values import Blind
from ..base import Sampling, Skipping, Source

LONGEST_REST_SECONDS = 30.0
_cards: Later[list[nvml.Card]] = Later([])


class Gpu(Source):
    name = "gpu"

    def __init__(self, tree: Tree) -> None:
        self._tree, self._tree_changes = tree, -1
        self._devices: set[str] = set()

    def sample(self, sampling: Sampling) -> Iterable[Measurement]:
        job, tree = sampling.job, self._tree
        if not (sampling.lacks_progress and nvml.has_driver()):
            return ()
        if self._tree_changes != tree.changes:
            self._tree_changes, self._devices = tree.changes, self._open_devices()
        if not self._devices and nvml.has_device_files():
            return ()
        rest = min(LONGEST_REST_SECONDS, job.window_seconds / 4)
        _cards.begin(nvml.cards, rest=rest if self._devices or not _cards.error else 10 * LONGEST_REST_SECONDS)
        self.blind = _cards.error if self._devices else None
        if _cards.error or time.monotonic() - _cards.done_at > 2 * rest + sampling.step + 2:
            return ()
        own = [card for card in _cards.result if not tree.members.keys().isdisjoint(card.pids)]
        busy = [card for card in own if card.sampled is None or not tree.members.keys().isdisjoint(card.sampled)]
        if not own:
            # In a container the driver may give the host's PIDs, and then only the whole card is known.
            unknown = (card for card in _cards.result if not any(map(tree.system.stat, card.pids)))
            busy = [card for card in unknown if card.path in self._devices]
        if not (card := max(busy, key=lambda card: (bool(card.busy), card.memory_busy), default=None)):
            return ()
        return [GpuUse(card=card.number, busy=card.busy, memory_busy=card.memory_busy, is_whole_card=not own)]

    def skipping(self, sampling: Sampling) -> Skipping | None:
        has_none = self._tree_changes == self._tree.changes and not self._devices
        return Skipping() if not nvml.has_driver() or (has_none and nvml.has_device_files()) else None

    def _open_devices(self) -> set[str]:
        paths = set()
        for member in self._tree.living():
            with suppress(Blind):
                paths |= {one.path for one in member.descriptors(self._tree.system).values()}
        return {path for path in paths if path.startswith("/dev/nvidia")}
