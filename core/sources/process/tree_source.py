"""Refreshes a job's process tree. It finds no evidence itself, but the sources after it read the tree."""

from collections.abc import Iterable

from ...model import Observation
from ...processes.tree import BASELINE_KEY, Tree
from ..base import Sampling, Skipping, Source


class TreeSource(Source):
    name = "process"

    def __init__(self, tree: Tree) -> None:
        self.tree, self.baseline, self.restore = tree, tree.baseline, tree.restore

    @property
    def key(self) -> str:
        return BASELINE_KEY

    def sample(self, sampling: Sampling) -> Iterable[Observation]:
        self.tree.refresh(sampling.now.mono, thorough=sampling.final)
        self.blind = self.tree.blind
        return ()

    def skipping(self, sampling: Sampling) -> Skipping | None:
        return Skipping() if self.tree.may_skip() else None
