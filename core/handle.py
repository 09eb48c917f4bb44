"""A Python program's handle on one job."""

from __future__ import annotations

import logging
from functools import lru_cache
from math import inf
from time import monotonic
from typing import TYPE_CHECKING, Any, SupportsFloat

from . import intake
from .errors import HeadwayError, UsageError
from .home import Home
from .intake import LARGEST_NUMBER
from .report_slot import COUNT, LEASE, TOTAL, ReportSlot
from .reporter import Reporter
from .views import job_view

if TYPE_CHECKING:
    from collections.abc import Callable

    from .engine import Engine

log = logging.getLogger("headway")
_LARGEST = int(LARGEST_NUMBER)


class Handle:
    """Any thread, task or child process may use it.

    From `arm`, a method raises a HeadwayError when it cannot act. From `watch`, it logs that and returns False.
    """

    def __init__(self, tag: str, reporter: Reporter | None, raises: bool) -> None:
        self.tag = tag
        self._reporter, self._raises = reporter, raises
        self._logged: set[tuple[str, type]] = set()

    @property
    def watched(self) -> bool:
        """False if `watch` could not arm the job. Its tag is then empty, and the methods do nothing."""
        return self._reporter is not None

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
        numbers = reporter.slot.numbers
        try:
            # The usual case is checked in line: a call would double the cost.
            if total is not None:
                numbers[TOTAL] = total if type(total) is int and 0 <= total <= _LARGEST else _number(total, "total")
            if count is not None:
                numbers[COUNT] = count if type(count) is int and 0 <= count <= _LARGEST else _number(count, "count")
            if phase is not None:
                if not isinstance(phase, str):
                    raise UsageError(f"phase must be text, not {type(phase).__name__}")
                reporter.slot.set_phase(phase)
            if failed is not None:
                self._act("report", lambda engine: engine.report(self.tag, failed=failed))
            elif count is None and total is None and phase is None:
                raise UsageError("report needs a value: count, total, phase or failed")
            elif numbers[LEASE] < monotonic():
                reporter.attend()
        except HeadwayError as error:  # no wider: a signal handler's exception often lands in a hot loop's call
            self._trouble("report", error)

    def heartbeat(self, note: str) -> bool:
        """Reset the clock, saying what progress was made. A note that repeats the last one is refused."""
        return self._act("heartbeat", lambda engine: engine.heartbeat(self.tag, note))

    def reclassify(
        self,
        *,
        why: str,
        job_class: str | None = None,
        timeout_seconds: float | None = None,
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
        return self._end(
            lambda engine: engine.disarm(self.tag, reason, note=note, observed=observed, evidence_id=evidence_id)
        )

    def status(self) -> dict[str, Any]:
        """The job as `headway list --json` shows it; empty if that cannot be read under `watch`."""
        try:
            if self._reporter:
                with self._reporter.caught_up() as engine:
                    if job := engine.store.jobs.by_id(self._reporter.job_id):
                        return job_view(job, engine.clock())
                raise HeadwayError(f"{self.tag} is no longer stored")
        except Exception as error:
            self._trouble("status", error)
        return {}

    def __repr__(self) -> str:
        return f"<Headway job {self.tag or '(unwatched)'}>"

    def __reduce__(self) -> tuple[Any, ...]:
        if self._reporter is None:
            return Handle, (self.tag, None, self._raises)
        home = self._reporter.home
        return _reopen, (self.tag, home.path, home.settings_folder, self._reporter.job_id, self._raises)

    def _end(self, action: Callable[[Engine], object]) -> bool:
        ended = self._act("disarm", action)
        if ended and self._reporter:
            self._reporter.close()
        return ended

    def _act(self, name: str, action: Callable[[Engine], object]) -> bool:
        if self._reporter is None:
            return False
        try:
            with self._reporter.caught_up() as engine:
                if engine.job(self.tag).id == self._reporter.job_id:
                    action(engine)
                elif name != "disarm":
                    raise HeadwayError(f"this job has ended, and the tag {self.tag} now means another")
        except Exception as error:
            self._trouble(name, error)
            return False
        return True

    def _trouble(self, name: str, error: Exception) -> None:
        if self._raises:
            raise error
        # Once for each kind, as it may come from an inner loop.
        if (name, type(error)) not in self._logged:
            self._logged.add((name, type(error)))
            log.warning("headway: %s: %s did nothing: %s", self.tag, name, error)


def _number(value: Any, name: str) -> float:
    """Takes whatever converts to a float, such as NumPy's numbers, but not text."""
    try:
        if 0.0 <= (number := value.__float__()) <= LARGEST_NUMBER:
            return number
    except OverflowError:
        number = inf
    except (AttributeError, TypeError, ValueError, RuntimeError):
        number = value
    intake.number(number, name)  # raises, in the command line's words
    return number


@lru_cache(maxsize=64)
def _reopen(tag: str, path: str, settings_folder: str, job_id: int, raises: bool) -> Handle:
    """The handle in a process that was sent a copy. A pool's worker is sent one with each task, hence the cache."""
    return Handle(tag, Reporter(Home(path=path, settings_folder=settings_folder), job_id, ReportSlot()), raises)
