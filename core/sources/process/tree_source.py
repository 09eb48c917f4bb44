"""Refreshes a job's process tree. It finds no evidence itself, but the sources after it read the tree."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from ...model import Observation
from ...processes.tree import BASELINE_KEY, Tree
from ..base import Sampling, Source


class TreeSource(Source):
    name = "process"

    def __init__(self, tree: Tree) -> None:
        self._tree = tree

    @property
    def key(self) -> str:
        return BASELINE_KEY

    def sample(self, sampling: Sampling) -> Iterable[Observation]:
        self._tree.refresh(sampling.now.mono, thorough=sampling.final)
        self.blind = self._tree.blind
        return ()

    def baseline(self) -> Any:
        return self._tree.baseline()

    def restore(self, baseline: Any) -> None:
        self._tree.restore(baseline)
