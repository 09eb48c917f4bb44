"""What the engine asks of the world outside the store. `wiring` supplies it, so the engine imports no source."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from ..clock import Moment
from ..model import Item, Job
from ..policy.unsampled import Unread

Baselines = Mapping[str, Any]


class Probe(NamedTuple):
    """Each function may read files, so the engine calls it before it locks the store."""

    baselines_at_arming: Callable[[Job], Baselines]
    # With a number of seconds, all new text, within that time; otherwise only the lines that match `--fail-on`.
    unread_text: Callable[[Job, Baselines, Moment, float | None], Unread]
    # The number is the time of the job's end; None if its worker may have died a while ago.
    written_items: Callable[[Job, Baselines, float | None], Sequence[Item]]
    keep_log: Callable[[Job], None]
    has_watcher: Callable[[Job], bool]
