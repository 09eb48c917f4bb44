"""The terminal's bell and title, for an operator who is looking elsewhere."""

from __future__ import annotations

from collections.abc import Callable

from ..core.notify.terminal import alert
from .data.frame import Frame
from .panes.status_bar import review_count

# xterm's stack of titles
SAVE_TITLE, RESTORE_TITLE = "\x1b[22;2t", "\x1b[23;2t"


class Attention:
    def __init__(self, write: Callable[[str], None]) -> None:
        self._write = write
        self._told: set[tuple[int, str]] = set()
        self._title = ""

    def update(self, frame: Frame) -> None:
        urgent = {(one.id, one.severity): one for one in frame.incidents if one.severity != "info"}
        new = [incident for key, incident in urgent.items() if key not in self._told]
        self._told = set(urgent)
        if new and frame.health.rings:
            more = f" and {len(new) - 1} more" if len(new) > 1 else ""
            self._write(alert("Headway", f"{new[0].tag}{more}: {new[0].kind.replace('_', ' ')}"))
        reviews = len({incident.job_id for incident in frame.reviews})
        title = f"! {review_count(reviews)} - Headway" if reviews else "Headway"
        if title != self._title:
            self._title = title
            self._write(f"\x1b]2;{title}\x1b\\")
