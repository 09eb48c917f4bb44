"""Polls the store while the job runs, prints its incidents and pulse on stderr, and restarts a missing watcher."""

from __future__ import annotations

import time
from collections.abc import Iterator, Sequence

from ...core.config.settings import Settings
from ...core.engine.engine import Engine
from ...core.launcher.lock import watcher_state
from ...core.launcher.start import ensure_watcher, watcher_problem
from ...core.model import Incident, Job
from ...core.policy.telling import HEADLINES, PULSE, RESOLUTIONS, REVIEW, TOLD_ONCE, Tellings
from ...core.queries.stored import Stored
from ...core.system.own_process import not_adopting
from ...core.text.printable import shorten
from .spooler import Spooler
from .stderr_writer import StderrWriter

QUOTED_CHARACTERS = 160


class IncidentLines:
    def __init__(
        self,
        engine: Engine,
        job: Job,
        stderr: StderrWriter,
        spoolers: Sequence[Spooler],
        chosen: Settings,
        pulse: float | None,
    ) -> None:
        self._engine, self._home, self._job, self._stderr, self._spoolers = engine, engine.home, job, stderr, spoolers
        self._stored, self._notify, self._pulse = Stored(engine), chosen.notify, pulse
        self._tellings = Tellings(lambda _: chosen.notify["reminder_seconds"])
        self._problem: str | None = None
        self._pulsed_at = time.monotonic()
        self._version: int | None = None
        self._incidents: list[Incident] = []
        self.interval = max(0.1, min(1.0, job.timeout_seconds / 16, (pulse or 10) / 4))

    def step(self) -> Job:
        """Call it at each `interval`. Returns the job as it now stands."""
        stored = self._stored
        if (version := stored.version()) != self._version:
            self._job = stored.job(self._job.id) or self._job
            self._incidents = stored.open_incidents_of(self._job.id)
            self._version = version
            self._tell_resolved(self._incidents)
        if self._job.live:
            self._tell_open(self._incidents)
            self._keep_watched()
            self._print_pulse()
        return self._job

    def _tell_open(self, incidents: list[Incident]) -> None:
        for incident in incidents:
            if event := self._tellings.take(incident, time.time()):
                headline = f"{incident.tag} {'still ' * (event == 'reminder')}{HEADLINES.get(incident.kind, REVIEW)}"
                detail = "." if event == "reminder" else f": {' '.join(self._details(incident))}"
                rings = self._notify["terminal"] and incident.kind not in TOLD_ONCE
                text = f"{headline}{detail} Look: headway show {incident.tag}"
                self._stderr.notice(text, headline if rings else None, about_a_prompt=incident.cause == "input")

    def _details(self, incident: Incident) -> Iterator[str]:
        yield incident.summary.rstrip(".") + "."
        if incident.kind in ("failure", "needs_input") or not (diagnosis := self._stored.diagnosis_of(incident.id)):
            return
        if diagnosis.where:
            yield f"Where: {diagnosis.where}."
        if diagnosis.last_line and diagnosis.last_line not in incident.summary:
            yield f'Last line: "{shorten(diagnosis.last_line, QUOTED_CHARACTERS)}".'
        if diagnosis.next_step:
            yield f"Next: {diagnosis.next_step}" + ("" if diagnosis.next_step.endswith(".") else ";")

    def _tell_resolved(self, still_open: list[Incident]) -> None:
        for incident_id in self._tellings.take_resolved(still_open):
            incident = self._stored.incident(incident_id)
            if incident and incident.resolution in RESOLUTIONS:
                self._stderr.notice(f"{incident.tag} {RESOLUTIONS[incident.resolution]}.")

    def _keep_watched(self) -> None:
        for spool in (spooler.spool for spooler in self._spoolers):
            if spool and spool.error:
                self._stderr.unwatched(f"its output cannot be kept in {self._home.path}: {spool.error}")
        if not watcher_state(self._home).running:
            self._engine.check_store()
            with not_adopting():
                ensure_watcher(self._home)
        # One reading is not enough: after a pause of the whole container, the watcher may only be the later to wake.
        before, self._problem = self._problem, watcher_problem(self._home)
        if before and self._problem:
            self._stderr.unwatched(self._problem)

    def _print_pulse(self) -> None:
        quiet_for = time.monotonic() - max([self._pulsed_at, *(spooler.last_at for spooler in self._spoolers)])
        if self._pulse is None or quiet_for < self._pulse or self._job.open_incidents:
            return
        records = self._stored.evidence_of(self._job.id)
        seen_already = ("operator",) if self._job.outputs else ("operator", "output")
        signs = [one for one in records if one.verdict in ("progress", "weak") and one.source not in seen_already]
        works = signs and signs[-1].at > time.time() - quiet_for
        state = f" but still working (seen in: {signs[-1].source})" if works else ", within its threshold"
        self._pulsed_at = time.monotonic()
        self._stderr.say(f"{self._job.tag} {PULSE}{state}")
