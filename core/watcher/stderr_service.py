"""Tells incidents on the stderr of a `watch()` block or of a shell, where no thread of Headway's runs."""

from __future__ import annotations

from contextlib import suppress
from functools import partial

from ..clock import Moment
from ..config.settings import Settings
from ..engine.engine import Engine
from ..model import Incident, Job
from ..notify.incident_text import IncidentText, Said
from ..notify.terminal import alert
from ..policy.telling import TOLD_ONCE
from ..processes.job_processes import JobProcesses
from ..system.other_stderr import write_line
from ..system.own_process import variables_of
from ..text.printable import printable
from .scheduler import Watcher


class StderrService:
    def __init__(self, engine: Engine, watcher: Watcher) -> None:
        self._store, self._watcher = engine.store, watcher
        self._texts: dict[int, IncidentText] = {}
        self._open: dict[int, list[Incident]] = {}

    def tick(self, now: Moment, settings: Settings, changed: bool) -> bool:
        if not changed and not self._texts:
            return False
        texts = {}
        for job in self._watcher.jobs():
            if job.stderr_file and (job.open_incidents or job.id in self._texts):
                text = self._texts.get(job.id) or IncidentText(self._store, settings.notify["reminder_seconds"])
                if changed or job.id not in self._open:
                    self._open[job.id] = self._store.incidents.open_of_job(job.id)
                for said in text.take(self._open[job.id], now.wall):
                    self._watcher.tasks.add(partial(_write, job, said))
                texts |= {} if text.is_done else {job.id: text}
        self._texts, self._open = texts, {job_id: self._open[job_id] for job_id in texts}
        return False


def _write(job: Job, said: Said) -> None:
    """A line would spoil a prompt, so a shell's terminal then gets only the bell and the pop-up."""
    with suppress(OSError):
        if job.pid and JobProcesses(job).alive():
            line = "" if job.shell_pid and said.incident.cause == "input" else f"headway: {printable(said.text)}"
            rings = job.shell_pid and said.headline and said.incident.kind not in TOLD_ONCE
            write_line(
                job.pid, job.stderr_file, line, alert("Headway", said.headline, variables_of(job.pid)) if rings else ""
            )
