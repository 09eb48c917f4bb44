"""What the engine asks of the world outside the store. `wiring` supplies it, so the engine imports no source."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, Protocol

from ..clock import Moment
from ..model import Item, Job
from ..policy.unsampled import Unread


class Probe(Protocol):
    """Each method may read files, so the engine calls it before it locks the store."""

    def baselines_at_arming(self, job: Job) -> dict[str, Any]: ...

    def unread_text(self, job: Job, baselines: Mapping[str, Any], now: Moment, seconds: float | None) -> Unread:
        """With `seconds`, all new text, within that time; otherwise only the lines that match `--fail-on`."""
        ...

    def written_items(self, job: Job, baselines: Mapping[str, Any], mono: float | None) -> Sequence[Item]:
        """`mono` is the time of the job's end; None if its worker may have died a while ago."""
        ...

    def keep_log(self, job: Job) -> None: ...

    def has_watcher(self, job: Job) -> bool: ...
