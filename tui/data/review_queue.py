"""Which reviews wait for the operator, which were put off, and what was typed for each."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

from ...core.clock import Moment
from .frame import Frame

if TYPE_CHECKING:  # it would slow the first paint
    from .answers import Draft

QUIET_SECONDS = 2.0


class Subject(NamedTuple):
    job_id: int
    incident_id: int | None = None  # None for a job that is not up for review


class Reviews:
    def __init__(self) -> None:
        self.drafts: dict[Subject, Draft] = {}
        self.put_off: set[Subject] = set()
        self.due: list[Subject] = []
        self._touched_at = float("-inf")

    def update(self, frame: Frame) -> None:
        self.due = [Subject(incident.job_id or 0, incident.id) for incident in frame.reviews]
        self.put_off.intersection_update(self.due)
        if self.drafts:
            current = {*self.due, *(Subject(job.id) for job in frame.jobs)}
            self.drafts = {subject: draft for subject, draft in self.drafts.items() if subject in current}

    def touch(self, now: Moment) -> None:
        self._touched_at = now.mono

    def waiting(self) -> Subject | None:
        return next((subject for subject in self.due if subject not in self.put_off), None)

    def is_quiet(self, now: Moment) -> bool:
        """No review opens or closes by itself while keys may still be on their way to something else."""
        return now.mono - self._touched_at >= QUIET_SECONDS

    def of_job(self, job_id: int) -> Subject:
        return next((subject for subject in self.due if subject.job_id == job_id), Subject(job_id))
