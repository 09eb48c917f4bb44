"""Polls the store while the job runs, prints its incidents and pulse on stderr, and restarts a missing watcher."""

from __future__ import annotations

import os
import time
from collections.abc import Sequence

from ...core.config.settings import Settings
from ...core.engine.engine import Engine
from ...core.launcher.lock import watcher_state
from ...core.launcher.start import ensure_watcher, watcher_problem
from ...core.model import Incident, Job
from ...core.notify.incident_text import Said
from ...core.policy.telling import PULSE, TOLD_ONCE
from ...core.queries.stored import Stored
from ...core.system.own_process import not_adopting
from .spooler import Spooler
from .stderr_writer import StderrWriter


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
        self._text = self._stored.incident_text(
            chosen.notify["reminder_seconds"], advises_show=not (os.environ.get("CI") or stderr.is_on_github)
        )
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
        for said in self._text.take(self._incidents, time.time()):
            self._tell(said)
        if self._job.live:
            self._keep_watched()
            self._print_pulse()
        return self._job

    def _tell(self, said: Said) -> None:
        incident = said.incident
        rings = said.headline and self._notify["terminal"] and incident.kind not in TOLD_ONCE
        about_a_prompt = incident.cause == "input" and said.event != "resolved"
        self._stderr.notice(said.text, said.headline if rings else None, about_a_prompt=about_a_prompt)
        if (said.event, incident.severity) == ("opened", "review"):
            self._stderr.annotate("warning", said.text)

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
        elif not self._problem:
            self._stderr.watched()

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
