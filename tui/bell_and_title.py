"""Rings the terminal's bell at a new incident, and puts the number of reviews in its title."""

from __future__ import annotations

from collections.abc import Callable

from ..core.notify.terminal import alert
from ..core.policy.telling import TOLD_ONCE, Tellings
from .data.frame import Frame
from .panes.status_bar import review_count

# xterm's stack of titles
SAVE_TITLE, RESTORE_TITLE = "\x1b[22;2t", "\x1b[23;2t"


class BellAndTitle:
    def __init__(self, write: Callable[[str], None]) -> None:
        self._write = write
        self._tellings = Tellings()
        self._title = ""

    def update(self, frame: Frame) -> None:
        urgent = [incident for incident in frame.incidents if incident.kind not in TOLD_ONCE]
        severities = {key: told["severity"] for key, told in self._tellings.told.items()}
        # A change of severity rings, whichever way it goes.
        self._tellings.take_resolved(one for one in urgent if severities.get(one.id) == one.severity)
        new = [incident for incident in urgent if self._tellings.take(incident, frame.now.wall)]
        if new and frame.health.rings:
            more = f" and {len(new) - 1} more" if len(new) > 1 else ""
            self._write(alert("Headway", f"{new[0].tag}{more}: {new[0].kind.replace('_', ' ')}"))
        reviews = len({incident.job_id for incident in frame.reviews})
        title = f"! {review_count(reviews)} - Headway" if reviews else "Headway"
        if title != self._title:
            self._title = title
            self._write(f"\x1b]2;{title}\x1b\\")
