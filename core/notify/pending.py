"""Compares the store's incidents with its record of what was told, to find the news that is still to be sent.

Nothing is kept in memory, so any watcher of the home reaches the same answer, whenever it starts.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

from ..model import Incident
from ..policy.ending import is_end_told
from ..policy.telling import NEVER, TOLD_ONCE, Tellings, is_overshadowed
from ..store import Store
from ..store.state import ENDED_JOBS, FINISHED_TURNS
from .message import News, ending_news, news

CURSOR = ("notify", "last_incident")
TOLD = "notify.told"  # open incident id: its `Told`
REVIEWED = "notify.reviewed"  # id of a live job that has been up for review: its last such incident's id
STALE_SECONDS = 600.0


class PendingNews:
    """`news` is what to tell, in order; `quiet_seconds` is how long until a reminder adds to it.

    `settings_of` gives the `[notify]` settings for a job's id, or None if they are another watcher's to apply.
    """

    def __init__(
        self, store: Store, wall: float, settings_of: Callable[[int | None], Mapping[str, Any] | None]
    ) -> None:
        def reminder_seconds(incident: Incident) -> float:
            notify = not is_overshadowed(incident, still_open.values()) and settings_of(incident.job_id)
            return notify["reminder_seconds"] if notify else NEVER

        self._store, self._wall, self._tellings = store, wall, Tellings(reminder_seconds, store.incidents.hold_of)
        self._changes: dict[tuple[str, str], Any] = {}  # None deletes
        self._reviewed: dict[str, int] = store.state.all(REVIEWED)
        self.news: list[News] = []
        told = self._tellings.told = {int(key): value for key, value in store.state.all(TOLD).items()}
        self.size = len(told)
        still_open = {incident.id: incident for incident in store.incidents.open()} if told else {}
        for key in sorted(told):
            if incident := still_open.get(key) or store.incidents.by_id(key):
                self._tell(incident)
            else:
                self._changes[TOLD, str(key)] = None
        cursor = store.state.get(*CURSOR) or 0
        for incident in store.incidents.after(cursor):
            self._changes[CURSOR] = incident.id
            self._meet(incident)
        if self._reviewed:
            self._find_endings()
        self._find_long_jobs(settings_of)
        self._find_finished_turns(cursor)
        self.news.sort(key=lambda item: item["at"])
        self.quiet_seconds = self._tellings.quiet_seconds

    @property
    def has_changes(self) -> bool:
        return bool(self._changes)

    def mark_told(self) -> None:
        """Call it in the transaction that made this and queues its news."""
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
            self._tell(incident)
            if resolved_at is not None:
                self._tell(incident)  # first that it opened, and now that it is resolved

    def _tell(self, incident: Incident) -> None:
        before, event = self._tellings.told.get(incident.id), self._tellings.take(incident, self._wall)
        if (told := self._tellings.told.get(incident.id)) != before:
            self._changes[TOLD, str(incident.id)] = told
        if not event:
            return
        if event != "resolved":
            self.news.append(news(event, incident, incident.opened_at if event == "opened" else self._wall))
        elif incident.kind not in TOLD_ONCE:
            self.news.append(news(event, incident, max(incident.opened_at, incident.resolved_at or 0)))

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
            self._finish(ending_news(job, incident), {each.id for each in self._store.incidents.of_job(job.id)})

    def _find_long_jobs(self, settings_of: Callable[[int | None], Mapping[str, Any] | None]) -> None:
        for key in self._store.state.all(ENDED_JOBS):
            job = self._store.jobs.by_id(int(key))
            if job and not job.reviewed and self._wall - (job.ended_at or 0) < STALE_SECONDS:
                if (notify := settings_of(job.id)) is None:
                    continue
                if is_end_told(job, notify["ended_after_seconds"]):
                    self._finish(ending_news(job, None), {each.id for each in self._store.incidents.of_job(job.id)})
            self._changes[ENDED_JOBS, key] = None

    def _find_finished_turns(self, cursor: int) -> None:
        for key, at in self._store.state.all(FINISHED_TURNS).items():
            self._changes[FINISHED_TURNS, key] = None
            incident = self._store.incidents.by_id(int(key))
            if incident and (incident.id <= cursor or self._wall - at < STALE_SECONDS):
                self._finish(news("finished", incident, max(incident.opened_at, at), "completed"), {incident.id})

    def _finish(self, finished: News, own: set[int]) -> None:
        """That the work has ended says all that the resolving of its `own` incidents would."""
        self.news = [item for item in self.news if item["event"] != "resolved" or item["id"] not in own]
        self.news.append(finished)
