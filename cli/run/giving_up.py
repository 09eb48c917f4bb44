"""`run --give-up-after`: prints what is known of a job whose review has stayed open, and then stops it."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from threading import Event, Thread

from ...core.config.home import Home
from ...core.errors import HeadwayError, is_passing
from ...core.judge.text import excerpt
from ...core.launcher.start import watcher_problem
from ...core.model import Job, Look
from ...core.policy.telling import GIVEN_UP, UNOBSERVED
from ...core.queries.last_output import output_tail
from ...core.queries.stored import Stored
from ...core.queries.text_views import look_lines
from ...core.text.durations import short_duration
from ...core.text.secrets import mask_secrets
from ...core.wiring import open_engine
from .stderr_writer import StderrWriter

EXIT_STATUS = 124
STEP_SECONDS, PRINTING_SECONDS, KILL_SECONDS = 0.2, 2.0, 10.0
STACKS_SECONDS = 0.5  # they may follow the incident
LAST_LINES, MOST_STACKS = 20, 16


class GivingUp:
    """It has a thread and an engine of its own, since a reader that is stuck blocks whoever writes to stderr."""

    def __init__(self, home: Home, stderr: StderrWriter, seconds: float) -> None:
        self._home, self._stderr, self._seconds = home, stderr, seconds
        self._flag = f"--give-up-after {short_duration(seconds)}"
        self._said_unobserved = self._has_acted = False
        self.review_is_told = Event()

    def status_for_caller(self, status: int) -> int:
        return EXIT_STATUS if self._has_acted else status

    def run(self, job_id: int) -> None:
        self._engine = open_engine(self._home, "run", starts_watcher=False)
        stored, open_since = Stored(self._engine), None
        while not self._has_acted:
            time.sleep(STEP_SECONDS)
            with suppress(HeadwayError):
                if not (job := stored.job(job_id)) or not job.live:
                    return
                # One that `stop` has been given for is left to whoever gave that.
                open_since = (open_since or time.monotonic()) if job.needs_review and not job.stop_reason else None
                if open_since is None:
                    self._said_unobserved = False
                elif (lasted := time.monotonic() - open_since) >= self._seconds:
                    look = stored.look(job_id)
                    if (look.diagnosis and look.diagnosis.stacks) or lasted >= STACKS_SECONDS:
                        self._give_up(job, look)
        time.sleep(KILL_SECONDS)  # the relay stays for as long as anything of a stopped job lives
        self._kill(job_id)

    def _kill(self, job_id: int) -> None:
        """A locked store is waited for, or what ignores SIGTERM would hold `run` for ever."""
        while True:
            try:
                self._engine.give_up(job_id, self._flag, lambda: None, force=True)
                return
            except HeadwayError as error:
                if not is_passing(error):
                    self._stderr.say(f"what is left of this job cannot be killed: {error}")
                    return
            time.sleep(STEP_SECONDS)

    def _give_up(self, job: Job, look: Look) -> None:
        self.review_is_told.wait(PRINTING_SECONDS)  # so that its notice comes first

        def announce() -> None:
            self._has_acted = True
            _print_or_go_on(lambda: self._print_report(job, look))

        # A watcher that does not work leaves a review open, whatever the job does.
        if problem := watcher_problem(self._home) or "; ".join(map(": ".join, look.blind)):
            if not self._said_unobserved:
                self._said_unobserved = True
                why = f"since it cannot be observed in full: {problem}"
                _print_or_go_on(lambda: self._stderr.say(f"{job.tag} {UNOBSERVED} in spite of {self._flag}, {why}"))
        else:
            # A sandbox announces before it asks, and the review may be answered in between.
            self._has_acted = self._engine.give_up(job.id, self._flag, announce)

    def _report(self, job: Job, look: Look) -> Iterator[str]:
        yield from look_lines(look, MOST_STACKS)
        if lines := output_tail(self._home, job, LAST_LINES, with_data=False):
            yield "Last output:"
            yield from (f"  {excerpt(line)}" for line in mask_secrets("\n".join(lines)).split("\n"))

    def _print_report(self, job: Job, look: Look) -> None:
        headline = f"{job.tag} {GIVEN_UP}: nobody answered its review ({self._flag})."
        self._stderr.annotate("error", f"{headline} {look.diagnosis.summary if look.diagnosis else ''}".strip())
        for line in (headline, *(f"  {line}" for line in self._report(job, look))):
            self._stderr.say(line)


def _print_or_go_on(printing: Callable[[], None]) -> None:
    (writer := Thread(target=printing, daemon=True)).start()
    writer.join(PRINTING_SECONDS)
