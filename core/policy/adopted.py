"""Jobs that nobody asked to watch are quieter."""

from __future__ import annotations

import signal
from collections.abc import Mapping
from typing import Any

from ..clock import Moment
from ..model import Job, Look, Outcome
from .decision import Decision, Entry, without_incidents

SERVES, SUSPENDED = "serves", "is suspended"
PAGERS = frozenset(("less", "more", "most", "pager"))
_NO_SERVER_WAITS_FOR = ("lock", "stopped", "disk")


def is_resting(job: Job, look: Look) -> bool:
    """Whether it waits by design. A training run listens too, but counts towards a total."""
    if job.resting != SERVES:
        return job.resting is not None
    diagnosis, gauge = look.diagnosis, job.gauge
    is_stuck = diagnosis and (diagnosis.cause in _NO_SERVER_WAITS_FOR or diagnosis.endless_since is not None)
    is_unfinished = gauge and gauge["total"] is not None and gauge["points"][-1][1] < gauge["total"]
    return not (is_stuck or is_unfinished)


def shells_ending(job: Job, status: int | None) -> tuple[Outcome, str] | None:
    """The ends that mean something else in a user's shell, which gives a signal as 128 and its number."""
    number = None if status is None else -status if status < 0 else status - 128
    if number == signal.SIGHUP or (job.line and status is None) or (job.resting == SUSPENDED and status and status < 0):
        return "cancelled", "its terminal or shell was closed"
    if number == signal.SIGINT:
        return "cancelled", f"interrupted; exit status {128 + number}"
    if job.line and number in (signal.SIGSTOP, signal.SIGTSTP, signal.SIGTTIN, signal.SIGTTOU):
        return "ended", "it was suspended while nobody looked"
    return None


def rested(job: Job, now: Moment) -> Job:
    """Time at rest is not silence."""
    return job.replace(reset_mono=now.mono, strong_mono=now.mono)


def follow(job: Job, changes: Mapping[str, Any], now: Moment) -> Decision:
    """What its adopter has learnt. Whoever suspends a job, or turns to it, needs no review of it."""
    if not job.live:
        return Decision(job=job)
    after = job.replace(**changes)
    if {job.resting, after.resting} <= {None, SERVES} or job.resting == after.resting:
        return Decision(job=after)
    after = without_incidents(rested(after, now), "no_progress", "needs_input", "blocked", "weak_evidence")
    if after.open_incidents == [*job.open_incidents]:
        return Decision(job=after)
    entry = Entry(action="resolve", detail=f"it {after.resting or 'goes on'}")
    return Decision(job=after.replace(state="armed"), entry=entry, resolution="answered")
