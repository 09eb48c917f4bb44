"""A Python program's handle on one job."""

from __future__ import annotations

import logging
from collections.abc import Callable
from functools import lru_cache
from math import inf
from typing import Any, SupportsFloat, TypeVar

from ..config.home import Home
from ..engine import intake
from ..engine.engine import Engine
from ..errors import HeadwayError, StoreError, UsageError
from ..launcher.start import watcher_problem
from ..model import LARGEST_NUMBER
from ..queries.json_views import job_view
from ..store.database import BUSY_SECONDS
from ..store.report_file import COUNT, TOTAL
from .isolation import attempt
from .reporter import PATIENT_SECONDS, Reporter

T = TypeVar("T")
log = logging.getLogger("headway")
_LARGEST = int(LARGEST_NUMBER)


class Handle:
    """Any thread, task, signal handler or child process may use it.

    From `arm`, a method raises a HeadwayError when it cannot act. From `watch`, it logs that and returns False.
    """

    def __init__(self, tag: str, reporter: Reporter | None, raises: bool) -> None:
        self.tag = tag
        self._reporter, self._raises = reporter, raises
        self._logged: set[tuple[str, type]] = set()

    @property
    def watched(self) -> bool:
        """False while the watcher does not work, and if `watch` could not arm the job, whose tag is then empty."""
        reporter = self._reporter
        return reporter is not None and attempt(lambda: watcher_problem(reporter.home)) is None

    def report(
        self,
        count: SupportsFloat | None = None,
        total: SupportsFloat | None = None,
        *,
        phase: str | None = None,
        failed: str | None = None,
    ) -> None:
        """Say how far the job has come; a value that changes is progress. Cheap enough for an inner loop.

        `failed` records failure evidence, which asks for a review and ends nothing.
        """
        if (reporter := self._reporter) is None:
            return
        # Nothing here is under a `try`: a signal handler's exception often lands in a hot loop's call.
        numbers = reporter.file.numbers
        # The usual case is checked in line, as a call would double the cost. A value that repeats itself is not stored
        # again, since a dirty page counts as the program's writing to disk.
        if total is not None:
            if not (type(total) is int and 0 <= total <= _LARGEST) and (total := self._number(total, "total")) is None:
                return
            if numbers[TOTAL] != total:
                numbers[TOTAL] = total
        if count is not None:
            if not (type(count) is int and 0 <= count <= _LARGEST) and (count := self._number(count, "count")) is None:
                return
            if numbers[COUNT] != count:
                numbers[COUNT] = count
        if phase is not None:
            if not isinstance(phase, str):
                self._trouble("report", UsageError(f"phase must be text, not {type(phase).__name__}"))
                return
            reporter.file.set_phase(phase)
        if failed is not None:
            self._attempt("report", lambda: self._report_failure(reporter, failed))
        elif count is None and total is None and phase is None:
            self._trouble("report", UsageError("report needs a value: count, total, phase or failed"))
        elif reporter.writes_left:
            reporter.write_early()

    def heartbeat(self, note: str) -> bool:
        """Reset the clock, saying what progress was made. A note that repeats the last one is refused."""
        return self._act("heartbeat", lambda engine: engine.heartbeat(self.tag, note))

    def reclassify(
        self,
        *,
        why: str,
        job_class: str | None = None,
        timeout_seconds: float | str | None = None,
        observed: str | None = None,
        evidence_id: int | None = None,
    ) -> bool:
        """Change the threshold, on evidence. A longer one takes effect from the next progress."""
        change = {"job_class": job_class, "timeout_seconds": timeout_seconds, "why": why}
        return self._act(
            "reclassify",
            lambda engine: engine.reclassify(self.tag, **change, observed=observed, evidence_id=evidence_id),
        )

    def disarm(
        self, reason: str, *, note: str | None = None, observed: str | None = None, evidence_id: int | None = None
    ) -> bool:
        """End the watch as "completed", "failed" or "cancelled". Text after a colon is the note or account."""
        grounds = {"note": note, "observed": observed, "evidence_id": evidence_id}
        return self._act("disarm", lambda engine: engine.disarm(self.tag, reason, **grounds))

    def status(self) -> dict[str, Any]:
        """The job as `headway list --json` shows it; empty if that cannot be read under `watch`."""

        def read(reporter: Reporter) -> dict[str, Any]:
            with reporter.caught_up() as (engine, job):
                if job is None:
                    raise HeadwayError(f"{self.tag} is no longer stored")
                return job_view(job, engine.clock())

        reporter = self._reporter
        return (reporter and self._attempt("status", lambda: read(reporter))) or {}

    def __repr__(self) -> str:
        return f"<Headway job {self.tag or '(unwatched)'}>"

    def __reduce__(self) -> tuple[Any, ...]:
        if self._reporter is None:
            return Handle, (self.tag, None, self._raises)
        home, job = self._reporter.home, (self._reporter.job_id, self._reporter.spool_name)
        return _reopen, (self.tag, home.path, home.settings_folder, *job, self._raises)

    def _act(self, name: str, action: Callable[[Engine], object]) -> bool:
        reporter = self._reporter
        return bool(reporter and self._attempt(name, lambda: self._carry_out(reporter, name, action)))

    def _attempt(self, name: str, work: Callable[[], T]) -> T | None:
        if isinstance(result := attempt(work), Exception):
            self._trouble(name, result)
            return None
        return result

    def _carry_out(
        self, reporter: Reporter, name: str, action: Callable[[Engine], object], busy_seconds: float = BUSY_SECONDS
    ) -> bool:
        with reporter.caught_up(busy_seconds) as (engine, job):
            if engine.job(self.tag).id == (job and job.id):
                action(engine)
            elif name != "disarm":
                raise HeadwayError(f"this job has ended, and the tag {self.tag} now means another")
        if name == "disarm":
            reporter.close()
        return True

    def _report_failure(self, reporter: Reporter, failed: str) -> None:
        text = intake.text(failed, "--failed")
        try:
            self._carry_out(reporter, "report", lambda engine: engine.report(self.tag, failed=text), PATIENT_SECONDS)
        except StoreError as error:
            reporter.file.add_failure(text or "")
            if not error.passing:
                raise

    def _number(self, value: Any, name: str) -> float | None:
        """Takes whatever converts to a float, such as NumPy's numbers, but not text."""
        try:
            if 0.0 <= (number := value.__float__()) <= LARGEST_NUMBER:
                return number
        except (AttributeError, TypeError, ValueError, RuntimeError, OverflowError) as error:
            if not _fails_again(value, error):
                raise  # it came from a signal handler
            number = inf if isinstance(error, OverflowError) else value
        self._trouble("report", UsageError(f"{name} must be a number from 0 to {LARGEST_NUMBER:g}, not {number!r}"))
        return None

    def _trouble(self, name: str, error: Exception) -> None:
        if self._raises:
            raise error
        # Once for each kind, as it may come from an inner loop.
        if (name, type(error)) not in self._logged:
            self._logged.add((name, type(error)))
            log.warning("headway: %s: %s did nothing: %s", self.tag, name, error)


def _fails_again(value: Any, error: Exception) -> bool:
    try:
        value.__float__()
    except type(error):
        return True
    return False


@lru_cache(maxsize=64)
def _reopen(tag: str, path: str, settings_folder: str, job_id: int, spool_name: str, raises: bool) -> Handle:
    """The handle in a process that was sent a copy. A pool's worker is sent one with each task, hence the cache."""
    home = Home(path=path, settings_folder=settings_folder)
    reporter = attempt(lambda: Reporter(home, job_id, spool_name, create=False))
    return Handle(tag, None if isinstance(reporter, Exception) else reporter, raises)
