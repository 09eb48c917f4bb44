"""What `run` says on stderr while the job runs, and its care that a watcher is there."""

from __future__ import annotations

import os
import time
from collections import deque

from ...core import settings
from ...core.engine import Engine
from ...core.errors import HeadwayError, StoreError
from ...core.watcher.launch import ensure_watcher, watcher_state
from .spawn import adopt_orphans

TYPE_CHECKING = False
if TYPE_CHECKING:
    from threading import Event

    from ...core.home import Home
    from ...core.model import Incident, Job
    from .tap import Tap
    from .voice import Voice

RESTARTS_IN_A_ROW, RESTART_PAUSE_SECONDS = 3, 10.0
OPENINGS = {"review": "needs review", "warning": "needs input", "info": "may be spinning"}
# Whoever answers a prompt knows that they have.
RESOLUTIONS = {"progress": "is making progress again", "heartbeat": "was answered with a heartbeat"}


class Notices:
    def __init__(
        self, home: Home, job: Job, voice: Voice, tap: Tap, chosen: settings.Settings, pulse: float | None
    ) -> None:
        self._home, self._job, self._voice, self._tap = home, job, voice, tap
        self._notify, self._pulse = chosen.notify, pulse
        self._told: dict[int, tuple[int, float]] = {}  # for each open incident: how often, and when last
        self._restarts: deque[float] = deque(maxlen=RESTARTS_IN_A_ROW)
        self._pulsed_at = time.monotonic()

    def keep_up(self, done: Event) -> None:
        """Runs on a thread of its own, so that a locked store holds up nothing else."""
        interval = max(0.1, min(1.0, self._job.timeout_seconds / 16, (self._pulse or 10) / 4))
        engine, version, incidents = None, None, []
        while not done.wait(interval):
            try:
                if engine.store.database.is_gone() if engine else not os.path.exists(self._home.store):
                    self._voice.unwatched(f"its store {self._home.store} was deleted")
                    return
                engine = engine or Engine(self._home, "run", starts_watcher=False, busy_seconds=1)
                if version != (version := engine.store.database.data_version()):
                    self._job = engine.store.jobs.by_id(self._job.id) or self._job
                    incidents = engine.store.incidents.open_of_job(self._job.id)
                    self._tell_resolved(engine, incidents)
                if not self._job.live:
                    break
                self._tell_open(incidents)
                self._keep_watched(engine)
                self._beat_pulse(engine)
            except HeadwayError as error:
                self._voice.unwatched(str(error))
        if engine:
            engine.close()

    def _tell_open(self, incidents: list[Incident]) -> None:
        for incident in incidents:
            from ...core.notify.schedule import reminder_due

            times, last = self._told.get(incident.id, (0, 0.0))
            if reminder_due(incident, times, last, time.time(), self._notify["reminder_seconds"]):
                self._told[incident.id] = (times + 1, time.time())
                headline = f"{incident.tag} {'still ' * bool(times)}{OPENINGS[incident.severity]}"
                detail = "" if times else f": {incident.summary.rstrip('.')}"
                rings = self._notify["terminal"] and incident.severity != "info"
                text = f"{headline}{detail}. Look: headway show {incident.tag}"
                self._voice.notice(text, headline if rings else None, about_a_prompt=incident.cause == "input")

    def _tell_resolved(self, engine: Engine, still_open: list[Incident]) -> None:
        for incident_id in self._told.keys() - {incident.id for incident in still_open}:
            del self._told[incident_id]
            incident = engine.store.incidents.by_id(incident_id)
            if incident and incident.resolution in RESOLUTIONS:
                self._voice.notice(f"{incident.tag} {RESOLUTIONS[incident.resolution]}.")

    def _keep_watched(self, engine: Engine) -> None:
        if error := self._tap.spool.error:
            self._voice.unwatched(f"its output cannot be kept in {self._home.path}: {error}")
        if watcher_state(self._home).running:
            return
        engine.store.database.check_version()
        if len(self._restarts) == RESTARTS_IN_A_ROW and time.monotonic() - self._restarts[0] < RESTART_PAUSE_SECONDS:
            raise StoreError(f"the watcher does not stay up; see {self._home.watcher_log}")
        self._restarts.append(time.monotonic())
        # The watcher must not become one of the job's orphans.
        adopt_orphans(False)
        ensure_watcher(self._home)
        adopt_orphans(True)

    def _beat_pulse(self, engine: Engine) -> None:
        quiet_for = time.monotonic() - max(self._pulsed_at, self._tap.last_at)
        if self._pulse is None or quiet_for < self._pulse or self._job.state != "armed":
            return
        records = engine.store.evidence.of_job(self._job.id)
        seen_already = ("operator",) if self._job.outputs else ("operator", "output")
        signs = [one for one in records if one.verdict in ("progress", "weak") and one.source not in seen_already]
        if signs and signs[-1].at > time.time() - quiet_for:
            self._pulsed_at = time.monotonic()
            self._voice.say(f"{self._job.tag} is silent but still working (seen in: {signs[-1].source})")
