"""Rings the terminal's bell at a new incident and at a long job's end, and puts the number of reviews in its title."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence

from ..core.model import Job
from ..core.notify.terminal import alert
from ..core.policy.ending import is_end_told
from ..core.policy.telling import TOLD_ONCE, Tellings
from ..core.text.units import duration
from .data.frame import Frame
from .panes.status_bar import review_count

# xterm's stack of titles
SAVE_TITLE, RESTORE_TITLE = "\x1b[22;2t", "\x1b[23;2t"


class BellAndTitle:
    def __init__(self, write: Callable[[str], None], tell: Callable[[str], None]) -> None:
        self._write, self._tell = write, tell
        self._holds: Mapping[int, float] = {}
        self._tellings = Tellings(hold_of=lambda incident: self._holds.get(incident.id, 0.0))
        self._jobs: Sequence[Job] = ()
        self._title = ""

    def update(self, frame: Frame) -> None:
        self._holds = frame.holds
        self._tell_ends(frame)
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

    def _tell_ends(self, frame: Frame) -> None:
        before, self._jobs = self._jobs, frame.jobs
        if before is frame.jobs:
            return
        were_live = {job.id for job in before if job.live}
        ended = [
            job for job in frame.jobs if job.id in were_live and is_end_told(job, frame.health.ended_after_seconds)
        ]
        if ended:
            words = "; ".join(f"{job.tag} {job.outcome} after {duration(job.elapsed_seconds(0))}" for job in ended)
            self._tell(words)
            if frame.health.rings:
                self._write(alert("Headway", words))
