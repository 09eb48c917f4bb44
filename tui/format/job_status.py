"""A job's standing in a glyph and a few words. No state is shown by colour alone."""

from __future__ import annotations

from ...core.clock import Moment
from ...core.model import Job, Look
from ...core.policy.pace import pace
from ...core.text.pace import Pace
from ...core.text.units import quantity, stopwatch
from ..data.frame import Frame
from .spans import Span

OUTCOMES = {
    "completed": ("✓ completed", "muted"),
    "failed": ("× failed", "bad"),
    "cancelled": ("○ cancelled", "muted"),
    "ended": ("○ ended", "muted"),
}
CAUSES = {
    "input": "wants input",
    "lock": "waits: lock",
    "network": "waits: network",
    "pipe": "waits: pipe",
    "threads": "waits: threads",
    "disk": "waits: disk",
}
# A quiet job's cause is news only once it has used this share of its threshold.
NOTABLE_SILENCE = 0.25


def state_of(job: Job) -> Span:
    if not job.live:
        return OUTCOMES[job.outcome or "ended"]
    if job.needs_review:
        return "! stalled" if job.state == "stalled" else "! failure", "bad bold"
    if "needs_input" in job.open_incidents:
        return "? input", "warn bold"
    if "blocked" in job.open_incidents:
        return "? blocked", "warn bold"
    if job.resting:
        return "○ resting", "muted"
    return ("◐ weak", "warn") if job.last_verdict == "weak" else ("● armed", "good")


def is_quiet(job: Job, now: Moment) -> bool:
    return job.needs_review or job.silent_seconds(now) >= NOTABLE_SILENCE * job.window_seconds


def news_of(job: Job, frame: Frame, width: int) -> Span:
    """The one thing most worth knowing about the job now."""
    look, now = frame.looks.get(job.id), frame.now
    if job.stop_reason:
        return "told to stop", "warn"
    if (job.snoozed_until or 0) > now.wall and job.open_incidents:
        return "snoozed", "muted"
    if "failure" in job.open_incidents:
        return "failure seen", "bad"
    if "needs_input" in job.open_incidents:
        return CAUSES["input"], "warn"
    if job.resting and not job.open_incidents:
        return job.resting, "muted"
    if job.expect:
        return f"{len(job.finished)} of {len(job.expect)} items", "bad" if job.needs_review else ""
    if is_quiet(job, now) or "blocked" in job.open_incidents:
        return _why_quiet(look, job.id in frame.noisy), "bad" if job.needs_review else "warn"
    if "weak_evidence" in job.open_incidents:
        return "may be spinning", "warn"
    if speed := pace(job, now):
        return _brief(speed, width), ""
    if look and len(look.blind) > bool(job.unread_output):
        return "partly blind", "warn"
    return ("no result yet", "muted") if job.last_verdict == "weak" else (job.phase or "", "")


def _why_quiet(look: Look | None, noisy: bool) -> str:
    cause = look.diagnosis.cause if look and look.diagnosis else "unknown"
    if cause in CAUSES:
        return CAUSES[cause]
    if look and any(source != "output" for source, _ in look.blind):
        return "partly blind"
    if noisy:
        return "only noise"
    return "quiet" if cause == "unknown" else cause


def _brief(speed: Pace, width: int) -> str:
    """Share, rate and ETA. The rate is the first to go where they do not fit."""
    done = f"{int(100 * speed.done / speed.total)}%" if speed.total else quantity(speed.done, speed.unit)
    rate = f"{quantity(speed.rate, speed.unit)}/s" if speed.rate else ""
    eta = "" if speed.eta_seconds is None else f"ETA {stopwatch(speed.eta_seconds)}"
    full = " ".join(filter(None, (done, rate, eta)))
    return full if len(full) <= width else " ".join(filter(None, (done, eta)))
