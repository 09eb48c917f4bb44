"""`run --give-up-after`: prints what is known of a job whose review has stayed open, and then stops it."""

from __future__ import annotations

import time
from collections.abc import Iterator

from ...core.engine.engine import Engine
from ...core.judge.text import excerpt
from ...core.launcher.start import watcher_problem
from ...core.model import Job, Look
from ...core.policy.telling import GIVEN_UP, UNOBSERVED
from ...core.processes.job_processes import JobProcesses
from ...core.queries.last_output import output_tail
from ...core.queries.stored import Stored
from ...core.queries.text_views import look_lines
from ...core.text.durations import short_duration
from ...core.text.secrets import mask_secrets
from .stderr_writer import StderrWriter

EXIT_STATUS = 124
KILL_SECONDS = 10.0
STACKS_SECONDS = 0.5  # they may follow the incident
LAST_LINES, MOST_STACKS = 20, 16


class GivingUp:
    def __init__(self, engine: Engine, stderr: StderrWriter, seconds: float) -> None:
        self._engine, self._stored, self._stderr, self._seconds = engine, Stored(engine), stderr, seconds
        self._flag = f"--give-up-after {short_duration(seconds)}"
        self._open_since: float | None = None
        self._kill_at: float | None = None
        self._said_unobserved = False
        self._has_acted = False

    def step(self, job: Job) -> None:
        now = time.monotonic()
        if self._has_acted:
            self._kill_if_due(job)
        elif not job.needs_review:
            self._open_since, self._said_unobserved = None, False
        elif now - (since := self._open_since or now) >= self._seconds:
            self._open_since, look = since, self._stored.look(job.id)
            if (look.diagnosis and look.diagnosis.stacks) or now - since >= STACKS_SECONDS:
                self._give_up(job, look)
        else:
            self._open_since = since

    def status_for_caller(self, status: int) -> int:
        return EXIT_STATUS if self._has_acted else status

    def finish(self, job: Job) -> None:
        """After the command's exit: what it has left alive gets the rest of its time."""
        while self._kill_at is not None and JobProcesses(job).members().own:
            self._kill_if_due(job)
            time.sleep(0.1)

    def _give_up(self, job: Job, look: Look) -> None:
        def announce() -> None:
            self._has_acted, self._kill_at = True, time.monotonic() + KILL_SECONDS
            headline = f"{job.tag} {GIVEN_UP}, as {self._flag} asks."
            self._stderr.annotate("error", f"{headline} {look.diagnosis.summary if look.diagnosis else ''}".strip())
            for line in (headline, *(f"  {line}" for line in self._report(job, look))):
                self._stderr.say(line)

        # A watcher that does not work leaves a review open, whatever the job does.
        if problem := watcher_problem(self._engine.home) or "; ".join(map(": ".join, look.blind)):
            if not self._said_unobserved:
                self._said_unobserved = True
                self._stderr.say(f"{job.tag} {UNOBSERVED}, since it cannot be observed in full: {problem}")
        else:
            self._engine.give_up(job.id, self._flag, announce)

    def _report(self, job: Job, look: Look) -> Iterator[str]:
        yield from look_lines(look, MOST_STACKS)
        if lines := output_tail(self._engine.home, job, LAST_LINES, with_data=False):
            yield "Last output:"
            yield from (f"  {excerpt(line)}" for line in mask_secrets("\n".join(lines)).split("\n"))

    def _kill_if_due(self, job: Job) -> None:
        if self._kill_at is not None and time.monotonic() >= self._kill_at:
            self._engine.give_up(job.id, self._flag, lambda: None, force=True)
            self._kill_at = None
