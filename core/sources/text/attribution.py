"""Limits on what a source may make of a command's output: data is never quoted, and others' lines do not count."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Any

from ...judge.measurements import Printed
from ...model import Job, Observation
from ..base import Found, Sampling, Skipping, Source
from .job_writes import bytes_written

if TYPE_CHECKING:
    from ...processes.tree import Tree


class _Filter(Source):
    def __init__(self, source: Source) -> None:
        self._source, self.name = source, source.name

    @property
    def key(self) -> str:
        return self._source.key

    def skipping(self, sampling: Sampling) -> Skipping | None:
        return self._source.skipping(sampling)

    def baseline(self) -> Any:
        return self._source.baseline()

    def restore(self, baseline: Any) -> None:
        self._source.restore(baseline)

    def _sample(self, sampling: Sampling) -> list[Found]:
        try:
            return list(self._source.sample(sampling))
        finally:
            self.blind = self._source.blind


class Unquoted(_Filter):
    """Marks a stream as data, whose words are never given."""

    def sample(self, sampling: Sampling) -> Iterable[Found]:
        match = "a line of the data on its standard output matches --fail-on"
        found = self._sample(sampling)
        return [one.replace(is_data=True) if isinstance(one, Printed) else _reworded(one, match) for one in found]


class Writes(Source):
    """Notes how much the job had written at the last two samples. It is sampled after the files that ask it."""

    name = "output"

    def __init__(self, job: Job, tree: Tree | None) -> None:
        self._job, self._tree = job, tree
        self._counts = [0.0, 0.0]

    def sample(self, sampling: Sampling) -> Iterable[Observation]:
        is_idle = self._tree and not (self._tree.moved or self._tree.reaped)
        count = self._counts[1] if is_idle else bytes_written(self._job)
        self._counts = [self._counts[1], self._counts[1] if count is None else count]
        return ()

    def skipping(self, sampling: Sampling) -> Skipping | None:
        return Skipping() if self._counts[0] == self._counts[1] else None

    def lately(self) -> float:
        """Over two samples, since a write may be counted in one and read in the next. Infinite if it is not known."""
        count = bytes_written(self._job)
        return float("inf") if count is None else count - self._counts[0]

    def baseline(self) -> Any:
        return self._counts

    def restore(self, baseline: Any) -> None:
        self._counts = [float(baseline[0]), float(baseline[1])]


class SharedFile(_Filter):
    """A file that others may write to as well. The kernel counts a process's writes, but not where they went.

    If the file grew by more than the job wrote, a line is not quoted, and counts only if the job could have written it.
    """

    def __init__(self, source: Source, writes: Writes) -> None:
        super().__init__(source)
        self._writes = writes

    def sample(self, sampling: Sampling) -> Iterator[Found]:
        before, found = self.baseline()[1], self._sample(sampling)
        own = self._writes.lately() if found else 0
        for one in found:
            if own >= self.baseline()[1] - before:
                yield one
            elif isinstance(one, Printed):
                could_be_own = own >= len(one.data.rstrip().rpartition(b"\n")[2])
                yield one.replace(is_shared=True, data=one.data if could_be_own else b"")
            elif isinstance(one, Observation) and own >= len(one.text):
                yield _reworded(one, "a line in the file that it shares with others matches --fail-on")


def _reworded(found: Found, text: str) -> Found:
    return found.replace(text=text) if isinstance(found, Observation) else found
