"""What is still to be told: the difference between the incidents and the record of what was told.

Nothing is kept in memory, so any watcher of the home reaches the same answer, whenever it starts.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from ..model import Incident
from .message import SEVERITY_RANK, news
from .schedule import NEVER, reminder_wait

if TYPE_CHECKING:
    from ..store import Store
    from .message import News

CURSOR = ("notify", "last_incident")
TOLD = "notify.told"  # open incident id: {times, at, severity}
REVIEWED = "notify.reviewed"  # id of a live job that has been up for review: its last such incident's id
FINISHED = "notify.finished"  # id of the last review of an agent's turn: when the turn completed
STALE_SECONDS = 600.0


def note_finished_turn(store: Store, review: Incident, wall: float) -> None:
    """An agent's turn has no job whose end a survey could find, so whoever sees it complete says so here."""
    store.state.put(FINISHED, str(review.id), wall)


class Survey:
    """`news` is what to tell, in order; `quiet_seconds` is how long until a reminder adds to it.

    `reminder_seconds` gives the setting for an incident, or NEVER if its reminders are another watcher's to send.
    """

    def __init__(self, store: Store, wall: float, reminder_seconds: Callable[[Incident], float]) -> None:
        self._store, self._wall, self._reminder_seconds = store, wall, reminder_seconds
        self._changes: dict[tuple[str, str], Any] = {}  # None deletes
        self._reviewed: dict[str, int] = store.state.all(REVIEWED)
        self.news: list[News] = []
        self.quiet_seconds = NEVER
        told = store.state.all(TOLD)
        self.size = len(told)
        if told:
            still_open = {str(incident.id): incident for incident in store.incidents.open()}
            for key in sorted(told, key=int):
                self._follow(key, still_open.get(key) or store.incidents.by_id(int(key)), told[key])
        cursor = store.state.get(*CURSOR) or 0
        for incident in store.incidents.after(cursor):
            self._changes[CURSOR] = incident.id
            self._meet(incident)
        if self._reviewed:
            self._find_endings()
        self._find_finished_turns(cursor)
        self.news.sort(key=lambda item: item["at"])

    @property
    def has_changes(self) -> bool:
        return bool(self._changes)

    def mark_told(self) -> None:
        """Call it in the transaction that made the survey and queues its news."""
        for (scope, key), value in self._changes.items():
            if value is None:
                self._store.state.delete(scope, key)
            else:
                self._store.state.put(scope, key, value)

    def _meet(self, incident: Incident) -> None:
        is_review, resolved_at = incident.severity == "review", incident.resolved_at
        if is_review and incident.job_id is not None:
            self._reviewed[str(incident.job_id)] = self._changes[REVIEWED, str(incident.job_id)] = incident.id
        # A warning that passed before anyone heard of it is no news, and neither is an old review.
        if resolved_at is None or (is_review and self._wall - resolved_at < STALE_SECONDS):
            self._tell("opened", incident, 1)
            if resolved_at is not None:
                self._close(str(incident.id), incident)

    def _follow(self, key: str, incident: Incident | None, told: dict[str, Any]) -> None:
        if incident is None or incident.resolved_at is not None:
            self._close(key, incident)
        elif SEVERITY_RANK[incident.severity] > SEVERITY_RANK[told["severity"]]:
            self._tell("escalated", incident, 1)
        else:
            wait = reminder_wait(incident, told["times"], told["at"], self._wall, self._reminder_seconds(incident))
            if wait <= 0:
                self._tell("reminder", incident, told["times"] + 1)
            else:
                self.quiet_seconds = min(self.quiet_seconds, wait)

    def _tell(self, event: str, incident: Incident, times: int) -> None:
        self.news.append(news(event, incident, incident.opened_at if event == "opened" else self._wall))
        self._changes[TOLD, str(incident.id)] = {"times": times, "at": self._wall, "severity": incident.severity}

    def _close(self, key: str, incident: Incident | None) -> None:
        self._changes[TOLD, key] = None
        if incident and incident.severity != "info":
            self.news.append(news("resolved", incident, max(incident.opened_at, incident.resolved_at or 0)))

    def _find_endings(self) -> None:
        live = self._store.jobs.live_revisions()
        for key, incident_id in self._reviewed.items():
            if int(key) in live:
                continue
            met_only_now = (REVIEWED, key) in self._changes
            self._changes[REVIEWED, key] = None
            job, incident = self._store.jobs.by_id(int(key)), self._store.incidents.by_id(incident_id)
            if not job or not incident or (met_only_now and self._wall - (job.ended_at or 0) >= STALE_SECONDS):
                continue
            own = {each.id for each in self._store.incidents.of_job(job.id)}
            self._finish(incident, job.ended_at or 0, job.outcome, own)

    def _find_finished_turns(self, cursor: int) -> None:
        for key, at in self._store.state.all(FINISHED).items():
            self._changes[FINISHED, key] = None
            incident = self._store.incidents.by_id(int(key))
            if incident and (incident.id <= cursor or self._wall - at < STALE_SECONDS):
                self._finish(incident, at, "completed", {incident.id})

    def _finish(self, review: Incident, at: float, outcome: str | None, own: set[int]) -> None:
        """That the work has ended says all that the resolving of its `own` incidents would."""
        self.news = [item for item in self.news if item["event"] != "resolved" or item["id"] not in own]
        self.news.append(news("finished", review, max(review.opened_at, at), outcome))
