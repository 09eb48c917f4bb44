"""What a Python program has left in its job's report file: values, a failure, and how its block ended."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from ..model import Observation
from ..policy.reports import take_failure, take_values
from ..store import report_file
from .base import Sampling, Source
from .files.items import Items, items_at_end


class Reports(Source):
    """Compares the file with what the job has taken from it, so whatever was not recorded is offered again."""

    name = "reports"

    def __init__(self, path: str, items: Items | None) -> None:
        self._path, self._items = path, items
        self._end_seen = False

    def sample(self, sampling: Sampling) -> Iterable[Observation]:
        job, now = sampling.job, sampling.now
        if (reading := report_file.read(self._path, job)) is None:
            return ()
        # The end waits for one more look, in which the other sources read all that the block wrote.
        if reading.outcome and (self._end_seen or sampling.final):
            items = items_at_end(job, self._items.baseline(), None) if self._items else ()
            text = "the block has ended"
            return [Observation(source=self.name, verdict="progress", text=text, reading=reading, items_at_end=items)]
        self._end_seen, reading = bool(reading.outcome), reading.replace(outcome=None)
        news = [*take_values(job, reading, now).evidence, *take_failure(job, reading, now).evidence]
        return [seen.replace(reading=reading) for seen in news[:1]]

    def baseline(self) -> Any:
        return self._end_seen

    def restore(self, baseline: Any) -> None:
        self._end_seen = bool(baseline)
