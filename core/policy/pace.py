"""How fast a job moves: its rate and ETA, and its recent activity. Pure; shown to people and never judged."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from ..clock import Moment
from ..model import Job, Observation
from ..text.pace import Pace

ACTIVITY_SLOTS = 32
GAUGE_POINTS = 12
# When several sources know a total, the one closest to the job's own word wins.
GAUGE_RANK = {"reports": 3, "output": 2, "logs": 2}


def track(job: Job, observation: Observation, now: Moment) -> Job:
    """Add a progress or weak observation to the job's activity and gauge."""
    levels = activity(job, now)
    levels[-1] += 1 if observation.verdict == "weak" else 1 + observation.count.bit_length()
    return job.replace(activity=levels, activity_slot=_slot(job, now), gauge=_gauge(job, observation, now))


def activity(job: Job, now: Moment) -> list[int]:
    """One level for each recent slice of time, oldest first: the data of a sparkline."""
    idle = min(ACTIVITY_SLOTS, max(0, _slot(job, now) - job.activity_slot))
    return ([0] * ACTIVITY_SLOTS + list(job.activity) + [0] * idle)[-ACTIVITY_SLOTS:]


def pace(job: Job, now: Moment) -> Pace | None:
    if not job.gauge:
        return None
    total, points = job.gauge["total"], job.gauge["points"]
    (first_at, first), (last_at, done) = points[0], points[-1]
    rate = eta = None
    if job.state == "armed" and last_at > first_at and done > first:
        # A pause longer than the usual step between readings counts against the rate.
        step = (last_at - first_at) / (len(points) - 1)
        rate = (done - first) / (max(last_at, now.mono - step) - first_at)
        eta = (total - done) / rate if total is not None and total >= done else None
    return Pace(done=done, total=total, unit=job.gauge["unit"], rate=rate, eta_seconds=eta)


def _slot(job: Job, now: Moment) -> int:
    return int(now.mono // min(30.0, max(2.0, job.timeout_seconds / 8)))


def _gauge(job: Job, observation: Observation, now: Moment) -> Mapping[str, Any] | None:
    amount, gauge = observation.amount, job.gauge
    if amount is None:
        return gauge
    rank, points = GAUGE_RANK.get(observation.source, 1), []
    if amount.done < 0:  # NO_AMOUNT, which a `run` of 0.1.0 could not import here
        return gauge if gauge and gauge["rank"] != rank else None
    if gauge:
        last_at, last = gauge["points"][-1]
        if rank < gauge["rank"] and now.mono - last_at < job.timeout_seconds:
            return gauge
        if (rank, amount.total, amount.unit) == (gauge["rank"], gauge["total"], gauge["unit"]) and amount.done >= last:
            if amount.done == last:
                return gauge
            points = gauge["points"][1 - GAUGE_POINTS :]
    return {"rank": rank, "total": amount.total, "unit": amount.unit, "points": [*points, [now.mono, amount.done]]}
